"""A model's boundary cases, in the raw columns that `score` and the exports take."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.intake.derived import evaluate
from credit_assets.intake.spelling import respell
from credit_assets.intake.values.text import YES, as_text, level, level_key
from credit_assets.methods.binning.bins import CategoryBins
from credit_assets.methods.scorecard.boundaries import boundary_rows, with_results
from credit_assets.methods.scorecard.card import Characteristic
from credit_assets.models.model import Model
from credit_assets.project.columns import KNOCK_OUT
from credit_assets.project.formula import Formula, Input, plain_text

_TRIED_ROWS = 20_000
Case = tuple[str, Mapping[str, Any]]


def boundary_cases(model: Model) -> pd.DataFrame:
    numbers = [c for each in model.formulas.values() for c, kind in each.inputs if kind == "number"]
    # A category that a formula reads as a number can't take a made-up level.
    cases = [case for case in _cases(model) if all(_is_number(case[1][c]) for c in numbers)]
    rows = pd.DataFrame([row for _, row in cases])
    scores = model.score_frame(_features(model, rows), feature_points=True)
    return with_results([name for name, _ in cases], rows, scores)


def _cases(model: Model) -> Iterator[Case]:
    card, formulas = model.scorecard.card_, model.formulas
    descriptions, rows = boundary_rows(card)
    rows = rows.drop(columns=list(formulas), errors="ignore")
    tried = _tried_inputs(model)
    values = {name: _derived(formula, tried) for name, formula in formulas.items()}
    usual = np.zeros(len(tried))
    for feature in card.features:
        if feature.name in formulas:
            usual += np.log1p(np.append(feature.weight, 0))[feature.codes(values[feature.name])]
    others = tried.iloc[usual.argmax()].to_dict() if formulas else {}
    others |= {model.knock_out.column: 0} if model.knock_out else {}
    own = [others | dict(zip(rows, row, strict=True)) for row in rows.to_numpy(object)]
    typical = own[0]

    # A derived feature can't be set directly, so neither can the lowest and the highest score.
    unreachable = ("lowest ", "highest ", *(f"{name}: " for name in formulas)) if formulas else ()
    yield from (c for c in zip(descriptions, own, strict=True) if not c[0].startswith(unreachable))
    for feature in card.features:
        name = feature.name
        if name in formulas:
            columns = list(dict.fromkeys(each.column for each in formulas[name].inputs))
            for what, row in _telling_rows(feature, values[name]):
                yield f"{name}: {what}", typical | tried.loc[row, columns].to_dict()
            for column, kind in formulas[name].inputs:
                yield f"{name}: {column} missing", typical | {column: None}
                if kind == "number" and not isinstance(typical[column], str):
                    yield f"{name}: {column} 0", typical | {column: 0.0}
        elif isinstance(feature.bins, CategoryBins):
            for group in feature.bins.groups:
                padded = f" {group[0].upper() if group[0].islower() else group[0].lower()}  "
                yield f"{name}: level {group[0]}, respelled", typical | {name: padded}
    if model.knock_out and model.knock_out.column not in rows:
        yield "knock-out", typical | {model.knock_out.column: 1}
        yield "knock-out with many reasons", own[1] | {model.knock_out.column: 1}


def _tried_inputs(model: Model) -> pd.DataFrame:
    """A formula can't be solved for a cut, so many round inputs are tried."""
    random, columns = np.random.default_rng(0), {}
    for formula in model.formulas.values():
        for column, kind in formula.inputs:
            known = [text for text in model.levels.get(column, []) if "nan" not in text]
            if kind == "date":
                days = random.integers(-15_000, 22_000, _TRIED_ROWS).astype("datetime64[D]")
                columns[column] = days.astype(str)
            elif kind == "text" or known:
                named = re.findall(r"'((?:[^']|'')*)'", formula.sql) if kind == "text" else []
                texts = [*known, *(each.replace("''", "'") for each in named if each), "0"]
                columns[column] = random.choice(texts, _TRIED_ROWS)
            elif column not in columns:
                digits = random.integers(1, 100, _TRIED_ROWS)
                columns[column] = digits * 10 ** random.integers(0, 7, _TRIED_ROWS) / 100
    return pd.DataFrame(columns)


def _telling_rows(feature: Characteristic, values: pd.Series) -> Iterator[tuple[str, int]]:
    """The first row of each level, or the rows nearest to each cut."""
    if isinstance(feature.bins, CategoryBins):
        found = values.dropna().drop_duplicates().head(200)
        yield from ((f"level {text}", row) for row, text in found.items())
        return
    for cut in feature.bins.cuts:
        if len(below := values[values < cut]):
            yield f"below the cut {cut:.12g}", below.idxmax()
        if len(above := values[values >= cut]):
            yield f"from the cut {cut:.12g}", above.idxmin()


def _features(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
    """As `score` would read them."""
    derived = {name: _derived(each, rows) for name, each in model.formulas.items()}
    features = rows.assign(**derived)
    for name in model.levels.keys() & set(features):
        features[name] = [
            text or None for text in respell(_texts(features[name]), model.levels[name])
        ]
    if model.knock_out:
        features[KNOCK_OUT] = [level_key(t) in YES for t in _texts(rows[model.knock_out.column])]
    return features


def _derived(formula: Formula, rows: pd.DataFrame) -> pd.Series:
    def read(each: Input) -> pa.Array:
        column = rows[each.column]
        if each.kind == "text":
            return pa.array([plain_text(text) or None for text in _texts(column)], pa.string())
        if each.kind == "date":
            return pa.array(column, pa.string(), from_pandas=True).cast(pa.date32())
        return pa.array(pd.to_numeric(column, errors="coerce"), pa.float64(), from_pandas=True)

    return evaluate(formula, {each: read(each) for each in formula.inputs}).to_pandas()


def _is_number(value: Any) -> bool:
    return pd.isna(value) or pd.notna(pd.to_numeric(value, errors="coerce"))


def _texts(column: pd.Series) -> list[str]:
    return [level(text) for text in as_text(pa.array(column)).fill_null("").to_pylist()]
