"""Joins the performance files to their loans, settles them, and finds `as_of`.

Each loan gets a run of slots, one for each MOB from its first to its last, and rows drop into their
slots. That finds shared keys and leaves the table in order, with no sort.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from credit_assets.errors import InputError
from credit_assets.intake import limits, quarantine
from credit_assets.intake.application_file import START
from credit_assets.intake.applications import Applications
from credit_assets.intake.completeness import judge_months
from credit_assets.intake.hashes import KeyIndex
from credit_assets.intake.ledger import Account, Remarks, Superseding, rows_of
from credit_assets.intake.listing import some_of
from credit_assets.intake.parsed import KEY, LINE, Parsed
from credit_assets.intake.performance_file import BALANCE, DPD, PERIOD, WRITTEN_OFF
from credit_assets.intake.tables import PERFORMANCE_SCHEMA
from credit_assets.intake.threads import ahead, in_threads
from credit_assets.intake.vintages import Vintages
from credit_assets.methods.months import first_days, month_number
from credit_assets.project import columns as c
from credit_assets.project.months import add_months, months_between
from credit_assets.project.settings import Settings

_UNKNOWN, _OUT_OF_SCOPE, _NOT_APPROVED = -1, -2, -3
_PIECE_ROWS = 500_000  # a large file is worked through in pieces, to spare memory


class ApprovedLoans:
    """The approved applications, numbered by vintage and then id."""

    def __init__(self, applications: Applications, vintages: Vintages) -> None:
        self.months = applications.months
        self.first_month = month_number(self.months[0])
        by_vintage = in_threads(vintages.loans, range(len(self.months)))
        self.ids = [ids for _, ids in by_vintage]
        self.bounds = np.cumsum([0, *map(len, self.ids)])
        rows = np.concatenate([rows for rows, _ in by_vintage])
        self.start = applications.column(START)[rows] - np.int16(self.first_month)
        numbers = np.where(applications.vintage < 0, np.int32(_OUT_OF_SCOPE), _NOT_APPROVED)
        numbers[rows] = np.arange(len(rows))
        kept = applications.vintage != applications.SUPERSEDED
        self._numbers = np.append(numbers[kept], np.int32(_UNKNOWN))
        self._keys = KeyIndex(applications.keys[kept])
        self._all_ids = pa.chunked_array([file.rows[c.ID] for file in applications.files]).filter(
            kept
        )
        self.example_id = self._all_ids[0].as_py()

    def numbers(self, keys: np.ndarray) -> np.ndarray:
        """Each key's loan, or why it has none."""
        return self._numbers.take(self._keys.find(keys))

    def ids_of(self, keys: np.ndarray) -> pa.Array:
        return self._all_ids.take(self._keys.find(keys)).combine_chunks()


class _Joined(NamedTuple):
    loan: np.ndarray
    mob: np.ndarray
    piece: Parsed
    rows: np.ndarray | slice  # of the piece
    unknown: int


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
        joined = in_threads(lambda pair: self._join(*pair), zip(files, accounts, strict=True))
        unknowns = [sum(piece.unknown for piece in pieces) for pieces in joined]
        if unknown := sum(unknowns):
            names = [account.name for account, rows in zip(accounts, unknowns, strict=True) if rows]
            many = unknown > limits.MAX_QUARANTINED_SHARE * sum(map(len, files))
            (remarks.warnings if many else remarks.messages).append(
                f"Out of scope: {rows_of(unknown)} of {some_of(names, 3)}, "
                "whose id matches no application."
            )
        self._lay_out_slots(chain.from_iterable(joined))
        self._fill_slots(joined)
        self.as_of = self._find_as_of()
        self._tell_silent_vintages()

    def _join(self, file: Parsed, account: Account) -> list[_Joined]:
        loans, columns = self._loans, self._settings.columns
        pieces = [
            self._join_piece(replace(file, rows=file.rows.slice(first, _PIECE_ROWS)), account)
            for first in range(0, len(file), _PIECE_ROWS)
        ]
        if pieces and sum(piece.unknown for piece in pieces) == len(file):
            raise InputError(
                f"{account.name} matches no loan: its '{columns.id}' holds ids such as "
                f"'{file.notes['example_id']}', and the applications' such as "
                f"'{loans.example_id}'. Add the application files that it belongs to, or export "
                "both with the same ids."
            )
        account.check_share()
        return pieces

    def _join_piece(self, file: Parsed, account: Account) -> _Joined:
        loans, columns = self._loans, self._settings.columns
        loan, mob = loans.numbers(file[KEY]), file[PERIOD]
        usable = loan >= 0
        if (refused := loan == _NOT_APPROVED).any():
            ids = loans.ids_of(file[KEY][refused])
            account.set_aside(
                quarantine.entries(file[LINE][refused], columns.id, ids, "not_approved")
            )
        account.counts["out_of_scope"] += len(loan) - int(usable.sum() + refused.sum())
        if columns.snapshot and usable.any():
            mob = mob - np.int16(loans.first_month) - loans.start.take(loan, mode="clip")
            early = usable & (mob < 0)
            months = pa.array(file[PERIOD][early].astype("datetime64[M]").astype(str))
            account.set_aside(
                quarantine.entries(file[LINE][early], columns.snapshot, months, "snapshot")
            )
            usable &= ~early
        rows = slice(None) if usable.all() else usable
        return _Joined(loan[rows], mob[rows], file, rows, int((loan == _UNKNOWN).sum()))

    def _lay_out_slots(self, joined: Iterable[_Joined]) -> None:
        last = np.full(len(self._loans.start), -1, dtype=np.int16)
        first = np.full(len(last), np.iinfo(np.int16).max, dtype=np.int16)
        for rows in joined:
            np.maximum.at(last, rows.loan, rows.mob)
            np.minimum.at(first, rows.loan, rows.mob)
        self._mobs = int(last.max(initial=0)) + 1
        self._edges = np.append(0, np.cumsum(np.where(last < 0, 0, last - first + 1)))
        self._slot_of_mob0 = self._edges[:-1] - first

    def _fill_slots(self, joined: list[list[_Joined]]) -> None:
        """The file that sorts last goes first, and keeps every slot that it takes."""
        slots = self._edges[-1]
        self._owner = np.zeros(slots, dtype=np.min_scalar_type(len(joined)))  # from 1; 0 is empty
        self._dpd, self._written_off = np.zeros(slots), np.zeros(slots, dtype=bool)
        self._balance = np.zeros(slots) if self._settings.columns.balance else None
        cohorts = int(self._loans.start.max(initial=0)) + 1
        self._reporting = np.zeros((cohorts, self._mobs), dtype=np.int64)
        told: dict[str, Superseding] = defaultdict(Superseding)
        for number in range(len(joined), 0, -1):
            for rows in joined.pop():
                self._fill(number, rows, told)
        self._remarks.tell_superseded(told)
        listed = self._settings.labels.written_off
        if listed and slots and not self._written_off.any():
            self._remarks.warnings.append(
                f"No performance row has a status in `labels.written_off` ({some_of(listed)})."
            )

    def _fill(self, number: int, joined: _Joined, told: dict[str, Superseding]) -> None:
        (loan, mob, piece, rows, _), account = joined, self._accounts[number - 1]
        slot = self._slot_of_mob0.take(loan) + mob
        dpd = np.array(piece.notes["days"]).take(piece[DPD][rows])
        written_off = piece[WRITTEN_OFF][rows]
        lost = self._owner.take(slot) > 0
        if self._balance is not None:
            self._balance[slot[~lost]] = piece[BALANCE][rows][~lost]
        if lost.any():
            self._supersede(account, slot[lost], dpd[lost], written_off[lost], told)
            loan, mob, slot, dpd, written_off = (
                a[~lost] for a in (loan, mob, slot, dpd, written_off)
            )
        self._owner[slot], self._dpd[slot] = number, dpd
        self._written_off[slot[written_off]] = True
        account.counts["performance"] += len(slot)
        # Some panels hold a row for every MOB to come. A row that says nothing is no report.
        says = written_off | ~np.isnan(dpd)
        cell = self._loans.start.take(loan).astype(np.intp) * self._mobs + mob
        counts = np.bincount(cell[says], minlength=self._reporting.size)
        self._reporting += counts.reshape(self._reporting.shape)

    def _supersede(
        self,
        account: Account,
        slot: np.ndarray,
        dpd: np.ndarray,
        written_off: np.ndarray,
        told: dict[str, Superseding],
    ) -> None:
        account.counts["superseded"] += len(slot)
        columns, owner = self._settings.columns, self._owner[slot]
        new_dpd = ~np.isclose(self._dpd[slot], dpd, rtol=0, atol=0, equal_nan=True)
        new_status = self._written_off[slot] != written_off
        for number in np.flatnonzero(np.bincount(owner)).tolist():
            won, lost = owner == number, told[self._accounts[number - 1].name]
            lost.rows[account.name] += int(won.sum())
            lost.changed += int((new_dpd | new_status)[won].sum())
            lost.columns[str(columns.dpd)] += int(new_dpd[won].sum())
            lost.columns[str(columns.status)] += int(new_status[won].sum())

    def _find_as_of(self) -> date | None:
        """None if nothing is reported."""
        cohorts, mobs = np.nonzero(self._reporting)
        settings, first = self._settings, self._loans.months[0]
        if not len(cohorts):
            return None
        last = int((cohorts + mobs).max())
        given = months_between(first, settings.as_of) if settings.as_of else None
        months = judge_months(self._reporting, max(last, given or 0) + 1)
        names = [add_months(first, step) for step in range(len(months))]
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
                f"{add_months(names[gaps[0]], -1):%Y-%m}` in credit.yaml. If those loans really "
                f"ended, as in a sale, add `accept_incomplete: [{names[gaps[0]]:%Y-%m}]`."
            )
        return add_months(first, latest)

    def _tell_silent_vintages(self) -> None:
        """Where files come by vintage, a lost one leaves every month looking complete."""
        loans = self._loans
        reports = np.diff(self._edges[loans.bounds]) > 0
        before_others = np.maximum.accumulate(reports[::-1])[::-1]
        silent = np.flatnonzero((np.diff(loans.bounds) > 0) & ~reports & before_others)
        if len(silent):
            months = some_of([f"{loans.months[place]:%Y-%m}" for place in silent])
            self._remarks.warnings.append(
                f"No loan of {months} has performance rows, or a label, though later loans do."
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

    def _by_vintage(self, latest: int, late: np.ndarray) -> Iterator[pa.Table]:
        loans = self._loans
        months = loans.first_month + np.arange(sum(self._reporting.shape))
        days = first_days(months, "D").astype(np.int32)
        for vintage, ids, low, high in zip(
            loans.months, loans.ids, loans.bounds, loans.bounds[1:], strict=False
        ):
            begin, end = self._edges[low], self._edges[high]
            sizes = np.diff(self._edges[low : high + 1])
            loan = np.repeat(np.arange(high - low, dtype=np.int32), sizes)
            mob = np.arange(end - begin, dtype=np.int32)
            mob -= np.repeat((self._slot_of_mob0[low:high] - begin).astype(np.int32), sizes)
            month = np.repeat(loans.start[low:high], sizes) + mob
            owner = self._owner[begin:end]
            after = (month > latest) & (owner > 0)
            late += np.bincount(owner[after], minlength=len(late))
            kept = (owner > 0) & ~after
            if kept.any():
                rows = slice(None) if kept.all() else kept
                columns = [
                    pa.DictionaryArray.from_arrays(loan[rows], ids, safe=False),
                    pa.repeat(vintage, int(kept.sum())),
                    mob[rows],
                    pa.array(self._dpd[begin:end][rows], from_pandas=True),
                    self._written_off[begin:end][rows],
                    pa.array(days.take(month[rows])).view(pa.date32()),
                    pa.nulls(int(kept.sum()), pa.float64())
                    if self._balance is None
                    else pa.array(self._balance[begin:end][rows], from_pandas=True),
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
