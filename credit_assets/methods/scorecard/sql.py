"""A scorecard as one SELECT that DuckDB and SQLite both run."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import ulp

import numpy as np

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import NumberBins, number_text
from credit_assets.methods.scorecard.card import REASONS, Card, Characteristic
from credit_assets.methods.sql_text import identifier, literal

# SQLite would paste each step's expressions into the next, which grows as a fourth power. It
# leaves alone a subquery with an OFFSET, and accepts an OFFSET only after a LIMIT.
_FENCE = "LIMIT 1000000000000000000 OFFSET 0"


def scoring_sql(card: Card, table: str | Sequence[str]) -> str:
    """Each step puts its columns before `*`. So if the table has a column of the same name, both
    databases rename that one, and the later steps read ours."""
    parts = table.split(".") if isinstance(table, str) else list(table)
    if not parts or not all(parts):
        raise InputError(f"{table!r} is not a table's name, such as 'risk.applications'.")
    columns = [_points_column(feature) for feature in card.features]
    lookups = [
        f"{_points_of(feature)} AS {column}"
        for feature, column in zip(card.features, columns, strict=True)
    ]
    steps = [
        [*lookups, f"{_unseen(card)} AS unseen"],
        *([f"{_reason(card, place)} AS {name}"] for place, name in enumerate(REASONS)),
        [f"{_chain((f't.{column}' for column in columns), '+')} AS points"],
        [f"{_pd(card)} AS pd"],
    ]
    source = ".".join(map(identifier, parts))
    for number, added in enumerate(steps):
        fence = f"\n{_FENCE}" if number < len(REASONS) else ""
        listed = ",\n".join([*added, "t.*"])
        source = f"(\nSELECT\n{listed}\nFROM {source} AS t{fence}\n)"
    return f"SELECT * FROM {source} AS scored"


def _points_column(feature: Characteristic) -> str:
    return identifier(f"{feature.name}_points")


def _conditions(feature: Characteristic) -> list[tuple[str, int]]:
    """Tests, of which the first that holds gives the bin's code. If none does, it is unseen."""
    bins, column = feature.bins, f"t.{identifier(feature.name)}"
    if isinstance(bins, NumberBins):
        value = f"CAST({column} AS DOUBLE)"
        # Only NaN, which DuckDB orders above every number, passes the second test.
        missing = f"{column} IS NULL OR ({value} > 0 AND -{value} > 0)"
        special = enumerate(bins.special_values, start=len(bins.cuts) + 1)
        return [
            (missing, len(bins) - 1),
            *((f"{value} = {_number(number)}", code) for code, number in special),
            *((f"{value} < {_number(cut)}", code) for code, cut in enumerate(bins.cuts)),
            (f"{column} IS NOT NULL", len(bins.cuts)),
        ]
    spellings: list[list[str]] = [[] for _ in range(len(bins))]
    for text, code in bins.code_of.items():
        spellings[code].append(literal(text))
    value = f"CAST({column} AS VARCHAR)"
    listed = [(f"{value} IN ({', '.join(of)})", code) for code, of in enumerate(spellings) if of]
    return [(f"{column} IS NULL", len(bins) - 1), *listed]


def _points_of(feature: Characteristic) -> str:
    branches = [(test, feature.points[code]) for test, code in _conditions(feature)]
    if isinstance(feature.bins, NumberBins):
        return _case(branches[:-1], branches[-1][1])
    return _case(branches, feature.points[-1])


def _unseen(card: Card) -> str:
    flags = []
    for feature in card.features:
        branches = [(test, int(code in feature.empty_bins)) for test, code in _conditions(feature)]
        otherwise = branches.pop()[1] if isinstance(feature.bins, NumberBins) else 1
        while branches and branches[-1][1] == otherwise:
            branches.pop()
        if branches or otherwise:
            flags.append(_case(branches, otherwise))
    return f"({_chain(flags, '+') or 0}) > 0"


def _reason(card: Card, place: int) -> str:
    """Every shortfall is known in advance, so the first that a row has is its largest."""
    earlier = ", ".join(f"t.{name}" for name in REASONS[:place])
    branches = []
    for index, points in card.reason_order:
        feature = card.features[index]
        unused = f" AND {literal(feature.name)} NOT IN ({earlier})" if place else ""
        branches.append((f"t.{_points_column(feature)} = {points}{unused}", literal(feature.name)))
    return _case(branches, "CAST(NULL AS VARCHAR)")


def _pd(card: Card) -> str:
    lowest, highest = card.score_range
    above_lowest = f"t.points - {lowest}"
    first, *factors = card.odds_factors
    terms = [
        f"CASE WHEN (({above_lowest}) & {2**bit}) > 0 THEN {_double(factor)} ELSE 1e0 END"
        for bit, factor in enumerate(factors)
    ]
    points, odds, pdo = map(number_text, card.scale)
    ends = ((f"t.points <= {lowest}", lowest), (f"t.points >= {highest}", highest))
    formula = f"1e0 / (1e0 + {_chain([_double(first), *terms], '*')})"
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
