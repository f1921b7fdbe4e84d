"""Settles the performance files against each other, finds `as_of`, and writes the table."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from credit_assets.errors import InputError
from credit_assets.intake.completeness import judge_months
from credit_assets.intake.joining import ApprovedLoans, join_files
from credit_assets.intake.ledger import Account, Remarks, rows_of
from credit_assets.intake.listing import some_of
from credit_assets.intake.lost_outcomes import check_panel
from credit_assets.intake.parsed import Parsed
from credit_assets.intake.performance_file import OPEN, REPAID, SOLD, WRITTEN_OFF
from credit_assets.intake.slots import Run, Slots
from credit_assets.intake.tables import PERFORMANCE_SCHEMA
from credit_assets.intake.threads import ahead
from credit_assets.methods.months import first_days
from credit_assets.project import columns as c
from credit_assets.project.months import add_months, current_month, months_between
from credit_assets.project.settings import Settings

_RARE = 0.05
_MANY_ROWS = 20


class Panel:
    def __init__(
        self,
        files: Sequence[Parsed],
        accounts: Sequence[Account],
        loans: ApprovedLoans,
        settings: Settings,
        remarks: Remarks,
    ) -> None:
        self._loans, self._accounts = loans, accounts
        self._settings, self._remarks = settings, remarks
        joined = join_files(files, accounts, loans, settings.columns, remarks)
        self._slots = slots = Slots(joined, accounts, loans, settings)
        remarks.tell_superseded(slots.superseded)
        self._read_blanks()
        self._count()
        check_panel(slots, files, accounts, loans, settings)
        self.as_of = self._find_as_of()
        self._tell_oddities(files)

    def _read_blanks(self) -> None:
        slots, meaning = self._slots, self._settings.labels.blank_dpd
        blank = np.isnan(slots.dpd) & (slots.owner > 0) & (slots.status <= REPAID)
        if meaning == "current":
            slots.dpd[blank] = 0
        blanks, zeros = np.count_nonzero(blank), np.count_nonzero(slots.dpd == 0)
        if not meaning and blanks >= _MANY_ROWS and zeros < _RARE * blanks:
            raise InputError(
                f"'{self._settings.columns.dpd}' is empty in {blanks:,} performance rows, and 0 in "
                f"{zeros:,}. If it is left empty while a loan is up to date, add "
                "`blank_dpd: current` under `labels` in credit.yaml. If it is not known, add "
                "`blank_dpd: unknown`."
            )
        self._lists_late_months_only = bool(zeros < _RARE * np.count_nonzero(slots.dpd > 0))

    def _count(self) -> None:
        """The loans that report, those that have ended, and those late, by cohort and MOB."""
        slots = self._slots
        shape = (int(self._loans.start.max(initial=0)) + 1, int(slots.last.max(initial=0)) + 1)
        counts = np.zeros((3, shape[0] * shape[1]), dtype=np.int64)
        for run in slots.runs():
            dpd, ended = slots.dpd[run.slots], slots.status[run.slots] != OPEN
            cell = (run.month - run.mob) * shape[1] + run.mob
            # Some panels hold a row for every MOB to come. A row that says nothing is no report.
            for count, rows in zip(counts, (ended | ~np.isnan(dpd), ended, dpd > 0), strict=True):
                count += np.bincount(cell[rows], minlength=len(count))
        self._reporting, self._ended, self._late = counts.reshape(3, *shape)

    def _last_real_month(self) -> int:
        """Rows can be written ahead from a schedule. They lie after today, or show nobody late."""
        cohorts, mobs = np.nonzero(self._reporting)
        late, rows = (
            np.bincount(cohorts + mobs, counts[cohorts, mobs])
            for counts in (self._late, self._reporting)
        )
        last = len(rows) - 1
        if late.any() and (month := int(np.flatnonzero(late)[-1])) < last:
            recent = slice(max(month - 2, 0), month + 1)
            to_expect = rows[month + 1 :].sum() * late[recent].sum() / rows[recent].sum()
            last = month if to_expect >= _MANY_ROWS else last
        return min(last, months_between(self._loans.months[0], current_month()))

    def _find_as_of(self) -> date | None:
        """None if nothing is reported."""
        settings, first = self._settings, self._loans.months[0]
        if not self._reporting.any() or (last := self._last_real_month()) < 0:
            return None
        given = months_between(first, settings.as_of) if settings.as_of else None
        count = max(last, given or 0) + 1
        real = np.add.outer(*map(np.arange, self._reporting.shape)) < count
        months = judge_months(self._reporting * real, count, self._ended * real)
        names = [add_months(first, step) for step in range(len(months))]
        if self._lists_late_months_only and settings.labels.no_rows == "current":
            return settings.as_of or names[last]  # no loan is due to report again
        accepted = set(settings.accept_incomplete)
        sound = [m for m, month in enumerate(months) if month.may_be_latest or names[m] in accepted]
        latest = max(sound, default=last) if given is None else given
        gaps = [m for m in range(latest + 1) if months[m].incomplete and names[m] not in accepted]
        if gaps:
            month, others = months[gaps[0]], [f"{names[m]:%Y-%m}" for m in gaps[1:]]
            raise InputError(
                f"The performance of {names[gaps[0]]:%Y-%m} is "
                + (f"incomplete: only {month.reported:,}" if month.reported else "missing: none")
                + " of the month before's loans report again, "
                + f"where about {month.expected:,.0f} would be usual. "
                + (f"So it is with {some_of(others)}. " if others else "")
                + f"Add the rows to the inbox, or stop before the gap with `as_of: "
                f"{add_months(names[gaps[0]], -1):%Y-%m}` in credit.yaml. If those loans were "
                f"sold, add `accept_incomplete: [{names[gaps[0]]:%Y-%m}]`."
                + " If only loans in arrears are listed, add `no_rows: current` under `labels`."
                * self._lists_late_months_only
            )
        return add_months(first, latest)

    def _tell_oddities(self, files: Sequence[Parsed]) -> None:
        loans, slots, labels = self._loans, self._slots, self._settings.labels
        if labels.written_off and len(slots.status) and not (slots.status == WRITTEN_OFF).any():
            self._remarks.warnings.append(
                "No performance row has a status in `labels.written_off` "
                f"({some_of(labels.written_off)})."
            )
        if slots.rows_taken_as_weeks:
            self._remarks.messages.append(
                f"Taken as further weeks of a month, whose worst DPD holds: "
                f"{rows_of(slots.rows_taken_as_weeks)} with a loan and MOB that a later file has "
                "too. To correct such a row, replace its file."
            )
        if unread := sum(file.notes["unread_balances"] for file in files):
            self._remarks.warnings.append(
                f"'{self._settings.columns.balance}' is not a number in {rows_of(unread)}, "
                "and is left empty there."
            )
        # Where files come by vintage, a lost one leaves every month looking complete.
        reports = np.diff(np.append(0, np.cumsum(slots.last >= 0))[loans.bounds]) > 0
        before_others = np.maximum.accumulate(reports[::-1])[::-1]
        silent = np.flatnonzero((np.diff(loans.bounds) > 0) & ~reports & before_others)
        if len(silent):
            months = some_of([f"{loans.months[place]:%Y-%m}" for place in silent])
            label = "" if labels.no_rows == "current" else " or a label,"
            self._remarks.warnings.append(
                f"No loan of {months} has performance rows,{label} though later loans do."
            )

    def write(self, path: Path, as_of: date) -> None:
        """Also moves the rows after `as_of` out of scope, in their files' accounts."""
        late = np.zeros(len(self._accounts) + 1, dtype=np.int64)
        write_performance(
            path, ahead(self._by_vintage(months_between(self._loans.months[0], as_of), late))
        )
        for account, rows in zip(self._accounts, late[1:].tolist(), strict=True):
            account.counts.update(performance=-rows, out_of_scope=rows)
        if late.any():
            names = [a.name for a, rows in zip(self._accounts, late[1:], strict=True) if rows]
            why = "`as_of`" if self._settings.as_of else "the latest complete month"
            (self._remarks.messages if self._settings.as_of else self._remarks.warnings).append(
                f"Out of scope: {rows_of(late.sum())} of {some_of(names, 3)}, "
                f"which report on months after {as_of:%Y-%m}, {why}."
            )

    def _implied(self, run: Run, first_loan: int) -> np.ndarray:
        """The empty slots that `no_rows: current` fills, within the span that the files cover."""
        slots, loan = self._slots, first_loan + run.loan
        cohorts, mobs = np.nonzero(self._reporting)
        # No loan is late at MOB 0, so the files may have no row for their first month.
        covered = run.month + (run.mob == 0) >= (cohorts + mobs).min(initial=np.iinfo(np.int16).max)
        unlisted = run.mob < slots.first[loan]
        if self._lists_late_months_only:
            last = slots.last[loan]
            is_open = slots.status.take(slots.slot_of_mob0[loan] + last, mode="clip") == OPEN
            unlisted |= (run.mob < last) | is_open
        return covered & unlisted & (slots.owner[run.slots] == 0)

    def _by_vintage(self, latest: int, late: np.ndarray) -> Iterator[pa.Table]:
        loans, slots = self._loans, self._slots
        months = loans.first_month + np.arange(sum(self._reporting.shape))
        days = first_days(months, "D").astype(np.int32)
        vintages = zip(loans.months, loans.ids, loans.bounds, slots.runs(), strict=False)
        for vintage, ids, first_loan, run in vintages:
            owner, dpd = slots.owner[run.slots], slots.dpd[run.slots]
            kept, after = owner > 0, run.month > latest
            late += np.bincount(owner[kept & after], minlength=len(late))
            if self._settings.labels.no_rows == "current":
                implied = self._implied(run, first_loan)
                kept, dpd = kept | implied, np.where(implied, 0, dpd)
            kept &= ~after
            if count := int(kept.sum()):
                rows = slice(None) if kept.all() else kept
                status = slots.status[run.slots][rows]
                columns = [
                    pa.DictionaryArray.from_arrays(run.loan[rows], ids, safe=False),
                    pa.repeat(vintage, count),
                    run.mob[rows],
                    pa.array(dpd[rows], from_pandas=True),
                    status == WRITTEN_OFF,
                    pa.array(days.take(run.month[rows])).view(pa.date32()),
                    pa.nulls(count, pa.float64())
                    if slots.balance is None
                    else pa.array(slots.balance[run.slots][rows], from_pandas=True),
                    status == REPAID,
                    status == SOLD,
                ]
                yield pa.table(columns, schema=PERFORMANCE_SCHEMA)


def write_performance(path: Path, parts: Iterator[pa.Table]) -> None:
    with pq.ParquetWriter(
        path,
        PERFORMANCE_SCHEMA,
        use_dictionary=[c.ID],
        dictionary_pagesize_limit=2**30,
        write_statistics=[c.VINTAGE],
        store_schema=False,
    ) as writer:
        for part in parts:
            writer.write_table(part, row_group_size=len(part))
