"""A file to be scored, read by intake's rules. No row may go missing, so none is quarantined."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.errors import InputError
from credit_assets.intake.columns import Column, ColumnReader, Field, header_names, place_of
from credit_assets.intake.formats import open_grid
from credit_assets.intake.quarantine import RULES
from credit_assets.intake.spelling import respell
from credit_assets.intake.values.text import as_text
from credit_assets.project.settings import Source


def read_for_scoring(
    path: str | Path,
    features: Mapping[str, Literal["number", "category"]],
    source: Source | None = None,
    levels: Mapping[str, Iterable[str]] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The file's own columns as text, and the typed features, row for row.

    `levels` are those that the model knows, by feature: a level that differs from one of them only
    in case or spacing is read as that one.
    """
    name, source = str(path), source or Source(files=[str(path)])
    fields = {feature: Field(feature, kind, "features") for feature, kind in features.items()}
    with open_grid(Path(path), name, source, header_names(fields.values(), source)) as grid:
        reader = ColumnReader(grid, source)
        for field in fields.values():
            if not reader.has(field):
                raise reader.missing(field, "the model needs")
        blocks = list(grid.blocks(range(len(grid.header))))
    if grid.misshapen:
        raise InputError(
            f"{name}, line {grid.misshapen[0].line}: the row {'. '.join(RULES['cells'])}"
        )
    typed = {}
    for feature, column in reader.read(fields, blocks).items():
        if len(column.unreadable):
            line, cell = reader.lines[column.unreadable[0]], column.unreadable_cells[0]
            raise InputError(
                f"{place_of(name, line, feature, cell)} is not a number. Correct or empty it."
            )
        is_number = features[feature] == "number"
        typed[feature] = (
            column.values if is_number else _categorical(column, (levels or {}).get(feature, ()))
        )
    own = {
        place: pa.chunked_array(
            [as_text(block.cells[place]) for block in blocks], pa.string()
        ).to_pandas()
        for place, title in enumerate(grid.header)
        if title or any(block.cells[place].null_count < len(block.lines) for block in blocks)
    }
    text = pd.DataFrame(own, copy=False).set_axis([grid.header[place] for place in own], axis=1)
    return text, pd.DataFrame(typed, index=text.index, copy=False)


def _categorical(column: Column, known: Iterable[str]) -> pd.Categorical:
    spelled = np.array([cell or None for cell in respell(column.cells, known)], dtype=object)
    codes, levels = pd.factorize(spelled, sort=True)
    return pd.Categorical.from_codes(column.per_row(codes), pd.Index(levels, dtype="str"))
