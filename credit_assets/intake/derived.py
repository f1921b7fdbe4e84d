"""Derived features: a formula's values, from the columns that it reads."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.errors import setting_error
from credit_assets.intake import limits
from credit_assets.intake.columns import Column, Field, Kind, codes_of
from credit_assets.intake.values.text import as_text, level
from credit_assets.project.database import connect
from credit_assets.project.formula import Formula, Input, plain_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_KINDS: dict[str, Kind] = {"number": "number", "text": "category", "date": "date"}


def input_key(each: Input) -> str:
    return f"_intake_input {each.name}"


def input_fields(formulas: Mapping[str, Formula]) -> dict[str, Field]:
    """The columns that a file needs for these features."""
    return {
        input_key(each): Field(
            each.column, _KINDS[each.kind], f"features.{name}.sql", may_be_old=True
        )
        for name, formula in formulas.items()
        for each in formula.inputs
    }


def derived_column(name: str, kind: str, formula: Formula, read: Mapping[str, Column]) -> Column:
    """`read` holds the formula's `input_fields`. `kind` is the feature's: number or category."""
    inputs = {}
    for each in formula.inputs:
        column = read[input_key(each)]
        if each.kind == "text":
            distinct = pa.array([plain_text(cell) or None for cell in column.cells], pa.string())
        else:
            distinct = pa.array(column.values, from_pandas=True)
        inputs[each] = distinct if column.codes is None else distinct.take(column.codes)
    values = evaluate(formula, inputs)
    if kind == "number":
        return Column(name, values.to_numpy(zero_copy_only=False) + 0.0)
    coded = as_text(values).fill_null("").dictionary_encode()
    if len(coded.dictionary) > limits.MAX_LEVELS:
        raise setting_error(
            f"features.{name}.sql",
            f"it gives more than {limits.MAX_LEVELS:,} distinct values, too many for a category.",
        )
    known = {"": 0}
    codes = codes_of(map(level, coded.dictionary.to_pylist()), known)
    return Column(name, codes=codes.take(coded.indices.to_numpy()), cells=list(known))


def evaluate(formula: Formula, inputs: Mapping[Input, Any]) -> pa.Array:
    """Row for row. What has no finite value is null."""
    rows = pa.table({each.name: inputs[each] for each in formula.inputs})
    kind = "DOUBLE" if formula.kind == "number" else "VARCHAR"
    with _sealed().cursor() as cursor:
        query = f"SELECT CAST({formula.sql} AS {kind}) FROM t"
        values = pa.table(cursor.register("t", rows).sql(query)).column(0).combine_chunks()
    return pc.if_else(pc.is_finite(values), values, None) if kind == "DOUBLE" else values


@cache
def _sealed() -> "DuckDBPyConnection":
    """A formula may come from a model file that someone else made."""
    return connect().execute("SET enable_external_access = false; SET lock_configuration = true")
