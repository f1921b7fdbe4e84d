"""How much the metrics owe to the seed of the split."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from credit_assets.errors import InputError
from credit_assets.methods.hashing import seeded_uniform
from credit_assets.methods.inputs import (
    Flags,
    Floats,
    as_bad_flags,
    as_floats,
    as_weights,
    in_range,
    one_of,
    require_columns,
    table_with,
)
from credit_assets.methods.metrics import auc, psi
from credit_assets.methods.metrics.discrimination import area_under_curve, ks_gaps
from credit_assets.methods.metrics.tally import Tally, as_scores, band_starts
from credit_assets.methods.sampling.keys import row_hashes

SAMPLES = ("ins", "oos", "oot")
METRICS = ("bad_rate", "auc", "ks", "lift", "psi")
COLUMN_TYPES = {"seed": "int64", "sample": "str", "rows": "int64", **dict.fromkeys(METRICS, float)}
_BANDS = 10


def scan_seeds(
    df: pd.DataFrame,
    target: Any,
    score: Any = None,
    model: Any = None,
    oot: Any = None,
    seeds: Iterable[int] = range(3000, 3050),
    ins_share: float = 0.7,
    *,
    id_col: Any = None,
    group_col: Any = None,
    weight_col: Any = None,
    features: Sequence[Any] | None = None,
    score_direction: str | None = None,
) -> pd.DataFrame:
    """A row per seed and sample: `rows`, `bad_rate`, `auc`, `ks`, `lift` and `psi`.

    Give a `score` column, a fitted `model`, or an unfitted one, which is fitted on each `ins`.
    Rows flagged in the column `oot` are held out; each other row is in `ins` if its key's draw is
    under `ins_share`, as in the pipeline. `lift` is the bad rate of the riskiest tenth over that of
    the sample, and `psi` compares the sample with the deciles of `ins`. Read the spread; don't pick
    the best seed, whose `oos` figure is luck.

    >>> loans = pd.DataFrame({"points": range(200), "bad": [1] * 50 + [0] * 150})
    >>> scan_seeds(loans, "bad", score="points", seeds=[1])[["seed", "sample", "auc"]]
       seed sample  auc
    0     1    ins  1.0
    1     1    oos  1.0
    """
    if (score is None) == (model is None):
        raise InputError("Give either score, the name of a column, or model.")
    in_range(ins_share, "ins_share", 0, 1, brackets="(]")
    seeds = _checked_seeds(seeds)
    roles = [
        name for name in (target, score, oot, id_col, group_col, weight_col) if name is not None
    ]
    df = table_with(df, roles)
    bad = as_bad_flags(df[target], str(target))
    weights = as_weights(None if weight_col is None else df[weight_col], len(df), str(weight_col))
    held_out = np.zeros(len(df), bool) if oot is None else _flags(df[oot])
    if held_out.all():
        raise InputError("There are no rows to split: the data is empty, or all of it is `oot`.")
    hashes = row_hashes(df, group_col, id_col)

    outcomes = None
    if score is not None:
        values = as_scores(df[score], len(df), str(score))
        outcomes = RankedOutcomes(
            bad, values * _sign(score_direction, values, bad, weights), weights
        )
    else:
        X = _features(df, model, features, roles)
        if _is_fitted(model):
            outcomes = RankedOutcomes(bad, _risk(model, X), weights)

    def refitted(ins: Flags) -> RankedOutcomes:
        fitted = _fit(model, X[ins], bad[ins], None if weight_col is None else weights[ins])
        return RankedOutcomes(bad, _risk(fitted, X), weights)

    rows = []
    for seed in seeds:
        samples = np.where(held_out, 2, seeded_uniform(hashes, seed) >= ins_share)
        rows += (outcomes or refitted(samples == 0)).measure(seed, samples)
    return scan_table(rows)


class RankedOutcomes:
    """Outcomes ranked once by risk, so that any split of them is measured by counting."""

    def __init__(self, bad: Floats, risk: Floats, weights: Floats) -> None:
        tally = Tally.of(bad, risk, weights)
        self.levels, self.cells, self.weights = len(tally.values), tally.cells, tally.weight

    def measure(self, seed: int, samples: NDArray[np.integer]) -> list[tuple[Any, ...]]:
        """A row of the scan for each sample with any weight; `samples` index SAMPLES."""
        cells = samples.astype(np.intp, copy=False) * (2 * self.levels) + self.cells
        sums = np.bincount(cells, self.weights, len(SAMPLES) * 2 * self.levels)
        sums = sums.reshape(len(SAMPLES), 2, self.levels)
        starts = band_starts(sums[0].sum(axis=0), _BANDS)
        bands = np.add.reduceat(sums, starts if starts.size else [0], axis=2).sum(axis=1)
        return [
            (seed, name, (samples == at).sum(), *_figures(*sums[at]), psi(bands[0], bands[at]))
            for at, name in enumerate(SAMPLES)
            if bands[at].any()
        ]


def scan_table(rows: list[tuple[Any, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(COLUMN_TYPES)).astype(COLUMN_TYPES)


def _figures(goods: Floats, bads: Floats) -> tuple[float, float, float, float]:
    """Bad rate, AUC, KS and lift, from the weights at each level of rising risk."""
    goods_so_far, bads_so_far = goods.cumsum(), bads.cumsum()
    good, bad = goods_so_far[-1], bads_so_far[-1]
    if not (good and bad):
        return bad / (good + bad), np.nan, np.nan, np.nan
    area, gap = area_under_curve(goods, bads), ks_gaps(goods, bads).max()
    # The level that straddles the riskiest tenth's edge counts in proportion.
    edge, so_far = (good + bad) * (1 - 1 / _BANDS), goods_so_far + bads_so_far
    at = so_far.searchsorted(edge)
    caught = bad - bads_so_far[at] + bads[at] * (so_far[at] - edge) / (goods[at] + bads[at])
    return bad / (good + bad), area, gap, caught / bad * _BANDS


def _checked_seeds(seeds: Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        raise InputError(f"seeds must list them, as in range(3000, 3050), not {seeds!r}.")
    listed = list(seeds)
    for seed in listed:
        in_range(seed, "Each seed", 0, whole=True)
    return listed


def _flags(column: pd.Series) -> Flags:
    flags = as_floats(column, str(column.name))
    if not np.isin(flags, (0, 1)).all():
        raise InputError(f"'{column.name}' must be true or false in every row.")
    return flags == 1


def _sign(direction: str | None, score: Floats, bad: Floats, weights: Floats) -> int:
    """The factor that makes the score high for bad. It is settled once, not seed by seed."""
    if direction is None:
        return -1 if auc(bad, score, weights) < 0.5 else 1
    signs = {"high_good": -1, "high_bad": 1}
    return signs[one_of(direction, signs, "score_direction")]


def _is_fitted(model: Any) -> bool:
    if not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
        raise InputError("model must have predict_proba. For a column of scores, use score=.")
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    except (TypeError, AttributeError):
        pass  # Not a scikit-learn estimator, so it can't be cloned: it is used as it stands.
    return True


def _features(df: pd.DataFrame, model: Any, features: Any, roles: list[Any]) -> Any:
    names = getattr(model, "feature_names_in_", None) if features is None else features
    columns = [name for name in df.columns if name not in roles] if names is None else list(names)
    require_columns(df, columns)
    fitted_on_array = hasattr(model, "n_features_in_") and not hasattr(model, "feature_names_in_")
    return df[columns].to_numpy() if fitted_on_array else df[columns]


def _fit(model: Any, X: Any, bad: Floats, weights: Floats | None) -> Any:
    options = {}
    if weights is not None:
        step, last = model.steps[-1] if isinstance(model, Pipeline) else (None, model)
        if not has_fit_parameter(last, "sample_weight"):
            raise InputError("With weight_col, the model's fit must take sample_weight.")
        options[f"{step}__sample_weight" if step else "sample_weight"] = weights
    return clone(model).fit(X, bad.astype(int), **options)


def _risk(model: Any, X: Any) -> Floats:
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))[:, 1]
    return model.decision_function(X)
