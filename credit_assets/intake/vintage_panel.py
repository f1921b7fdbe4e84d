"""One vintage's performance: a survey for the checks on the whole book, and its table.

Both are kept until the vintage's loans, or the files that report on them, change.
"""

from collections.abc import Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from credit_assets.intake.application_file import START
from credit_assets.intake.cache import Cache
from credit_assets.intake.lost_outcomes import Losses, losses_in
from credit_assets.intake.matching import Matched, Piece
from credit_assets.intake.parsed import Parsed
from credit_assets.intake.performance_file import OPEN, REPAID, SOLD, WRITTEN_OFF
from credit_assets.intake.slots import Habits, Replaced, Slots
from credit_assets.intake.tables import PERFORMANCE_SCHEMA
from credit_assets.intake.weeks import count_weeks
from credit_assets.methods.months import first_days, month_number
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings

TABLE = "performance"


class Survey(NamedTuple):
    """Months are numbers, as `month_number` gives them. A cohort is the month of a MOB 0."""

    rows: list[int]  # by piece
    filled: list[int]  # by piece, the slots that it was the first to fill
    replaced: list[Replaced]
    clashing_months: list[int]  # in which two files give a row for the same loan and day
    rows_taken_as_weeks: int
    endings: tuple[int, int]
    blank_rows: int
    current_rows: int
    late_rows: int
    written_off_rows: int
    cells: list[list[int]]  # cohort, MOB, and the loans that report, have ended, and are late
    last_month: int
    losses: Losses


class Coverage(NamedTuple):
    """What the files are taken to tell of, where `no_rows: current` fills in what they omit."""

    first_month: int
    lists_late_months_only: bool


class VintagePanel:
    """`unread` holds the loans, and then the MOBs, of the rows that are in the quarantine."""

    def __init__(
        self,
        month: date,
        loans: Parsed,
        files: Sequence[Matched],
        unread: list[list[int]],
        settings: Settings,
        cache: Cache,
    ) -> None:
        self.month, self.loans, self._unread = month, loans, unread
        self._settings, self._cache = settings, cache
        self.files = [each for each in files if loans.digest in each.spans]
        self._content = [loans.digest, [each.file.digest for each in self.files]]
        self._filled: tuple[Habits, Slots] | None = None

    @cached_property
    def _pieces(self) -> list[Piece]:
        return [each.piece(self.loans.digest) for each in self.files]

    def _slots(self, habits: Habits) -> Slots:
        if self._filled is None or self._filled[0] != habits:
            slots = Slots(self.loans[START], self._pieces, habits, self._settings.columns)
            self._filled = habits, slots
        return self._filled[1]

    def weeks(self) -> list[list[int]]:
        key = ["weeks", self._content]
        return self._cache.facts(key, lambda: count_weeks(self._pieces, self.loans[START]))

    def survey(self, habits: Habits) -> Survey:
        threshold = self._settings.labels.target_label.dpd or 0
        key = ["survey", self._content, habits, self._unread, threshold]
        return Survey(*self._cache.facts(key, lambda: self._survey(self._slots(habits), threshold)))

    def _survey(self, slots: Slots, threshold: int) -> Survey:
        return Survey(
            [len(piece.rows) for piece in self._pieces],
            slots.filled.tolist(),
            slots.replaced,
            sorted(slots.clashing_months),
            slots.rows_taken_as_weeks,
            slots.endings,
            int(np.count_nonzero(slots.is_blank)),
            int(np.count_nonzero(slots.dpd == 0)),
            int(np.count_nonzero(slots.dpd > 0)),
            int(np.count_nonzero(slots.status == WRITTEN_OFF)),
            _count_cells(slots),
            int(slots.month.max(initial=0)),
            losses_in(slots, self._unread, threshold),
        )

    def write(self, habits: Habits, latest: int, covered: Coverage | None) -> tuple[str, list[int]]:
        """The table's digest and, by piece, the rows that lie after the month `latest`."""

        def write() -> tuple[str, list[int]]:
            slots = self._slots(habits)
            rows = self._table(slots, latest, covered)
            late = slots.owner[(slots.month > latest) & (slots.owner >= 0)]
            digest = self._cache.write(TABLE, lambda path: write_performance(rows, path))
            return digest, np.bincount(late, minlength=len(self.files)).tolist()

        key = [TABLE, self._content, habits, latest, covered]
        written = self._cache.facts(key, write, lambda kept: self._cache.has(TABLE, kept[0]))
        self._filled = None
        return written

    def _table(self, slots: Slots, latest: int, covered: Coverage | None) -> pa.Table:
        kept, dpd = slots.owner >= 0, slots.dpd
        if covered and len(kept):
            implied = _implied(slots, covered)
            kept, dpd = kept | implied, np.where(implied, 0, dpd)
        kept &= slots.month <= latest
        rows, count = slice(None) if kept.all() else kept, int(kept.sum())
        status, first = slots.status[rows], month_number(self.month)
        days = first_days(np.arange(first, latest + 1), "D").astype(np.int32)
        columns = [
            pa.DictionaryArray.from_arrays(slots.loan[rows], self.loans.rows[c.ID], safe=False),
            pa.repeat(self.month, count),
            slots.mob[rows].astype(np.int32),
            pa.array(dpd[rows], from_pandas=True),
            status == WRITTEN_OFF,
            pa.array(days.take(slots.month[rows] - first)).view(pa.date32()),
            pa.nulls(count, pa.float64())
            if slots.balance is None
            else pa.array(slots.balance[rows], from_pandas=True),
            status == REPAID,
            status == SOLD,
        ]
        return pa.table(columns, schema=PERFORMANCE_SCHEMA)


def _count_cells(slots: Slots) -> list[list[int]]:
    if not len(slots.mob):
        return []
    cohort, width = slots.month - slots.mob, int(slots.mob.max()) + 1
    first, ended = int(cohort.min()), slots.status != OPEN
    cell = (cohort - first) * np.intp(width) + slots.mob
    # Some panels hold a row for every MOB to come. A row that says nothing is no report.
    silent = ~ended & np.isnan(slots.dpd)
    every = np.bincount(cell)
    counts = np.array(
        [np.bincount(cell[rows], minlength=len(every)) for rows in (silent, ended, slots.dpd > 0)]
    )
    counts[0] = every - counts[0]
    cells = np.flatnonzero(counts[0])
    return np.column_stack([first + cells // width, cells % width, *counts[:, cells]]).tolist()


def _implied(slots: Slots, covered: Coverage) -> np.ndarray:
    """The empty slots that `no_rows: current` fills, within the span that the files cover."""
    # No loan is late at MOB 0, so the files may have no row for their first month.
    in_span = slots.month + (slots.mob == 0) >= covered.first_month
    unlisted = slots.mob < slots.first[slots.loan]
    if covered.lists_late_months_only:
        is_open = slots.status.take(slots.slot_of_mob0 + slots.last, mode="clip") == OPEN
        unlisted |= (slots.mob < slots.last[slots.loan]) | is_open[slots.loan]
    return in_span & unlisted & (slots.owner < 0)


def write_performance(rows: pa.Table, path: Path) -> None:
    pq.write_table(
        rows,
        path,
        use_dictionary=[c.ID],
        dictionary_pagesize_limit=2**30,
        write_statistics=[c.VINTAGE],
        store_schema=False,
    )
