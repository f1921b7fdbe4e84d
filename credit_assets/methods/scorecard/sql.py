"""A scorecard as one SELECT that DuckDB and SQLite both run."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from math import ulp

import numpy as np

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import number_text
from credit_assets.methods.scorecard.card import REASONS, Card, Characteristic
from credit_assets.methods.scorecard.lookups import (
    Branch,
    Lookup,
    bin_lookup,
    points_lookup,
    unseen_lookup,
)
from credit_assets.methods.sql_text import identifier, literal

# A database would paste each step's expressions into the next, which grows as a fourth power. It
# leaves alone a subquery with an OFFSET, and SQLite accepts an OFFSET only after a LIMIT.
_FENCE = "LIMIT 1000000000000000000 OFFSET 0"
_LONGEST_LIST = 1000  # Oracle's limit for IN


def scoring_sql(
    card: Card,
    table: str | Sequence[str],
    lookups: Sequence[Lookup] | None = None,
    preparing: Sequence[Sequence[str]] = (),
    flags: Sequence[Lookup] = (),
    knock_out: tuple[Lookup, str] | None = None,
) -> str:
    """`preparing` are steps that add the columns which the `lookups` read, and `flags` are further
    grounds for `unseen`. A `knock_out` that gives 1 makes its wording the first reason.

    Each step puts its columns before `*`. So if the table has a column of the same name, both
    databases rename that one, and the later steps read ours.
    """
    parts = table.split(".") if isinstance(table, str) else list(table)
    if not parts or not all(parts):
        raise InputError(f"{table!r} is not a table's name, such as 'risk.applications'.")
    pairs = list(zip(card.features, lookups or map(bin_lookup, card.features), strict=True))
    points = [f"{_found(points_lookup(f, lookup))} AS {_points_column(f)}" for f, lookup in pairs]
    flags = [*(unseen_lookup(*pair) for pair in pairs), *flags]
    unseen = _chain((_found(flag) for flag in flags if flag.branches or flag.otherwise), "+")
    first = [(f"{_found(knock_out[0])} = 1", literal(knock_out[1]))] if knock_out else []
    steps = [
        *filter(None, preparing),
        [*points, f"({unseen or 0}) > 0 AS unseen"],
        *([f"{_reason(card, place, first)} AS {name}"] for place, name in enumerate(REASONS)),
        [_chain((f"t.{_points_column(f)}" for f in card.features), "+") + " AS points"],
        [f"{_pd(card)} AS pd"],
    ]
    names = [".".join(map(identifier, parts))]
    names += [f"scoring_step_{number + 1}" for number in range(len(steps))]
    selects = []
    for added, (source, name) in zip(steps, pairwise(names), strict=True):
        fence = "" if name == names[-1] else f"\n{_FENCE}"
        listed = ",\n".join([*added, "t.*"])
        selects.append(f"{name} AS (\nSELECT\n{listed}\nFROM {source} AS t{fence}\n)")
    chained = ",\n".join(selects)
    return f"SELECT * FROM (\nWITH {chained}\nSELECT * FROM {names[-1]}\n) AS scored"


def is_nan(value: str) -> str:
    """Only NaN, which most databases order above every number, passes."""
    return f"({value} > 0 AND -{value} > 0)"


def _points_column(feature: Characteristic) -> str:
    return identifier(f"{feature.name}_points")


def _found(lookup: Lookup) -> str:
    tests = [(_test(lookup, branch), branch.result) for branch in lookup.branches]
    return _case(tests, lookup.otherwise)


def _test(lookup: Lookup, branch: Branch) -> str:
    column = f"t.{identifier(lookup.column)}"
    number, text = f"CAST({column} AS DOUBLE)", f"CAST({column} AS VARCHAR)"
    match branch.operator:
        case "missing":
            return f"{column} IS NULL" + f" OR {is_nan(number)}" * lookup.is_number
        case "float32":
            # A double reads back from its text unchanged, and a widened float32 does not.
            widened = f"CAST({text} AS DOUBLE) <> {number} AND TYPEOF({column}) <> 'real'"
            return f"{number} = {_double(branch.operand)} AND {widened}"
        case "in" | "stem in":
            value = text if branch.operator == "in" else f"RTRIM({text}, '0')"
            texts = list(map(literal, branch.operand))
            starts = range(0, len(texts), _LONGEST_LIST)
            return " OR ".join(
                f"{value} IN ({', '.join(texts[at : at + _LONGEST_LIST])})" for at in starts
            )
    return f"{number} {branch.operator} {_number(branch.operand)}"


def _reason(card: Card, place: int, first: list[tuple[str, str]]) -> str:
    """Every shortfall is known in advance, so the first that a row has is its largest."""
    earlier = ", ".join(f"t.{name}" for name in REASONS[:place])
    branches = [] if place else list(first)
    for index, points in card.reason_order:
        feature = card.features[index]
        wording = literal(feature.wording)
        unused = f" AND {wording} NOT IN ({earlier})" if place else ""
        branches.append((f"t.{_points_column(feature)} = {points}{unused}", wording))
    return _case(branches, "CAST(NULL AS VARCHAR)")


def _pd(card: Card) -> str:
    lowest, highest = card.score_range
    above_lowest = f"(t.points - {lowest})"
    first, *factors = card.odds_factors
    terms = [
        f"CASE WHEN {above_lowest} % {2 * 2**bit} >= {2**bit} THEN {_double(factor)} ELSE 1e0 END"
        for bit, factor in enumerate(factors)
    ]
    points, odds, pdo = map(number_text, card.scale)
    ends = ((f"t.points <= {lowest}", lowest), (f"t.points >= {highest}", highest))
    formula = f"1e0 / (1e0 + {_chain([f'CAST({_double(first)} AS DOUBLE)', *terms], '*')})"
    return (
        f"/* 1 / (1 + {odds} * 2 ^ ((points - {points}) / {pdo})), by multiplication alone */\n"
        + _case([(test, _double(card.risk(np.array([score]))[0])) for test, score in ends], formula)
    )


def _case(branches: Sequence[tuple[str, object]], otherwise: object) -> str:
    if not branches:
        return str(otherwise)
    lines = "".join(f"  WHEN {test} THEN {result}\n" for test, result in branches)
    return f"CASE\n{lines}  ELSE {otherwise}\nEND"


def _chain(terms: Iterable[str], operator: str) -> str:
    return f"\n  {operator} ".join(terms)


def _number(value: float) -> str:
    """A cut as it is printed, unless a database might read that as the float next to it."""
    text = number_text(value)
    error = abs(Fraction(text) - Fraction(value)) / Fraction(ulp(value))
    return text if len(text) <= 15 and error < 0.499 else _double(value)


def _double(value: float) -> str:
    return f"{value:.17e}"
