"""What the formats share: telling the table from the titles, blanks and totals around it."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from credit_assets.errors import InputError
from credit_assets.intake import limits
from credit_assets.project.columns import name_key

SAMPLE_ROWS = limits.MAX_TITLE_LINES + 100
_TOTAL = re.compile(
    r"\W*((grand |sub-? ?)?totals?|sum|summe|gesamt\w*|totale|totaal|average|mean|count|итого"
    r"|合计|总计|合計|總計|小计)\b",
    re.IGNORECASE,
)


class Record(NamedTuple):
    line: int
    cells: list[str]


class Block(NamedTuple):
    """Some rows: their lines, and the cells of each column asked for. An empty cell is null."""

    lines: np.ndarray
    cells: dict[int, pa.Array]


def header_key(name: str) -> str:
    return name_key(unicodedata.normalize("NFKC", name).replace("\ufeff", ""))


def header_rank(records: Sequence[Record], wanted: Collection[str]) -> tuple[tuple[int, int], int]:
    """How well the likeliest header among `records` fits, and its position."""
    keys = {header_key(name) for name in wanted}
    width = _usual_width(records)

    def fit(position: int) -> tuple[int, int]:
        cells = [cell for cell in records[position].cells if cell.strip()]
        if keys:
            return len(keys.intersection(map(header_key, cells))), len(cells)
        return (abs(len(records[position].cells) - width) <= 1) * len(cells), 0

    fits = []
    for position in range(min(len(records), limits.MAX_TITLE_LINES + 1)):
        fits.append(fit(position))
        if keys and fits[-1][0] > max(2, len(keys) / 2):
            break  # no title names so many columns
    best = max(fits, default=(0, 0))
    if keys and not best[0]:
        return (0, 0), header_rank(records, ())[1]
    if keys:
        return best, fits.index(best)
    # With no names to go by, it is the first row about as full as any. An index has no name.
    enough = max(0.75 * best[0] - 0.5, min(best[0], 2))
    return best, next((place for place, (count, _) in enumerate(fits) if count >= enough), 0)


def _usual_width(records: Sequence[Record]) -> int:
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    return max(widths, key=lambda width: widths[width] * width, default=1)


def _shape(cell: str) -> str:
    """`A-1042` and `B-7` have one shape. Text without digits is like only itself."""
    text = cell.strip().casefold()
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", text)) if re.search(r"\d", text) else text


class Grid(ABC):
    """An open file. `skipped` and `misshapen` are complete once `blocks` is exhausted."""

    delimiter: str | None = None
    has_known_header = True  # if not, what was taken for it may be an applicant's line

    def __init__(self, name: str, header: list[str], header_line: int = 0) -> None:
        if len(header) > limits.MAX_COLUMNS:
            raise InputError(
                f"{name} has {len(header):,} columns, over the limit of {limits.MAX_COLUMNS:,}. "
                "Export only the columns that you need."
            )
        self.name = name
        self.header = header
        self.header_line = header_line
        self.skipped = 0  # the header, titles, blank rows and the footer
        self.misshapen: list[Record] = []  # rows with more or fewer cells than the header

    @abstractmethod
    def blocks(self, columns: Sequence[int], keys: Sequence[int] = ()) -> Iterator[Block]:
        """The data rows. `keys` are those of `columns` that every real row fills."""


class WrittenGrid(Grid):
    """A table laid out for people to read, in a text file or on a sheet."""

    def __init__(
        self, name: str, top: Sequence[Record], wanted: Collection[str], given: list[str]
    ) -> None:
        """`given` is the header of a file that has none."""
        if not any(cell.strip() for record in top for cell in record.cells):
            raise InputError(f"{name} is empty. Export it again, or take it out of the inbox.")
        position = -1 if given else header_rank(top, wanted)[1]
        line, header = Record(0, given) if given else top[position]
        super().__init__(name, [cell.replace("\ufeff", "").strip() for cell in header], line)
        self.skipped = position + 1
        self.has_known_header = bool(
            given or {*map(header_key, wanted)} & {*map(header_key, header)}
        )
        self._sample = top[position + 1 :]
        self._keys = [header_key(cell) for cell in header]
        self._names = set(self._keys) - {""}
        # Some exports end each row, or only the header, with a separator.
        named = max((place + 1 for place, key in enumerate(self._keys) if key), default=0)
        usual = _usual_width(self._sample)
        self._width = usual if usual >= named else len(header)
        spare = [any(cells[named:]) for _, cells in top if len(cells) == usual]
        if given and (usual < named or 2 * sum(spare) > len(spare)):
            raise InputError(
                f"{name}: its rows have {usual} cells, but its `header` in credit.yaml has "
                f"{len(given)} names. Name every column, in order, or set `delimiter`."
            )

    def _is_data(self, record: Record) -> bool:
        """Anything else is counted, or kept for the quarantine."""
        cells = record.cells
        first = next(filter(str.strip, cells), None)
        if first is None or (header_key(first) in self._names and self._is_header(record)):
            self.skipped += 1
            return False
        size = len(self.header)
        if len(cells) == size or (len(cells) == self._width and not "".join(cells[size:]).strip()):
            return True
        self.misshapen.append(record)
        return False

    def _is_header(self, record: Record) -> bool:
        """Files that were joined end to end repeat their header."""
        keys = [header_key(cell) for cell in record.cells]
        if keys != self._keys and len(self._names.intersection(keys)) > max(1, len(keys) / 2):
            raise InputError(
                f"{self.name}, line {record.line}: a second header, with other columns than the "
                f"one on line {self.header_line}. Save each table as a file of its own."
            )
        return keys == self._keys

    def _block(self, records: Sequence[Record], columns: Sequence[int]) -> Block:
        rows = [record for record in records if self._is_data(record)]
        return Block(
            np.array([row.line for row in rows], dtype=np.int64),
            {
                column: pa.array(
                    [
                        (row.cells[column] or None) if column < len(row.cells) else None
                        for row in rows
                    ],
                    pa.string(),
                )
                for column in columns
            },
        )

    def _without_footer(self, records: list[Record], keys: Sequence[int]) -> list[Record]:
        end, notes = len(records), 0
        while end and notes < limits.MAX_FOOTER_LINES:
            if "".join(records[end - 1].cells).strip():
                if not self._is_footer(records[end - 1], keys):
                    break
                notes += 1
            end -= 1
        self.skipped += len(records) - end
        return records[:end]

    def _is_footer(self, record: Record, keys: Sequence[int]) -> bool:
        """Totals or a note. A last row that is merely faulty or cut short is not."""
        filled = {place: cell for place, cell in enumerate(record.cells) if cell.strip()}
        first = min(filled)

        def is_usual(place: int) -> bool:
            shape = _shape(filled.get(place, ""))
            return bool(shape) and any(
                _shape(cells[place]) == shape
                for line, cells in self._full_rows
                if line < record.line and place < len(cells)
            )

        if _TOTAL.match(filled[first]) and not is_usual(first):
            return len(keys) < 2 or not all(place in filled and place != first for place in keys)
        if len(record.cells) not in (self._width, len(self.header)):
            return len(filled) < len(self._names) and not any(map(is_usual, {0, *keys}))
        if not keys:
            return False
        if not any(place in filled for place in keys):
            return not is_usual(0)
        return len(filled) <= min(2, len(self._names) / 2) and not any(map(is_usual, keys))

    @cached_property
    def _full_rows(self) -> list[Record]:
        return [r for r in self._sample if sum(map(bool, r.cells)) > min(2, len(self._names) / 2)]
