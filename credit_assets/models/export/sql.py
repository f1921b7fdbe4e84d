"""A model as SQL that DuckDB and SQLite both run, and that the other dialects are made from."""

from functools import reduce

from credit_assets.methods.scorecard.sql import is_nan, scoring_sql
from credit_assets.methods.sql_text import identifier
from credit_assets.models.export.plan import Plan
from credit_assets.models.model import Model
from credit_assets.project.formula import Input

SPACES = "\t\n\r\xa0\u3000"


def portable_sql(model: Model, table: str) -> str:
    plan = Plan.of(model)
    read = [f"{_read(each)} AS {identifier(each.name)}" for each in plan.inputs]
    derived = [
        f"{_plain(_text(sql)) if each.kind == 'text' else sql} AS {identifier(each.name)}"
        for each, (_, sql, *_) in plan.derived.items()
    ]
    card = model.scorecard.card_
    return scoring_sql(card, table, plan.lookups, [read, derived], plan.flags, plan.knock_out)


def _read(each: Input) -> str:
    column = f"t.{identifier(each.column)}"
    if each.kind == "date":
        return f"{column}::DATE"  # which SQLite refuses: its CAST would quietly keep just the year
    if each.kind == "text":
        return _plain(reduce("REPLACE({}, '{}', ' ')".format, SPACES, _text(column)))
    number = f"CAST({column} AS DOUBLE)"
    return (
        f"CASE WHEN {is_nan(number)} THEN NULL "
        f"WHEN TYPEOF({column}) = 'FLOAT' THEN CAST({_text(column)} AS DOUBLE) "
        f"ELSE {number} END"
    )


def _text(value: str) -> str:
    return f"CAST({value} AS VARCHAR)"


def _plain(text: str) -> str:
    """Lower-case text holds no X, so that can mark each space while repeated ones are removed."""
    marked = f"REPLACE(LOWER(TRIM({text})), ' ', ' X')"
    return f"NULLIF(REPLACE(REPLACE({marked}, 'X ', ''), 'X', ''), '')"
