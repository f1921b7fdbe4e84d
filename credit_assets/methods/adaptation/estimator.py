"""DistributionAdaptation: from log density ratios to clipped, tempered weights with diagnostics."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from credit_assets.errors import InputError
from credit_assets.methods.adaptation.classifier import FOLDS, DomainClassifier
from credit_assets.methods.adaptation.kernels import density_log_ratios, kliep_log_ratios
from credit_assets.methods.adaptation.shift import profiles, shift_table
from credit_assets.methods.adaptation.sides import Populations
from credit_assets.methods.charts.bins import features_to_plot
from credit_assets.methods.feature_space import (
    SpecialValues,
    as_table,
    special_codes,
    typed_features,
)
from credit_assets.methods.inputs import (
    Floats,
    as_pandas,
    as_weights,
    in_range,
    one_of,
    require_columns,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METHODS = ("auto", "covariate_shift", "density_ratio", "kliep", "hybrid", "none")
NO_DRIFT_AUC = 0.55
_CHANCE_ERRORS = 4


@dataclass(eq=False, repr=False)
class DistributionAdaptation(BaseEstimator):
    """Weights w(x) ≈ p_target(x) / p_train(x), which make training rows resemble a target.

    Every method's ratios are clipped to `clip`, then scaled to a weighted mean of 1.

    - `covariate_shift`: the odds of a cross-fitted logistic classifier of target against training
      rows, or of `estimator`, divided by the ratio of the two sizes.
    - `density_ratio`: the ratio of two leave-one-out Gaussian kernel densities.
    - `kliep` (`kl_divergence`): the mix of kernels that minimises KL(target ‖ w · train).
    - `hybrid`: the mean of the first two.
    - `auto`: ones if the classifier's AUC is at most 0.55, or within chance of 0.5. Otherwise the
      `covariate_shift` weights to the highest power ≤ 1 that keeps (Σw)² / (n·Σw²) ≥ `min_ess`.

    `special_values` lists, by column, codes that are categories rather than measurements.

    After `fit`: `weights_` (a factor per training row), `domain_auc_`, `effective_size_`,
    `effective_share_`, `power_`, and `shift_`, each feature's PSI `before` and `after`.

    >>> rng = np.random.default_rng(0)
    >>> train, target = rng.normal(0, 1, (4000, 1)), rng.normal(0.4, 1, (4000, 1))
    >>> weights = DistributionAdaptation().fit(train, target).weights_
    >>> print(f"{np.average(train[:, 0], weights=weights):.1f}")
    0.4
    """

    method: str = "auto"
    _: KW_ONLY
    clip: tuple[float, float] = (0.1, 10)
    min_ess: float = 0.8
    estimator: Any = None
    special_values: SpecialValues = None

    def fit(
        self,
        X_train: Any,
        X_target: Any,
        sample_weight: ArrayLike | None = None,
        target_weight: ArrayLike | None = None,
    ) -> Self:
        """`sample_weight` and `target_weight` say how many rows each row stands for."""
        method = check_parameters(self)
        frames = _same_columns(X_train, X_target)
        weights = [
            as_weights(sample_weight, len(frames[0])),
            as_weights(target_weight, len(frames[1]), "target_weight"),
        ]
        if min(map(np.count_nonzero, weights)) < FOLDS:
            raise InputError(f"X_train and X_target each need at least {FOLDS} rows with weight.")
        special = special_codes(self.special_values, frames[0])
        populations = Populations(typed_features(*frames), weights, special)
        classifier = DomainClassifier(populations, self.estimator)

        if method == "auto" and not _shows_drift(classifier):
            method = "none"
        factors, power = self._factors(method, classifier), float(method != "none")
        if method == "auto":
            power = _tempering_power(factors, weights[0], self.min_ess)
            factors = _mean_one(factors**power, weights[0])

        self._profiles = profiles(populations, factors)
        self.weights_ = factors
        self.power_ = power
        self.domain_auc_ = classifier.auc
        self.effective_share_ = _effective_share(factors, weights[0])
        self.effective_size_ = self.effective_share_ * len(factors)
        self.shift_ = shift_table(self._profiles)
        self.n_features_in_ = frames[0].shape[1]
        return self

    def plot(self, features: Sequence[Any] | None = None, n_features: int = 5) -> "Figure":
        """Train, weighted train and target for `features`, by default the most shifted."""
        from credit_assets.methods.charts.panels import figure_of

        check_is_fitted(self)
        chosen = features_to_plot(features, n_features, self.shift_["feature"])
        return figure_of({str(name): self._profiles[name].drawing() for name in chosen})

    def _factors(self, method: str, classifier: DomainClassifier) -> Floats:
        populations = classifier.populations
        weights = populations.train.weights
        if method == "none":
            return np.ones(len(weights))
        if method == "hybrid":
            halves = [self._factors(m, classifier) for m in ("covariate_shift", "density_ratio")]
            return np.mean(halves, axis=0)
        if method == "density_ratio":
            log_ratios = density_log_ratios(populations)
        elif method == "kliep":
            log_ratios = kliep_log_ratios(populations)
        else:
            log_ratios = classifier.log_ratios()
        return _mean_one(np.exp(log_ratios.clip(-300, 300)).clip(*self.clip), weights)


def check_parameters(adaptation: DistributionAdaptation) -> str:
    """Refuse a wrong parameter, and return the method's own name."""
    clip, estimator = adaptation.clip, adaptation.estimator
    if not isinstance(clip, tuple | list) or len(clip) != 2:
        raise InputError(f"clip must be a lower and an upper limit, like [0.1, 10], not {clip!r}.")
    in_range(clip[0], "clip's lower limit", 0, 1)
    if clip[1] != np.inf:
        in_range(clip[1], "clip's upper limit", 1)
    in_range(adaptation.min_ess, "min_ess", 0, 1)
    if estimator is not None and not hasattr(estimator, "predict_proba"):
        raise InputError(f"estimator must be a classifier with predict_proba, not {estimator!r}.")
    return one_of(adaptation.method, METHODS, "method", {"kl_divergence": "kliep"})


def _same_columns(X_train: Any, X_target: Any) -> list[pd.DataFrame]:
    X_train, X_target = as_pandas(X_train), as_pandas(X_target)
    train, target = as_table(X_train, "X_train"), as_table(X_target, "X_target")
    if isinstance(X_train, pd.DataFrame) and isinstance(X_target, pd.DataFrame):
        require_columns(target, train, "X_target")
        return [train, target]
    if train.shape[1] != target.shape[1]:
        raise InputError(f"X_train has {train.shape[1]} columns, but X_target {target.shape[1]}.")
    return [train, target.set_axis(train.columns, axis=1)]


def _shows_drift(classifier: DomainClassifier) -> bool:
    """With a few hundred rows a side, chance alone often lifts the AUC over the threshold."""
    populations, variance = classifier.populations, 0.0
    for side in (populations.is_target, ~populations.is_target):
        shares = np.bincount(populations.draws[side], populations.weights[side]) / side.sum()
        variance += (shares**2).sum() / 12
    return classifier.auc > max(NO_DRIFT_AUC, 0.5 + _CHANCE_ERRORS * np.sqrt(variance))


def _mean_one(factors: Floats, weights: Floats) -> Floats:
    return factors / np.average(factors, weights=weights)


def _effective_share(factors: Floats, weights: Floats) -> float:
    """Kish's effective size over the actual, with a row of weight 2 counting as two rows."""
    return float((weights @ factors) ** 2 / (weights @ factors**2) / weights.sum())


def _tempering_power(factors: Floats, weights: Floats, min_ess: float) -> float:
    logs = np.log(factors)

    def surplus(power: float) -> float:
        # The margin keeps the root on the right side of min_ess.
        return _effective_share(np.exp(power * logs), weights) - min_ess - 1e-9

    if surplus(1) >= 0:
        return 1.0
    return float(brentq(surplus, 0, 1, xtol=1e-11)) if surplus(0) > 0 else 0.0
