"""Settles the performance files against each other, from each vintage's survey."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

import numpy as np

from credit_assets.errors import InputError, counted, listed
from credit_assets.intake.cache import Cache
from credit_assets.intake.completeness import Reports, latest_complete_month
from credit_assets.intake.ledger import Account, Remarks, Superseding
from credit_assets.intake.loans import Loans
from credit_assets.intake.lost_outcomes import Losses, check_panel
from credit_assets.intake.matching import Matcher
from credit_assets.intake.parsed import KEY, Parsed
from credit_assets.intake.performance_file import PERIOD
from credit_assets.intake.slots import Habits
from credit_assets.intake.threads import in_threads
from credit_assets.intake.vintage_panel import Coverage, Survey, VintagePanel
from credit_assets.intake.weeks import weekly_months
from credit_assets.methods.months import month_number
from credit_assets.project.settings import Settings

_RARE = 0.05
_MANY_ROWS = 20
_LEAST_ENDINGS = 10


class Panel:
    def __init__(
        self,
        files: Sequence[Parsed],
        accounts: Sequence[Account],
        loans: Loans,
        settings: Settings,
        cache: Cache,
        remarks: Remarks,
    ) -> None:
        self._settings, self._remarks = settings, remarks
        matcher = Matcher(loans, settings.columns, cache)
        self._files = in_threads(lambda f: matcher.match(*f), zip(files, accounts, strict=True))
        matcher.account_for_unmatched(self._files, remarks)
        unread = _unread_rows(files, matcher, len(loans.months))
        self._vintages = [
            VintagePanel(month, own, self._files, rows, settings, cache)
            for month, own, rows in zip(loans.months, loans.vintages, unread, strict=True)
        ]
        self._learn_habits()
        self._account_for_rows()
        current = sum(each.current_rows for each in self._surveys)
        self._check_blanks(sum(each.blank_rows for each in self._surveys), current)
        losses = np.sum([survey.losses for survey in self._surveys], axis=0)
        check_panel(Losses(*losses.tolist()), self._files, loans, settings)
        self._late_only = current < _RARE * sum(each.late_rows for each in self._surveys)
        self._cells = np.array([c for each in self._surveys for c in each.cells], int).reshape(
            -1, 5
        )
        reports = Reports.of(self._cells, loans.months[0])
        self.as_of = latest_complete_month(reports, settings, self._late_only)
        self._tell_oddities()

    def _survey(self, habits: list[Habits]) -> None:
        self._habits = habits
        self._surveys: list[Survey] = in_threads(
            lambda each: each[0].survey(each[1]), zip(self._vintages, habits, strict=True)
        )

    def _learn_habits(self) -> None:
        """Survey the rows as most lenders write them, and again if they show another habit."""
        labels = self._settings.labels
        last_mob = max(each.last_mob for each in self._files)
        usual = Habits(
            labels.blank_dpd == "current", last_mob if labels.no_rows == "current" else None
        )
        self._survey([usual] * len(self._vintages))
        if self._settings.columns.mob and any(each.clashing_months for each in self._surveys):
            counts = [
                row for rows in in_threads(VintagePanel.weeks, self._vintages) for row in rows
            ]
            weekly = weekly_months(counts, self._files)
            own = [sorted(weekly.intersection(each.clashing_months)) for each in self._surveys]
            self._survey([usual._replace(weekly_months=tuple(months)) for months in own])
        # Some extracts put a loan's final status on all of its rows. It belongs to the last.
        ended, throughout = np.sum([survey.endings for survey in self._surveys], axis=0)
        if ended >= _LEAST_ENDINGS and throughout > ended / 2:
            self._survey([each._replace(has_final_statuses=True) for each in self._habits])

    def _account_for_rows(self) -> None:
        columns = self._settings.columns
        told: dict[str, Superseding] = defaultdict(Superseding)
        for vintage, survey in zip(self._vintages, self._surveys, strict=True):
            accounts = [each.account for each in vintage.files]
            for account, rows, filled in zip(accounts, survey.rows, survey.filled, strict=True):
                account.counts.update(performance=filled, repeated=rows - filled)
            for winner, loser, rows, changed, dpd, status in survey.replaced:
                accounts[loser].counts.update(superseded=rows, repeated=-rows)
                lost = told[accounts[winner].name]
                lost.rows[accounts[loser].name] += rows
                lost.changed += changed
                lost.columns.update({str(columns.dpd): dpd, str(columns.status): status})
        self._remarks.tell_superseded(told)

    def _check_blanks(self, blanks: int, zeros: int) -> None:
        if not self._settings.labels.blank_dpd and blanks >= _MANY_ROWS and zeros < _RARE * blanks:
            raise InputError(
                f"'{self._settings.columns.dpd}' is empty in {blanks:,} performance rows, and 0 in "
                f"{zeros:,}. If it is left empty while a loan is up to date, add "
                "`blank_dpd: current` under `labels` in credit.yaml. If it is not known, add "
                "`blank_dpd: unknown`."
            )

    def _tell_oddities(self) -> None:
        labels, warnings = self._settings.labels, self._remarks.warnings
        reporting = [vintage.month for vintage in self._vintages if vintage.files]
        any_written_off = any(each.written_off_rows for each in self._surveys)
        if labels.written_off and reporting and not any_written_off:
            warnings.append(
                "No performance row has a status in `labels.written_off` "
                f"({listed(labels.written_off)})."
            )
        if weeks := sum(each.rows_taken_as_weeks for each in self._surveys):
            self._remarks.messages.append(
                "Taken as further weeks of a month, whose worst DPD holds: "
                f"{counted(weeks, 'row')} with a loan and MOB that a later file has too. "
                "To correct such a row, replace its file."
            )
        if unread := sum(each.file.notes["unread_balances"] for each in self._files):
            warnings.append(
                f"'{self._settings.columns.balance}' is not a number in {counted(unread, 'row')}, "
                "and is left empty there."
            )
        # Where files come by vintage, a lost one leaves every month looking complete.
        silent = [
            f"{vintage.month:%Y-%m}"
            for vintage in self._vintages
            if len(vintage.loans)
            and not vintage.files
            and reporting
            and vintage.month < reporting[-1]
        ]
        if silent:
            label = "" if labels.no_rows == "current" else " or a label,"
            warnings.append(
                f"No loan of {listed(silent)} has performance rows,{label} though later loans do."
            )

    def write(self, as_of: date) -> list[str]:
        """Each vintage's digest. The rows after `as_of` go out of scope, in their accounts too."""
        covered = None
        if self._settings.labels.no_rows == "current" and len(self._cells):
            covered = Coverage(int(self._cells[:, :2].sum(axis=1).min()), self._late_only)

        def write(place: int) -> tuple[str, list[int]]:
            # A vintage whose rows end earlier is the same whatever `as_of` is.
            latest = min(month_number(as_of), self._surveys[place].last_month)
            return self._vintages[place].write(self._habits[place], latest, covered)

        written = in_threads(write, range(len(self._vintages)))
        late = dict.fromkeys((each.account.name for each in self._files), 0)
        for vintage, (_, counts) in zip(self._vintages, written, strict=True):
            for file, rows in zip(vintage.files, counts, strict=True):
                file.account.counts.update(performance=-rows, out_of_scope=rows)
                late[file.account.name] += rows
        if names := [name for name, rows in late.items() if rows]:
            why = "`as_of`" if self._settings.as_of else "the latest complete month"
            (self._remarks.messages if self._settings.as_of else self._remarks.warnings).append(
                f"Out of scope: {counted(sum(late.values()), 'row')} of {listed(names, 3)}, "
                f"which report on months after {as_of:%Y-%m}, {why}."
            )
        return [digest for digest, _ in written]


def _unread_rows(files: Sequence[Parsed], matcher: Matcher, count: int) -> list[list[list[int]]]:
    """For each of `count` vintages, the loans and the MOBs of its rows in the quarantine."""
    keys, periods = (
        np.array([each for file in files for each in file.notes["unread"][name]], kind)
        for name, kind in ((KEY, np.uint64), (PERIOD, np.int16))
    )
    vintage, loan, mob = matcher.place(keys, periods)
    return [[loan[vintage == v].tolist(), mob[vintage == v].tolist()] for v in range(count)]
