"""Finds the columns that credit.yaml names in a file, and types them block by block."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.errors import InputError, suggestion
from credit_assets.intake import limits
from credit_assets.intake.formats.grid import Block, Grid, header_key
from credit_assets.intake.hashes import hash_ids
from credit_assets.intake.values.dates import read_dates, without_time
from credit_assets.intake.values.marks import without_marks
from credit_assets.intake.values.numbers import NumberReader, in_months, past_the_cap
from credit_assets.intake.values.text import (
    MISSING_MARKS,
    as_text,
    is_plain,
    level,
    level_key,
    read_keys,
    trimmed,
)
from credit_assets.project.settings import Source

# A "count" is a number with few distinct values, and a "link" a key of which only the hash is kept.
# A "term" is a count of months, which may be written with its unit.
Kind = Literal["number", "count", "term", "date", "category", "key", "link"]
_FIRST_LOAN = np.datetime64("1950-01-01")


class Field(NamedTuple):
    """A column that credit.yaml names under the key `setting`."""

    column: str
    kind: Kind
    setting: str
    may_be_old: bool = False  # a date that may be a birth's, and so before any loan's


@dataclass
class Column:
    """`values` holds a value per row or, where there are `codes`, one per distinct cell."""

    name: str
    values: Any = None
    codes: Any = None
    cells: list[str] = field(default_factory=list)  # the distinct cells; the first is the empty one
    hashes: Any = None
    unreadable: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    unreadable_cells: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))

    def per_row(self, distinct: Any) -> np.ndarray:
        return np.asarray(distinct).take(self.codes)

    def is_one_of(self, listed: Iterable[str]) -> np.ndarray:
        keys = {level_key(value) for value in listed}
        return self.per_row([level_key(cell) in keys for cell in self.cells])

    def cells_at(self, rows: np.ndarray) -> pa.Array:
        if self.codes is None:
            return as_text(pa.array(self.values).take(rows))
        return pa.array(self.cells, pa.string()).take(self.codes[rows])


def codes_of(texts: Iterable[str], known: dict[str, int]) -> np.ndarray:
    """Each text's code, which new ones add to `known`. Two bytes hold any within the limit."""
    return np.array([known.setdefault(text, len(known)) for text in texts]).astype(np.uint16)


def header_names(fields: Iterable[Field], source: Source) -> list[str]:
    return [*(each.column for each in fields), *source.rename]


class ColumnReader:
    """One pass over one file."""

    def __init__(self, grid: Grid, source: Source) -> None:
        self._grid, self._source = grid, source
        self._constants = {header_key(name): value for name, value in source.constants.items()}
        self._numbers = NumberReader(source.decimal, grid.delimiter)
        renames = {header_key(old): header_key(new) for old, new in source.rename.items()}
        own: dict[str, list[int]] = {}
        renamed: dict[str, list[int]] = {}
        for place, key in enumerate(map(header_key, grid.header)):
            (renamed if key in renames else own).setdefault(renames.get(key, key), []).append(place)
        self._meanings = {
            renames.get(key := header_key(name), key): {level_key(w): v for w, v in words.items()}
            for name, words in source.values.items()
        }
        self._places = own | renamed
        self.lines = np.empty(0, dtype=np.uint32)

    def has(self, wanted: Field) -> bool:
        return (key := header_key(wanted.column)) in self._places or key in self._constants

    def missing(self, wanted: Field, why: str = "") -> InputError:
        grid, name = self._grid, wanted.column
        where = f"{grid.name}, line {grid.header_line}" if grid.header_line else grid.name
        if len(grid.header) == 1 and grid.delimiter:
            mend = "If its cells are parted by another character, set `delimiter`."
        elif why:
            mend = "Add the column, or rename it."
        else:
            mend = (
                "Export the file again with that column. If the file calls it otherwise, add "
                f"`rename: {{ITS NAME: {name}}}` to its source. If it can't have one, "
                f'`set: {{{name}: VALUE}}` fills it in the files that lack it; "" leaves it empty.'
            )
        why = why or f"credit.yaml names under `{wanted.setting}`"
        titles = [title[:60] for title in grid.header if title]
        nearest = suggestion(name, titles)
        if not grid.has_known_header and not nearest.endswith("?"):
            nearest = "It has none of the columns asked for; if it has no header, set `header`."
        return InputError(f"{where}: there is no column '{name}', which {why}. {nearest} {mend}")

    def places(self, fields: Iterable[Field]) -> list[int]:
        found = (self._places.get(header_key(each.column), []) for each in fields)
        return list(dict.fromkeys(place for places in found for place in places))

    def read(self, fields: Mapping[str, Field], blocks: Iterable[Block]) -> dict[str, Column]:
        """Each field's column. One that the file lacks is empty."""
        # A column with two uses, such as the amount that is also a feature, is read once.
        use = {name: (header_key(each.column), each.kind) for name, each in fields.items()}
        builders = {use[name]: _Builder(each, self._grid.name) for name, each in fields.items()}
        lines = bytearray()
        for block in blocks:
            lines += block.lines.astype(np.uint32).data
            for (key, kind), builder in builders.items():
                cells = self._translated(self._cells(block, key, kind), key, kind)
                builder.add(cells, block.lines, self._numbers)
        self.lines = np.frombuffer(lines, np.uint32)
        columns = {key: builder.finish() for key, builder in builders.items()}
        for (_, kind), column in columns.items():
            if kind in ("count", "term"):
                self._read_count(column, in_months if kind == "term" else past_the_cap)
        self._numbers.finish()
        self._read_dates([column for (_, kind), column in columns.items() if kind == "date"])
        for used in {use[n] for n, f in fields.items() if f.kind == "date" and not f.may_be_old}:
            _refuse_old_dates(columns[used])
        return {name: columns[key] for name, key in use.items()}

    def _as_cell(self, setting: str, kind: Kind) -> str | None:
        """A value from credit.yaml, whose numbers have a point, as this file would write it."""
        has_commas = kind in ("number", "count", "term") and self._source.decimal == ","
        return (setting.replace(".", ",") if has_commas else setting) or None

    def _translated(self, cells: pa.Array, key: str, kind: Kind) -> pa.Array:
        """With the source's `values` in place of the words that they explain."""
        if not (meanings := self._meanings.get(key)):
            return cells
        coded = as_text(cells).fill_null("").dictionary_encode()
        distinct = [
            self._as_cell(meanings[word], kind) if (word := level_key(cell)) in meanings else cell
            for cell in coded.dictionary.to_pylist()
        ]
        return pa.array(distinct, pa.string()).take(coded.indices)

    def _cells(self, block: Block, key: str, kind: Kind) -> pa.Array:
        if key not in self._places:
            constant = self._as_cell(self._constants.get(key, ""), kind)
            return pa.repeat(pa.scalar(constant, pa.string()), len(block.lines))
        first, *others = (block.cells[place] for place in self._places[key])
        if not is_plain(first.type):
            raise InputError(
                f"{self._grid.name}: column '{self._grid.header[self._places[key][0]]}' holds "
                f"{first.type}, not text, numbers or dates. Export it as one of those."
            )
        for other in others:
            one, two = (trimmed(as_text(cells)).fill_null("") for cells in (first, other))
            if (row := pc.index(pc.equal(one, two), False).as_py()) >= 0:
                name = self._grid.header[self._places[key][0]]
                raise InputError(
                    f"{self._grid.name}, line {block.lines[row]}: two columns are named '{name}', "
                    "and they differ. Rename one in the file."
                )
        explained = self._meanings.get(key, {})
        marks = [mark for mark in self._source.missing if level_key(mark) not in explained]
        return without_marks(first, marks, numbers_too=kind not in ("key", "link"))

    def _describer(self, column: Column) -> Callable[[int], str]:
        def describe(code: int) -> str:
            line = self.lines[np.argmax(column.codes == code)]
            return place_of(self._grid.name, line, column.name)

        return describe

    def _read_count(self, column: Column, as_number: Callable[[str], str]) -> None:
        cells = pa.array(map(as_number, column.cells), pa.string())
        column.values, unreadable = self._numbers.read(cells, column.name, self._describer(column))
        _mark_unreadable(column, unreadable)

    def _read_dates(self, columns: Sequence[Column]) -> None:
        """Together, since a date in any column settles the order of day and month for all."""
        cells = [(column, code) for column in columns for code in range(len(column.cells))]
        dates: Sequence[date | None] = read_dates(
            [column.cells[code] for column, code in cells],
            self._source.date_format,
            lambda place: self._describer(cells[place][0])(cells[place][1]),
        )
        for column in columns:
            own, dates = dates[: len(column.cells)], dates[len(column.cells) :]
            column.values = np.array(own, dtype="datetime64[D]")
            _mark_undated(column)


def place_of(file: str, line: object, column: str, term: str = "") -> str:
    """A cell, without its value: that may be an applicant's, and messages reach logs."""
    return f"{file}, line {line}, column '{column}': {term or 'the value'}"


def _refuse_old_dates(column: Column) -> None:
    if (old := column.values < _FIRST_LOAN).any():
        column.values[old] = np.datetime64("NaT")
        _mark_undated(column)


def _mark_undated(column: Column) -> None:
    written = [cell.casefold() not in MISSING_MARKS for cell in column.cells]
    _mark_unreadable(column, np.flatnonzero(np.isnat(column.values) & written))


def _mark_unreadable(column: Column, codes: np.ndarray) -> None:
    if len(codes):
        marked = np.isin(np.arange(len(column.cells)), codes)
        column.unreadable = np.flatnonzero(column.per_row(marked))
        column.unreadable_cells = column.cells_at(column.unreadable)


class _Builder:
    """Collects a column in a compact form, so that the file's text is never held whole."""

    def __init__(self, wanted: Field, file: str) -> None:
        self._field, self._file = wanted, file
        self._rows = 0
        self._values = bytearray()  # grows in place, where a list of parts would be copied again
        self._keys: list[pa.Array] = []
        self._codes = {"": 0}
        self._unreadable: list[tuple[np.ndarray, pa.Array]] = []

    def add(self, cells: pa.Array, lines: np.ndarray, numbers: NumberReader) -> None:
        name, kind, *_ = self._field
        unreadable = np.empty(0, dtype=np.intp)
        if kind == "number":
            part, unreadable = numbers.read(
                cells, name, lambda row: place_of(self._file, lines[row], name)
            )
        elif kind in ("key", "link"):
            keys, unreadable = read_keys(cells)
            part = hash_ids(keys)
            self._keys.append(keys if kind == "key" else keys.take(np.arange(min(1, len(keys)))))
        else:
            part = self._encode(cells)
        if len(unreadable):
            self._unreadable.append((self._rows + unreadable, as_text(cells.take(unreadable))))
        self._values += part.data
        self._rows += len(cells)

    def _encode(self, cells: pa.Array) -> np.ndarray:
        name, kind, setting, _ = self._field
        coded = cells.dictionary_encode(null_encoding="encode")
        distinct = as_text(coded.dictionary).fill_null("")
        tidy = (without_time(distinct) if kind == "date" else distinct).dictionary_encode()
        texts = tidy.dictionary[: 2 * limits.MAX_LEVELS].to_pylist()
        codes = codes_of(map(level, texts) if kind == "category" else texts, self._codes)
        if max(len(self._codes) - 1, len(tidy.dictionary) // 2 + 1) > limits.MAX_LEVELS:
            raise InputError(
                f"{self._file}: column '{name}' has more than the limit of {limits.MAX_LEVELS:,} "
                f"distinct values, so it can't be the {kind} that `{setting}` in credit.yaml takes "
                "it for. Ids and free text make no features."
            )
        return codes.take(tidy.indices.to_numpy()).take(coded.indices.to_numpy())

    def finish(self) -> Column:
        name, kind, *_ = self._field
        dtype = {"number": np.float64, "key": np.uint64, "link": np.uint64}.get(kind, np.uint16)
        whole = np.frombuffer(self._values, dtype)
        if kind == "number":
            column = Column(name, np.add(whole, 0.0, out=whole))  # which makes -0 into 0
        elif kind in ("key", "link"):
            column = Column(
                name, pa.chunked_array(self._keys, pa.string()).combine_chunks(), hashes=whole
            )
            self._keys.clear()
        else:
            column = Column(name, codes=whole, cells=list(self._codes))
        if self._unreadable:
            rows, cells = zip(*self._unreadable, strict=True)
            column.unreadable, column.unreadable_cells = (
                np.concatenate(rows),
                pa.concat_arrays(cells),
            )
        return column
