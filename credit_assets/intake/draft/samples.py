"""A sample of each layout among the files, and what its columns hold."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from credit_assets.errors import InputError
from credit_assets.intake.columns import Column, ColumnReader, Field
from credit_assets.intake.draft.vocabulary import DATED, DECISIONS, NO_VALUE, says
from credit_assets.intake.formats import open_grid
from credit_assets.intake.formats.grid import header_key
from credit_assets.intake.hashes import NO_KEY
from credit_assets.intake.values.dates import read_dates, without_time
from credit_assets.intake.values.marks import without_marks
from credit_assets.intake.values.numbers import NumberReader
from credit_assets.intake.values.text import as_text, flags, is_missing, level, level_key, trimmed
from credit_assets.project.loading import FILL_IN
from credit_assets.project.settings import Source

_SAMPLE_ROWS = 100_000
_NEARLY_ALL = 0.98
_DIGITS_ALONE = {6: ("%y%m%d", "%d%m%y", "%m%d%y"), 8: ("%d%m%Y", "%m%d%Y")}
_SAS_DAYS = (7_305, 30_000)  # from 1980, to where a spreadsheet's day numbers begin


@dataclass(eq=False)
class Sampled:
    """One column's sampled cells."""

    name: str
    cells: pa.Array
    decimal: str = "."

    @cached_property
    def filled(self) -> np.ndarray:
        return ~flags(is_missing(self.cells))

    @cached_property
    def levels(self) -> list[str]:
        return sorted({level(cell) for cell in self.cells.filter(self.filled).unique().to_pylist()})

    @cached_property
    def numbers(self) -> np.ndarray:
        return self.read_numbers(self.decimal)

    def read_numbers(self, decimal: str) -> np.ndarray:
        return NumberReader(decimal, None).read(self.cells, self.name, str)[0]

    @property
    def is_number(self) -> bool:
        return np.isfinite(self.numbers).sum() >= max(1, _NEARLY_ALL * self.filled.sum())

    @cached_property
    def distinct(self) -> int:
        return len(self.cells.filter(self.filled).unique())

    @property
    def is_unique(self) -> bool:
        """All but for some repeated or corrected rows. Measurements with decimals don't count."""
        return self.distinct >= max(1, 0.9 * self.filled.sum()) and not (self.numbers % 1 > 0).any()

    @property
    def is_date(self) -> bool:
        return bool(self.date_formats)

    @cached_property
    def date_formats(self) -> list[str | None]:
        """Each `date_format` that could be meant; None stands for needing none."""
        cells = self.cells.filter(self.filled)
        texts = without_time(cells[:: max(1, len(cells) // 300)]).to_pylist()
        # A plain number may be a date, as 45322 is, only where the name or its eight digits say so.
        plain = self.is_number and not all(len(text) == 8 for text in texts)
        if not texts or (plain and not says(DATED, self.name)):
            return []

        def share(form: str) -> float:
            return sum(map(bool, read_dates(texts, form, str))) / len(texts)

        usual = max(share("%d/%m/%Y"), share("%m/%d/%Y"))
        if not self.is_number or usual == 1:
            return [None] if usual >= 0.9 else []
        low, high = np.nanquantile(self.numbers, [0.01, 0.99])
        if _SAS_DAYS[0] <= low and high < _SAS_DAYS[1]:
            return ["sas"]
        forms = _DIGITS_ALONE.get(max(map(len, texts)), ()) if says(DATED, self.name) else ()
        fitting = [form for form in forms if share(form) > max(usual, _NEARLY_ALL)]
        return [*fitting] or [None] * (usual >= 0.9)

    def has_one_of(self, values: Iterable[str]) -> np.ndarray:
        keys, coded = set(map(level_key, values)), self.cells.fill_null("").dictionary_encode()
        marks = [level_key(cell) in keys for cell in coded.dictionary.to_pylist()]
        return np.array(marks, dtype=bool)[coded.indices.to_numpy()]

    def missing_marks(self) -> list[str]:
        """The lender's own words for no value, in a column that otherwise holds numbers."""
        marks = self.cells.filter(self.filled & np.isnan(self.numbers)).unique()[:4].to_pylist()
        enough = len(np.unique(self.numbers[np.isfinite(self.numbers)])) > 2
        return marks if enough and all(says(NO_VALUE, mark) for mark in marks) else []


@dataclass(eq=False)
class Layout:
    """Files that will share a source in credit.yaml."""

    paths: list[Path]
    columns: dict[str, Sampled]  # by `header_key`, after any renaming
    options: dict[str, Any]
    named_for: str | None  # the decision that the files' names suggest
    rename: dict[str, str] = field(default_factory=dict)
    constants: dict[str, str] = field(default_factory=dict)
    # Options that serve to draft the rest, but are written as FILL_IN: the question for each.
    unsure: dict[str, str] = field(default_factory=dict)
    joined: set[str] = field(default_factory=set)  # the keys of the columns that a join gives

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).cells)

    def get(self, name: str | None) -> Sampled | None:
        return self.columns.get(header_key(name or ""))

    def owns(self, name: str) -> bool:
        return header_key(name) in self.columns.keys() - self.joined

    def call(self, column: Sampled, name: str) -> None:
        """Rename a column, unless the layout has one of that name."""
        if not self.get(name):
            self.rename[column.name] = name
            self.columns[header_key(name)] = self.columns.pop(header_key(column.name))

    def keys(self, column: Sampled) -> np.ndarray:
        """The distinct hashes of a column of ids, from every row."""
        name = self.rename.get(column.name, column.name)
        files = self.read_whole({name: Field(name, "link", "columns")})
        return np.setdiff1d(np.concatenate([file[name].hashes for file in files]), [NO_KEY])

    def read_whole(
        self, fields: Mapping[str, Field], **options: str
    ) -> Iterator[dict[str, Column]]:
        """A few columns of every file in full, for what a sample could miss."""
        settled = {
            k: v for k, v in self.options.items() if k in Source.model_fields and v != FILL_IN
        }
        source = Source.model_validate({"files": "*", "rename": self.rename, **settled, **options})
        for path in self.paths:
            with open_grid(
                path, str(path), source, [c.name for c in self.columns.values()]
            ) as grid:
                reader = ColumnReader(grid, source)
                yield reader.read(fields, grid.blocks(reader.places(fields.values())))


def sample_layouts(paths: Sequence[Path], options: Mapping[str, str]) -> list[Layout]:
    groups: dict[tuple[Any, ...], dict[Path, dict[str, Sampled]]] = {}
    for path in paths:
        own = {**options, **_header_for(path, Source.model_validate({"files": "*", **options}))}
        source = Source.model_validate({"files": "*", **own})
        columns = _sample(path, source, max(2000, _SAMPLE_ROWS // len(paths)))
        kind = (frozenset(columns), _named_for(path), _decimal_mark(columns), "header" in own)
        groups.setdefault(kind, {})[path] = columns
    layouts = []
    for (_, named_for, mark, headless), samples in groups.items():
        columns = {
            key: Sampled(
                column.name, pa.concat_arrays([s[key].cells for s in samples.values()]), mark
            )
            for key, column in next(iter(samples.values())).items()
        }
        own = {**options, **({"decimal": mark} if mark == "," else {})}
        if headless:
            own["header"] = [column.name for column in columns.values()]
        if marks := sorted(
            {mark for column in columns.values() for mark in column.missing_marks()}
        ):
            own["missing"] = marks
            for key, column in columns.items():
                blanked = without_marks(column.cells, marks)
                columns[key] = Sampled(column.name, blanked, mark)
        layouts.append(Layout(list(samples), columns, own, named_for))
    return layouts


def _header_for(path: Path, source: Source) -> dict[str, list[str]]:
    """Stand-in names, for a file whose first line is data: it holds numbers or dates."""
    with open_grid(path, str(path), source) as grid:
        cells, places = grid.header, range(len(grid.header))
    numbered_by_pandas = cells == list(map(str, places))
    values = sum(bool(re.fullmatch(r"[-+.,:/% \d]*\d[-+.,:/% \d]*", cell)) for cell in cells)
    if not grid.header_line or numbered_by_pandas or values <= len(cells) / 4:
        return {}
    return {"header": [f"column_{place + 1}" for place in places]}


def _sample(path: Path, source: Source, most: int) -> dict[str, Sampled]:
    """Rows from all through the file, which may be in order of date or of decision."""
    with open_grid(path, str(path), source) as grid:
        places = {header_key(name): p for p, name in reversed(list(enumerate(grid.header))) if name}
        places = dict(sorted(places.items(), key=lambda item: item[1]))
        if len(places) < 2:
            raise InputError(f"{path} seems to have one column. If it has more, set `delimiter`.")
        kept = pa.table({key: pa.array([], pa.string()) for key in places})
        draws, random = np.empty(0), np.random.default_rng(0)
        for block in grid.blocks(list(places.values())):
            rows = pa.table({key: as_text(block.cells[place]) for key, place in places.items()})
            draws = np.append(draws, random.random(len(rows)))
            chosen = np.sort(np.argsort(draws)[:most])
            kept, draws = pa.concat_tables([kept, rows]).take(chosen), draws[chosen]
    return {
        key: Sampled(grid.header[place], trimmed(kept[key].combine_chunks()))
        for key, place in places.items()
    }


def _named_for(path: Path) -> str | None:
    found = [name for name in ("approved", "rejected") if says(DECISIONS[name], path.name)]
    return found[0] if len(found) == 1 else None


def _decimal_mark(columns: Mapping[str, Sampled]) -> str:
    tops = [Sampled(column.name, column.cells[:500]) for column in columns.values()]
    return max(
        ".,", key=lambda mark: sum(np.isfinite(top.read_numbers(mark)).sum() for top in tops)
    )
