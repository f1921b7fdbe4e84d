"""A sample of each layout among the files, and what its columns hold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from credit_assets.errors import InputError
from credit_assets.intake.columns import Column, ColumnReader, Field
from credit_assets.intake.draft.vocabulary import DECISIONS, says
from credit_assets.intake.formats import open_grid
from credit_assets.intake.formats.grid import header_key
from credit_assets.intake.values.dates import read_dates, without_time
from credit_assets.intake.values.numbers import NumberReader
from credit_assets.intake.values.text import as_text, flags, is_missing, level, trimmed
from credit_assets.project.loading import FILL_IN
from credit_assets.project.settings import Source

_SAMPLE_ROWS = 100_000
_NEARLY_ALL = 0.98


@dataclass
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
    def is_date(self) -> bool:
        """A plain number may be a date, as 45322 is, only where the name says so."""
        dated = says(r".*(date|month|vintage|period|time|日期|\b(dt|d|at|on)\b).*", self.name)
        cells = self.cells.filter(self.filled)
        if not len(cells) or (self.is_number and not dated):
            return False
        texts = without_time(cells[:: max(1, len(cells) // 100)]).to_pylist()
        readings = (read_dates(texts, form, str) for form in ("%d/%m/%Y", "%m/%d/%Y"))
        return max(sum(map(bool, dates)) for dates in readings) >= 0.9 * len(texts)


@dataclass
class Layout:
    """Files that will share a source in credit.yaml."""

    paths: list[Path]
    columns: dict[str, Sampled]  # by `header_key`, after any renaming
    options: dict[str, str]
    named_for: str | None  # the decision that the files' names suggest
    rename: dict[str, str] = field(default_factory=dict)
    constants: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).cells)

    def get(self, name: str | None) -> Sampled | None:
        return self.columns.get(header_key(name or ""))

    def read_whole(
        self, fields: Mapping[str, Field], **options: str
    ) -> Iterator[dict[str, Column]]:
        """A few columns of every file in full, for what a sample could miss."""
        settled = {key: value for key, value in self.options.items() if value != FILL_IN}
        source = Source.model_validate({"files": "*", "rename": self.rename, **settled, **options})
        for path in self.paths:
            with open_grid(
                path, str(path), source, [c.name for c in self.columns.values()]
            ) as grid:
                reader = ColumnReader(grid, source)
                yield reader.read(fields, grid.blocks(reader.places(fields.values())))


def sample_layouts(paths: Sequence[Path], options: Mapping[str, str]) -> list[Layout]:
    source = Source.model_validate({"files": "*", **options})
    groups: dict[object, dict[Path, dict[str, Sampled]]] = {}
    for path in paths:
        columns = _sample(path, source, max(2000, _SAMPLE_ROWS // len(paths)))
        key = (frozenset(columns), _named_for(path), _decimal_mark(columns))
        groups.setdefault(key, {})[path] = columns
    layouts = []
    for samples in groups.values():
        path, first = next(iter(samples.items()))
        mark = _decimal_mark(first)
        columns = {
            key: Sampled(
                column.name, pa.concat_arrays([s[key].cells for s in samples.values()]), mark
            )
            for key, column in first.items()
        }
        own = {**options, **({"decimal": mark} if mark == "," else {})}
        layouts.append(Layout(list(samples), columns, own, _named_for(path)))
    return layouts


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
