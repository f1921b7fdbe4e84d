"""Rows on which a second implementation of a scorecard is most likely to go wrong."""

from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import pandas as pd

from credit_assets.methods.binning.bins import CategoryBins, NumberBins, number_text
from credit_assets.methods.scorecard.card import Card, Characteristic

_LEVELS_PER_GROUP = 200


def boundary_rows(card: Card) -> tuple[list[str], pd.DataFrame]:
    """Descriptions and rows: a typical applicant, changed in one feature at a time, and the
    applicants with the lowest and the highest score."""
    names = [feature.name for feature in card.features]
    trials = [list(_trials(feature)) for feature in card.features]
    typical, worst, best = [], [], []
    for feature, tried in zip(card.features, trials, strict=True):
        values = [value for _, value in tried]
        codes = feature.codes(pd.Series(values, dtype=object))
        points = np.take(feature.points, codes)
        typical.append(values[np.append(feature.weight, 0)[codes].argmax()])
        worst.append(values[points.argmin()])
        best.append(values[points.argmax()])

    cases = [("typical", typical), ("lowest score", worst), ("highest score", best)]
    for index, tried in enumerate(trials):
        cases += [
            (f"{names[index]}: {what}", [*typical[:index], value, *typical[index + 1 :]])
            for what, value in tried
        ]
    dtypes = {f.name: float if isinstance(f.bins, NumberBins) else "str" for f in card.features}
    rows = pd.DataFrame([row for _, row in cases], columns=names, dtype=object).astype(dtypes)
    return [description for description, _ in cases], rows


def with_results(descriptions: list[str], rows: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """`case`, the inputs, and the results. One named like an input gets the prefix `expected_`."""
    results = pd.concat([pd.Series(descriptions, name="case"), scores], axis=1)
    results.columns = [f"expected_{name}" if name in rows else name for name in results]
    return pd.concat([results.iloc[:, :1], rows, results.iloc[:, 1:]], axis=1)


def _trials(feature: Characteristic) -> Iterator[tuple[str, object]]:
    bins = feature.bins
    if isinstance(bins, CategoryBins):
        for group in bins.groups:
            yield from ((f"level {level}", level) for level in group[:_LEVELS_PER_GROUP] if level)
        unseen = "unseen level"
        while unseen in bins.code_of:
            unseen += "!"
        yield "unseen level", unseen
    else:
        marks = [("cut", cut) for cut in bins.cuts or (0.0,)]
        marks += [("special value", value) for value in bins.special_values]
        marks += [("limit", at) for at in (feature.minimum, feature.maximum) if at is not None]
        for kind, mark in marks:
            # Few enough digits to survive a CSV file and a spreadsheet.
            text = number_text(mark)
            step = Decimal(1).scaleb(min(Decimal(text).adjusted() - 8, -3))
            yield f"just below the {kind} {text}", float(Decimal(text) - step)
            yield f"on the {kind} {text}", mark
            yield f"just above the {kind} {text}", float(Decimal(text) + step)
    yield "missing", None
