"""The scorecard as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from credit_assets.methods.binning.bins import as_list
from credit_assets.methods.binning.columns import by_column, check_names
from credit_assets.methods.binning.levels import as_categorical, holds_numbers
from credit_assets.methods.binning.rules import Rules
from credit_assets.methods.inputs import in_range, one_of
from credit_assets.methods.ridge import one_thread
from credit_assets.methods.scorecard import fitting, pricing
from credit_assets.methods.scorecard.candidates import Candidate, without_none
from credit_assets.methods.scorecard.card import Card, Scale
from credit_assets.methods.scorecard.review import ScorecardWarning, objections
from credit_assets.methods.scorecard.scorer import Scorer
from credit_assets.methods.scorecard.selection import Criteria
from credit_assets.methods.scorecard.training import Training

_DEFAULTS: dict[str, dict[str, Any]] = {
    "joint": {"max_bins": 8, "min_bin_size": 0.005, "min_iv": 0, "max_p_value": 1},
    "woe": {"max_bins": 5, "min_bin_size": 0.05, "min_iv": 0.02, "max_p_value": 0.1},
}


class Scorecard(ClassifierMixin, BaseEstimator, Scorer):
    """An additive logistic model on a few bins a feature, published as whole points.

    A score is the sum of one bin's points per feature, and stands for the good-to-bad log-odds
    `ln(odds) + (score − points)·ln 2 / pdo`. So `pd` is a function of the score alone.

    Parameters
    ----------
    fit : "joint" fits all the bins' points together. "woe" is the classic fit: each feature is
        binned alone, and its weight of evidence gets one coefficient.
    max_bins, min_bin_size : the most intervals or groups per feature, and the least share of the
        weight in each: 8 and 0.005, or under "woe" 5 and 0.05. Missing and special values have
        bins of their own besides.
    monotonic : the trend of a number's risk: "auto", "increasing" or True, "decreasing", "peak",
        "valley" or False; or {feature: trend}.
    points, odds, pdo : `points` mean `odds` goods to one bad, and `pdo` more points double them.
    special_values : {feature: codes}, or one list of codes for all the numbers.
    categorical : features that hold categories coded as numbers.
    cuts, groups : {feature: cuts} and {feature: lists of levels}, kept exactly.
    keep : features that are never dropped.
    missing : "worst", or a value whose bin the missing values share; or {feature: either}.
    min_iv, max_correlation, max_p_value : the limits of selection.

    Attributes
    ----------
    table_ : a row per bin, with its points.
    summary_ : a row per kept feature, with its IV, coefficient, significance and VIF.
    features_, dropped_, bins_ : the kept features, {feature: why it went}, {feature: its bins}.
    dropped_table_ : a row per bin of the dropped features.
    warnings_ : where a `keep`, `cuts` or `groups` was honoured against the rules.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"age": [25] * 50 + [45] * 50})
    >>> y = [1] * 25 + [0] * 25 + [1] * 10 + [0] * 40
    >>> card = Scorecard(points=500, odds=1, pdo=20, fit="woe").fit(X, y)
    >>> card.score_frame(pd.DataFrame({"age": [30, 60]}))[["points", "pd", "reason_1"]]
       points   pd reason_1
    0     500  0.5      age
    1     540  0.2      NaN
    """

    warns: ClassVar[bool] = True

    def __init__(
        self,
        max_bins: int | None = None,
        min_bin_size: float | None = None,
        monotonic: bool | str | Mapping[Any, Any] = "auto",
        points: float = 600,
        odds: float = 50,
        pdo: float = 20,
        special_values: Any = None,
        categorical: Any = None,
        cuts: Mapping[Any, Any] | None = None,
        groups: Mapping[Any, Any] | None = None,
        keep: Any = None,
        min_iv: float | None = None,
        max_correlation: float = 0.8,
        fit: str = "joint",
        missing: Any = None,
        max_p_value: float | None = None,
    ) -> None:
        self.max_bins = max_bins
        self.min_bin_size = min_bin_size
        self.monotonic = monotonic
        self._points = points
        self.odds = odds
        self.pdo = pdo
        self.special_values = special_values
        self.categorical = categorical
        self.cuts = cuts
        self.groups = groups
        self.keep = keep
        self.min_iv = min_iv
        self.max_correlation = max_correlation
        self._fit = fit
        self.missing = missing
        self.max_p_value = max_p_value

    # `points` and `fit` each name a parameter and a method: reading one gives the method, while
    # setting it, `get_params` and `clone` reach the parameter.
    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(f"_{name}" if name in ("points", "fit") else name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | {
            name: vars(self)[f"_{name}"] for name in ("points", "fit")
        }

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        observed: Any = None,
        application_id: Any = None,
    ) -> Self:
        """`y` is 1 for bad. `observed` is false where a label was inferred: such rows shape the
        bins and points, but are no evidence for a feature. Rows with one `application_id` count
        as one where a level needs ten applications. Each may also name a column of `X`."""
        scale, options = self._checked_scale(), self._options()
        data = Training.of(X, y, sample_weight, observed, application_id)
        keep = check_names(self.keep, data.features, "keep")
        columns, unusable = data.usable_columns(keep)
        candidates = self._candidates(data, columns, keep)
        criteria = Criteria(
            set(map(str, keep)), options["min_iv"], self.max_correlation, options["max_p_value"]
        )
        with one_thread():
            fit = fitting.fit_joint if self._is_joint else fitting.fit_woe
            fitted = fit(list(candidates.values()), data, criteria)
            card, shown = pricing.publish(scale, fitted, candidates, data)
        dropped = unusable | {binned.feature.name: why for binned, why in fitted.dropped}
        about = {
            "parameters": self.get_params(),
            "columns": list(map(str, data.features)),
            "dropped": {name: dropped[name] for name in map(str, data.features) if name in dropped},
            "dropped_bins": shown,
            "warnings": [
                objection
                for feature in card.features
                for objection in objections(feature, candidates[feature.name], self._is_joint)
            ],
        }
        self._adopt(card, about)
        for objection in self.warnings_ if self.warns else ():
            warnings.warn(objection, ScorecardWarning, stacklevel=2)
        return self

    def refit_coefficients(
        self, X: Any, y: Any, sample_weight: Any = None, observed: Any = None
    ) -> Self:
        """Fit the points again, on reweighted or resampled rows.

        Bins, WoE and features stay, and no feature is turned round.
        """
        data, features = self._training(X, y, sample_weight, observed), self._card.features
        keep = set(map(str, as_list(self.keep)))
        with one_thread():
            if self._is_joint:
                fitted = fitting.refit_joint(features, data, self._by_name("monotonic"), keep)
            else:
                fitted = fitting.refit_woe(features, data, keep)
            self.card_ = pricing.price(self._card.scale, fitted, data, self._missing_rules())
        return self

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None, observed: Any = None) -> Self:
        """Shift and stretch the points, so that `pd` fits these rows' bad rate and spread."""
        data = self._training(X, y, sample_weight, observed)
        with one_thread():
            self.card_ = pricing.price(self._card.scale, pricing.calibrated(self._card, data), data)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def _card(self) -> Card:
        if not hasattr(self, "card_"):
            raise NotFittedError("This Scorecard is not fitted yet. Call `fit` first.")
        return self.card_

    @property
    def _is_joint(self) -> bool:
        return one_of(self.get_params()["fit"], _DEFAULTS, "fit") == "joint"

    def _checked_scale(self) -> Scale:
        points = self.get_params()["points"]
        in_range(points, "points", -1e6, 1e6)
        in_range(self.odds, "odds", 1e-9, 1e9)
        in_range(self.pdo, "pdo", 1, 10_000)
        return Scale(float(points), float(self.odds), float(self.pdo))

    def _options(self) -> dict[str, Any]:
        """The parameters whose defaults depend on the fit."""
        defaults, given = _DEFAULTS["joint" if self._is_joint else "woe"], vars(self)
        options = {k: default if given[k] is None else given[k] for k, default in defaults.items()}
        in_range(options["min_iv"], "min_iv", 0)
        in_range(options["max_bins"], "max_bins", 2, whole=True)
        in_range(options["max_p_value"], "max_p_value", 0, 1, brackets="(]")
        in_range(self.max_correlation, "max_correlation", 0, 1, brackets="(]")
        return options

    def _candidates(
        self, data: Training, columns: list[Any], keep: list[Any]
    ) -> dict[str, Candidate]:
        frame, options = data.features, self._options()
        categorical = set(check_names(self.categorical, frame, "categorical"))
        trends = by_column(self.monotonic, frame, "monotonic")
        usual_trend = "auto" if isinstance(self.monotonic, Mapping) else False
        given = {
            name: by_column(getattr(self, name), frame, name)
            for name in ("special_values", "cuts", "groups", "missing")
        }
        candidates = {}
        for name in columns:
            column = frame[name] if holds_numbers(frame[name]) else as_categorical(frame[name])
            trend = trends.get(name, usual_trend)
            candidates[str(name)] = Candidate(
                str(name),
                column,
                Rules("optimal", options["max_bins"], options["min_bin_size"], trend),
                categorical=name in categorical,
                keep=name in keep,
                **{option: values.get(name) for option, values in given.items()},
            ).checked()
        return candidates

    def _by_name(self, parameter: str) -> dict[str, Any]:
        """What a parameter says of each kept feature, if anything."""
        option = getattr(self, parameter)
        if isinstance(option, Mapping):
            return {str(name): value for name, value in option.items()}
        return dict.fromkeys(self.features_, option)

    def _missing_rules(self) -> dict[str, Any]:
        missing, groups = self._by_name("missing"), self._by_name("groups")
        return {
            n: without_none(groups.get(n))[1] if missing.get(n) is None else missing[n]
            for n in self.features_
        }

    @classmethod
    def _with_parameters(cls, parameters: dict[str, Any]) -> Self:
        return cls(fit="woe").set_params(**parameters)  # format 1 had no other fit

    def _training(self, X: Any, y: Any, sample_weight: Any, observed: Any) -> Training:
        return Training.of(self._frame(X), y, sample_weight, observed)
