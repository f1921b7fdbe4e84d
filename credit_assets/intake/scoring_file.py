"""A file to be scored, read by intake's rules. No row may go missing, so none is quarantined."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.errors import InputError
from credit_assets.intake import join_file
from credit_assets.intake.columns import Column, ColumnReader, Field, header_names, place_of
from credit_assets.intake.derived import derived_column, input_fields
from credit_assets.intake.formats import open_grid
from credit_assets.intake.formats.grid import Block
from credit_assets.intake.joins import NOT_FOUND, Joins, all_key_fields
from credit_assets.intake.ledger import Account
from credit_assets.intake.listing import JOINS, matched_files
from credit_assets.intake.quarantine import RULES, rule_of
from credit_assets.intake.spelling import respell
from credit_assets.intake.values.text import MISSING_MARKS, NO, YES, as_text
from credit_assets.project.columns import DATE, KNOCK_OUT
from credit_assets.project.folder import Project
from credit_assets.project.formula import Formula
from credit_assets.project.settings import Source

AGAINST, UNMATCHED = "_intake_against", "_intake_unmatched"


def read_for_scoring(
    path: str | Path,
    features: Mapping[str, Literal["number", "category"]],
    source: Source | None = None,
    levels: Mapping[str, Iterable[str]] | None = None,
    formulas: Mapping[str, Formula] | None = None,
    knock_out: str | None = None,
    against: str | None = None,
    project: Project | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The file's own columns as text, and the typed features, row for row.

    `levels` are those that the model knows, by feature: a level that differs from one of them only
    in case or spacing is read as that one. The column `knock_out`, if the file has it, comes as
    `KNOCK_OUT`, and the numbers in `against` as `AGAINST`. What the file lacks may come from
    `project`'s joins, and then `UNMATCHED` marks the rows that one of them has nothing for.
    """
    name, source, formulas = str(path), source or Source(files=[str(path)]), formulas or {}
    fields = {f: Field(f, kind, "features") for f, kind in features.items() if f not in formulas}
    fields |= input_fields(formulas)
    if against:
        fields[AGAINST] = Field(against, "number", "--against")
    with open_grid(Path(path), name, source, header_names(fields.values(), source)) as grid:
        reader = ColumnReader(grid, source)
        needed = [key for key, field in fields.items() if not reader.has(field)]
        if knock_out:
            fields[KNOCK_OUT] = Field(knock_out, "category", "columns.knock_out")
        joins = Joins()
        if needed and project and project.settings.joins:
            fields |= all_key_fields(project.settings.joins)
            fields[DATE] = Field(project.settings.columns.date, "date", "columns.date")
            joins = _joins(project, {k: f for k, f in fields.items() if not reader.has(f)})
        absent = [key for key, field in fields.items() if not reader.has(field)]
        for key in needed:
            if key not in joins.offered:
                why = "--against names" if key == AGAINST else "the model needs"
                raise reader.missing(fields[key], why)
        blocks = list(grid.blocks(range(len(grid.header))))
    if grid.misshapen:
        raise InputError(
            f"{name}, line {grid.misshapen[0].line}: the row {'. '.join(RULES['cells'])}"
        )

    def refuse(column: Column, rows: np.ndarray, rule: str) -> None:
        if len(rows):
            place = place_of(name, reader.lines[rows[0]], column.name)
            raise InputError(f"{place} {RULES[rule][0]}. Correct or empty it.")

    read, typed = reader.read(fields, blocks), {}
    if matches := joins.fill(read, fields, absent, lambda f: reader.missing(f, "a join needs")):
        typed[UNMATCHED] = np.any([match == NOT_FOUND for match in matches.values()], axis=0)
    for key, column in read.items():
        refuse(column, column.unreadable, rule_of(fields[key].kind))
    for feature, kind in features.items():
        formula = formulas.get(feature)
        column = derived_column(feature, kind, formula, read) if formula else read[feature]
        known = (levels or {}).get(feature, ())
        typed[feature] = column.values if kind == "number" else _categorical(column, known)
    if KNOCK_OUT not in absent and (flags := read.get(KNOCK_OUT)):
        odd = np.flatnonzero(~flags.is_one_of([*YES, *NO, *MISSING_MARKS]))
        refuse(flags, odd, "flag")
        typed[KNOCK_OUT] = flags.is_one_of(YES)
    if against:
        typed[AGAINST] = read[AGAINST].values
    text = _as_written(grid.header, blocks)
    return text, pd.DataFrame(typed, index=text.index, copy=False)


def _as_written(header: list[str], blocks: list[Block]) -> pd.DataFrame:
    """Every column that has a name or a value, as text."""
    own = {}
    for place, title in enumerate(header):
        cells = pa.chunked_array([as_text(block.cells[place]) for block in blocks], pa.string())
        if title or cells.null_count < len(cells):
            own[place] = cells.to_pandas()
    return pd.DataFrame(own, copy=False).set_axis([header[place] for place in own], axis=1)


def _joins(project: Project, wanted: Mapping[str, Field]) -> Joins:
    files = [f for f in matched_files(project) if f.kind == JOINS and f.path.exists()]
    parsed = [join_file.parse(file, wanted) for file in files]
    accounts = [Account.open(file.name, rows) for file, rows in zip(files, parsed, strict=True)]
    return Joins(project.settings.joins, files, parsed, accounts)


def _categorical(column: Column, known: Iterable[str]) -> pd.Categorical:
    spelled = np.array([cell or None for cell in respell(column.cells, known)], dtype=object)
    codes, levels = pd.factorize(spelled, sort=True)
    return pd.Categorical.from_codes(column.per_row(codes), pd.Index(levels, dtype="str"))
