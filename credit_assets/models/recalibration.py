"""Moves a model to the level of recent outcomes, and leaves its bins and its ranking alone."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from math import log

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from credit_assets.methods.binning.bins import NumberBins
from credit_assets.methods.inputs import Floats
from credit_assets.methods.overdue.layout import Layout
from credit_assets.methods.overdue.rates import BinRates
from credit_assets.methods.scorecard.scorer import Scorer
from credit_assets.models.evaluation import Evaluation
from credit_assets.models.model import Model
from credit_assets.models.overdue import OverdueTable

_WIDEST_OFFSET = 30


def offset(bad: Floats, predicted: Floats, weight: Floats) -> float:
    """What must be added to each predicted log-odds for the expected bads to equal the observed.

    >>> round(offset(np.array([1, 0]), np.array([0.2, 0.2]), np.ones(2)), 3)  # ln 4
    1.386
    """
    rates, codes = np.unique(predicted, return_inverse=True)
    log_odds, weights = logit(rates.clip(1e-9, 1 - 1e-9)), np.bincount(codes, weight)
    bads = weight @ bad
    return brentq(lambda x: weights @ expit(log_odds + x) - bads, -_WIDEST_OFFSET, _WIDEST_OFFSET)


def whole_points(scorecard: Scorer, log_odds: float) -> int:
    """The shift that raises the log-odds of bad by this much."""
    return -round(log_odds * scorecard.card_.scale.pdo / log(2))


def shifted_model(model: Model, points: int, offsets: Mapping[str, float]) -> Model:
    """Every score moves by `points`, and each label's overdue rates by its offset in log-odds."""
    table, layout = model.overdue.by_bin, model.overdue.by_bin.layout
    if model.overdue.feature == "points":
        layout = _shifted_layout(layout, points)
    rates = {
        basis: {label: _shifted_rates(each, offsets[label]) for label, each in by_label.items()}
        for basis, by_label in table.rates.items()
    }
    overdue = replace(model.overdue, by_bin=replace(table, layout=layout, rates=rates))
    scorecard = _shifted_scorecard(model.scorecard, points)
    return replace(model, scorecard=scorecard, overdue=OverdueTable.from_dict(overdue.to_dict()))


def shifted_evaluation(evaluation: Evaluation, model_id: str, points: int, said: str) -> Evaluation:
    """What was measured of the ranking still holds. The new level has not been tested."""
    gains, cutoffs, swap = evaluation.gains, evaluation.cutoffs, evaluation.notes["swap"]
    notes = {
        "swap": swap and swap | {"cutoff": swap["cutoff"] + points},
        "messages": [said, *evaluation.notes["messages"]],
    }
    return replace(
        evaluation,
        metrics=evaluation.metrics.assign(model_id=model_id, brier=np.nan),
        gains=gains.assign(**{end: gains[end] + points for end in ("min_points", "max_points")}),
        calibration=evaluation.calibration.iloc[:0],
        cutoffs=cutoffs.assign(cutoff=cutoffs["cutoff"] + points),
        notes=evaluation.notes | notes,
    )


def _shifted_scorecard(scorecard: Scorer, points: int) -> Scorer:
    """The features share the shift, as they share the intercept."""
    card, shifted = scorecard.card_, copy(scorecard)
    each, left = divmod(points, len(card.features))
    features = tuple(
        replace(feature, points=[own + each + (place < left) for own in feature.points])
        for place, feature in enumerate(card.features)
    )
    intercept = round(card.intercept + points * log(2) / card.scale.pdo, 8)
    shifted.card_ = replace(card, intercept=intercept, features=features)
    return shifted


def _shifted_layout(layout: Layout, points: int) -> Layout:
    old = layout.pieces
    assert isinstance(old, NumberBins)
    new = replace(old, cuts=tuple(cut + points for cut in old.cuts))
    names = tuple(map(str.replace, layout.names, old.labels, new.labels))
    return replace(layout, names=names, pieces=new)


def _shifted_rates(rates: BinRates, log_odds: float) -> BinRates:
    moved = {
        end: expit(logit(getattr(rates, end)) + log_odds) for end in ("rate", "lower", "upper")
    }
    return replace(rates, **moved)
