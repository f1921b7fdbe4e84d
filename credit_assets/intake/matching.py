"""Finds the loan and the month on book of each performance row, and sorts the rows by vintage.

A file's matches are kept until one of the vintages that it reports on changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from credit_assets.errors import InputError, counted, listed
from credit_assets.intake import limits, quarantine
from credit_assets.intake.application_file import START
from credit_assets.intake.cache import Cache
from credit_assets.intake.ledger import Account, Remarks
from credit_assets.intake.loans import Loans
from credit_assets.intake.parsed import KEY, LINE, Parsed
from credit_assets.intake.performance_file import DPD, PERIOD
from credit_assets.project.settings import Columns

_ROW, _LOAN, _MOB = "row", "loan", "mob"
# After the vintages' rows come those dated before their loan's booking, and those of no loan.
_EARLY, _STRAY = "early", "stray"


@dataclass(frozen=True)
class Piece:
    """The rows that one file has for one vintage. `loan` counts from the vintage's first."""

    rows: np.ndarray
    loan: np.ndarray
    mob: np.ndarray
    matched: "Matched"

    def __getitem__(self, column: str) -> np.ndarray:
        values = self.matched.file[column].take(self.rows)
        return self.matched.days.take(values) if column == DPD else values


class Matched:
    """A performance file. Its `spans` say where each vintage's rows are, by its loans' digest."""

    def __init__(self, file: Parsed, account: Account, matches: Parsed) -> None:
        self.file, self.account, self._matches = file, account, matches
        self.spans: dict[str, list[int]] = matches.notes["spans"]
        self.last_mob: int = matches.notes["last_mob"]
        self.months_covered: int = matches.notes["months_covered"]

    @cached_property
    def days(self) -> np.ndarray:
        return np.array(self.file.notes["days"])

    @property
    def strays(self) -> Piece:
        return self.piece(_STRAY)

    def piece(self, group: str) -> Piece:
        span = slice(*self.spans.get(group, [0, 0]))
        rows, loan, mob = (self._matches[name][span] for name in (_ROW, _LOAN, _MOB))
        return Piece(rows, loan, mob, self)


class Matcher:
    def __init__(self, loans: Loans, columns: Columns, cache: Cache) -> None:
        self._loans, self._columns, self._cache = loans, columns, cache
        self._groups = [*(vintage.digest for vintage in loans.vintages), _EARLY, _STRAY]

    def match(self, file: Parsed, account: Account) -> Matched:
        def still_holds(matches: Parsed) -> bool:
            if not set(matches.notes["reports_on"]) <= set(self._groups):
                return False
            strays = Matched(file, account, matches).strays[KEY]
            return not len(strays) or bool((self._loans.numbers.find(strays) < 0).all())

        matches = self._cache.rows(["matches", file.digest], lambda: self._sort(file), still_holds)
        return Matched(file, account, matches)

    def place(self, keys: np.ndarray, period: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row's vintage, its loan in that, and its MOB. A stray's vintage is past the last."""
        number = self._loans.numbers.find(keys)
        vintage = self._vintage_of.take(number)
        loan = number - self._loans.bounds.astype(np.int32).take(vintage)
        return vintage, loan, period if self._columns.mob else period - self._start.take(number)

    @cached_property
    def _vintage_of(self) -> np.ndarray:
        sizes = [*np.diff(self._loans.bounds), 1]
        return np.repeat(np.arange(len(sizes), dtype=np.int16), sizes)

    @cached_property
    def _start(self) -> np.ndarray:
        return np.concatenate([*(each[START] for each in self._loans.vintages), np.zeros(1, "i2")])

    def _sort(self, file: Parsed) -> Parsed:
        vintage, loan, mob = self.place(file[KEY], file[PERIOD])
        past = len(self._loans.vintages)
        reported = np.flatnonzero(np.bincount(vintage, minlength=past)[:past])
        group = np.where(vintage == past, np.int16(past + 1), np.where(mob < 0, past, vintage))
        order = np.argsort(group, kind="stable").astype(np.uint32)
        edges = np.searchsorted(group.take(order), np.arange(past + 3, dtype=np.int16)).tolist()
        loan, mob = loan.take(order), mob.take(order)
        spans = {
            name: [begin, end]
            for name, begin, end in zip(self._groups, edges, edges[1:], strict=False)
            if begin < end
        }
        months = [
            each[START].take(loan[begin:end]) + mob[begin:end]
            for each, begin, end in zip(self._loans.vintages, edges, edges[1:], strict=False)
            if begin < end
        ]
        notes = {
            "spans": spans,
            "reports_on": [self._groups[place] for place in reported],
            "last_mob": int(mob[: edges[past]].max(initial=-1)),
            "months_covered": int(np.ptp(np.concatenate(months))) + 1 if months else 0,
        }
        return Parsed(pa.record_batch({_ROW: order, _LOAN: loan, _MOB: mob}), notes)

    def account_for_unmatched(self, files: Sequence[Matched], remarks: Remarks) -> None:
        """Quarantine or count the rows that belong to no loan, and refuse a file of only such."""
        unknowns = [self._set_aside(each) for each in files]
        matches = [count < len(each.file) for count, each in zip(unknowns, files, strict=True)]
        for place, each in enumerate(files):
            if len(each.file) and not matches[place]:
                # A file from before the first application matches none, and is only out of scope.
                alike = each.file.notes["id_shape"] == self._loans.id_shape
                if not (any(matches) and (alike or not any(matches[:place]))):
                    raise self._matches_no_loan(each)
            each.account.check_share()
        if unknown := sum(unknowns):
            names = [each.account.name for each, rows in zip(files, unknowns, strict=True) if rows]
            many = unknown > limits.MAX_QUARANTINED_SHARE * sum(len(each.file) for each in files)
            (remarks.warnings if many else remarks.messages).append(
                f"Out of scope: {counted(unknown, 'row')} of {listed(names, 3)}, "
                "whose id matches no application."
            )

    def _set_aside(self, file: Matched) -> int:
        """Returns how many rows match no application at all."""
        account, columns, strays = file.account, self._columns, file.strays
        if len((early := file.piece(_EARLY)).rows):
            months = pa.array(early[PERIOD].astype("datetime64[M]").astype(str))
            account.set_aside(quarantine.entries(early[LINE], columns.snapshot, months, "snapshot"))
        if not len(strays.rows):
            return 0
        rows = self._loans.other_applications.find(strays[KEY])
        refused = (rows >= 0) & (self._loans.applications.vintage[rows] >= 0)
        ids = self._loans.ids_at(rows[refused])
        account.set_aside(
            quarantine.entries(strays[LINE][refused], columns.id, ids, "not_approved")
        )
        account.counts["out_of_scope"] += int((~refused).sum())
        return int((rows < 0).sum())

    def _matches_no_loan(self, file: Matched) -> InputError:
        key = self._columns.loan_id or self._columns.id
        return InputError(
            f"{file.account.name} matches no loan: its '{key}' holds ids of the form "
            f"'{file.file.notes['id_shape']}', and the applications' are of the form "
            f"'{self._loans.id_shape}'. Add the application files that it belongs to, or export "
            "both with the same ids. If loans have their own number, name it in `columns.loan_id`."
        )
