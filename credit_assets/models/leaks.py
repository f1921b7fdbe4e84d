"""Stops a training on a feature that all but gives the outcome away."""

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods import metrics
from credit_assets.methods.inputs import Floats
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings

MOST_AUC = 0.93
_FEWEST_OF_A_CLASS, _MOST_OF_A_CLASS = 10, 10_000
_BANDS, _FOLDS = 20, 5


def refuse_leaks(applications: pd.DataFrame, settings: Settings) -> None:
    """`applications` hold the features, and the observed label where there is one."""
    bad, weight = (applications[name].to_numpy(float) for name in (c.BAD, c.SAMPLING_WEIGHT))
    classes = [np.flatnonzero((bad == label) & (weight > 0)) for label in (0, 1)]
    if min(map(len, classes)) < _FEWEST_OF_A_CLASS:
        return
    # Thinning a class leaves the AUC as it is.
    rows = np.concatenate([each[:: -(-len(each) // _MOST_OF_A_CLASS)] for each in classes])
    areas = {
        name: own_auc(applications[name].take(rows), bad[rows], weight[rows])
        for name, feature in settings.features.items()
        if not feature.vouched
    }
    if leaks := {name: area for name, area in areas.items() if area > MOST_AUC}:
        first = next(iter(leaks))
        found = " and ".join(f"'{name}' (AUC {area:.3f})" for name, area in leaks.items())
        raise InputError(
            f"credit.yaml, features: {found} alone can tell bad loans from good almost perfectly. "
            "Such a column is usually filled in after the decision, and is of no use on new "
            "applicants. Remove it from `features`. If it was known on the day of the application, "
            f"vouch for it: `{first}: {{type: {settings.features[first].type}, vouched: true}}`."
        )


def own_auc(values: pd.Series, bad: Floats, weight: Floats) -> float:
    """By its order or by its bands' bad rates, whichever ranks better. Missing is a band too.

    Each row is ranked by the rates of other rows, so that many rare levels are no leak.
    """
    by_order = 0.5
    if pd.api.types.is_numeric_dtype(values):
        numbers = values.to_numpy(float)
        missing = np.isnan(numbers)
        if missing.all():
            return by_order
        filled = np.where(missing, np.median(numbers[~missing]), numbers)
        by_order = 0.5 + abs(metrics.auc(bad, filled, weight) - 0.5)
        edges = np.unique(np.quantile(numbers[~missing], np.linspace(0, 1, _BANDS + 1)))
        # A value on an edge, such as a common 0, is a band of its own.
        codes = edges.searchsorted(filled, "left") + edges.searchsorted(filled, "right")
        codes[missing] = 0
    else:
        codes = pd.factorize(values, use_na_sentinel=False)[0]
    fold, weight = np.arange(len(bad)) % _FOLDS, weight / weight.mean()

    def of_other_folds(amounts: Floats) -> Floats:
        cells = codes * _FOLDS + fold
        sums = np.bincount(cells, amounts, (codes.max() + 1) * _FOLDS).reshape(-1, _FOLDS)
        return sums.sum(axis=1)[codes] - sums.ravel()[cells]

    prior = np.average(bad, weights=weight)
    rate = (of_other_folds(weight * bad) + prior) / (of_other_folds(weight) + 1)
    return max(by_order, metrics.auc(bad, rate, weight))
