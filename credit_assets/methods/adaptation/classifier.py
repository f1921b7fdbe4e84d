"""The domain classifier: how well, and by what, target rows can be told from training rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from credit_assets.errors import InputError
from credit_assets.methods.adaptation.sides import Populations
from credit_assets.methods.inputs import Flags, Floats, Positions
from credit_assets.methods.metrics import auc
from credit_assets.methods.ridge import fit_ridge, gram

FOLDS = 5
_RIDGE = 1.0
_SPREAD_Z = 4.0
_SUREST = 1e-6

LogOdds = Callable[[Floats], Floats]


class DomainClassifier:
    """Cross-fitted log-odds of being a target row, less the log-ratio of the two sides' sizes."""

    def __init__(self, populations: Populations, estimator: Any = None) -> None:
        self.populations = populations
        fold = populations.draws % FOLDS
        folds = [fold == number for number in np.unique(fold)]
        if estimator is None:
            held_out, self._unsampled = _logistic(populations, folds)
        else:
            held_out, self._unsampled = _other_estimator(populations, folds, estimator)
        self.held_out = np.empty(len(fold))
        self.held_out[np.argsort(fold, kind="stable")] = np.concatenate(held_out)
        # Rounding keeps tied rows tied, whatever the arithmetic's last bits.
        self.auc = auc(populations.is_target, self.held_out.round(9), populations.weights)

    def log_ratios(self) -> Floats:
        train = self.populations.train
        ratios = np.empty(len(train.keys))
        if len(train.sampled) < len(ratios):
            ratios = self.populations.over_training_rows(lambda points, _: self._unsampled(points))
        ratios[train.sampled] = self.held_out[: len(train.sampled)]
        return train.alike_for_equal_rows(ratios)


def _log_size_ratio(populations: Populations, weights: Floats) -> float:
    train, target = np.bincount(populations.is_target, weights)
    return np.log(target / train)


def _logistic(populations: Populations, folds: list[Flags]) -> tuple[list[Floats], LogOdds]:
    squared = _axes_whose_spread_differs(populations)
    points, outcome = populations.points, populations.is_target.astype(float)
    design = np.vstack([np.ones(len(points)), points.T, points.T[squared] ** 2])
    penalty = np.append(0, np.full(len(design) - 1, _RIDGE))
    overall = fit_ridge(design, outcome, populations.weights, penalty).coefficients
    chance = expit(overall @ design)
    curvature = populations.weights * chance * (1 - chance)
    by_fold = [gram(design[:, fold], curvature[fold]) for fold in folds]
    held_out, whole = [], sum(by_fold)
    for fold, own in zip(folds, by_fold, strict=True):
        weights, others = populations.weights * ~fold, whole - own
        fit = fit_ridge(design, outcome, weights, penalty, start=overall, information=others)
        held_out.append((fit.coefficients @ design)[fold] - _log_size_ratio(populations, weights))
    level = overall[0] - _log_size_ratio(populations, populations.weights)
    slopes, bends = np.split(overall[1:], [points.shape[1]])
    return held_out, lambda at: level + at @ slopes + at[:, squared] ** 2 @ bends


def _axes_whose_spread_differs(populations: Populations) -> Positions:
    """Only a squared term sees a change of spread, but a needless one adds noise to the weights."""
    variances, errors = [], []
    train_rows = len(populations.train.sampled)
    for side in (slice(train_rows), slice(train_rows, None)):
        numbers = populations.points[side, : len(populations.space.scales)]
        shares = populations.weights[side] / populations.weights[side].sum()
        squares = (numbers - shares @ numbers) ** 2
        variances.append(shares @ squares)
        errors.append(shares**2 @ (squares - variances[-1]) ** 2)
    return np.flatnonzero((variances[0] - variances[1]) ** 2 > _SPREAD_Z**2 * sum(errors) + 1e-12)


def _other_estimator(
    populations: Populations, folds: list[Flags], estimator: Any
) -> tuple[list[Floats], LogOdds]:
    weighted = np.ptp(populations.weights) > 1e-9
    if weighted and not has_fit_parameter(estimator, "sample_weight"):
        raise InputError("The rows are weighted, so estimator's fit must take sample_weight.")

    def fit(weights: Floats) -> LogOdds:
        kept = weights > 0
        options = {"sample_weight": weights[kept]} if weighted else {}
        is_target = populations.is_target[kept].astype(int)
        model = clone(estimator).fit(populations.points[kept], is_target, **options)
        offset = _log_size_ratio(populations, weights)
        return lambda x: logit(model.predict_proba(x)[:, 1].clip(_SUREST, 1 - _SUREST)) - offset

    models = [fit(populations.weights * ~fold) for fold in folds]
    held_out = [model(populations.points[fold]) for model, fold in zip(models, folds, strict=True)]
    return held_out, lambda points: np.mean([model(points) for model in models], axis=0)
