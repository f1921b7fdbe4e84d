"""The scorecard as a scikit-learn estimator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from credit_assets.methods.binning.bins import UNSEEN, Bins, Codes, as_list
from credit_assets.methods.binning.columns import as_frame, by_column, check_names
from credit_assets.methods.binning.engine import fit_bins
from credit_assets.methods.binning.levels import as_categorical, holds_numbers
from credit_assets.methods.binning.rules import Rules
from credit_assets.methods.binning.sums import Outcomes
from credit_assets.methods.inputs import Floats, in_range, require_columns
from credit_assets.methods.scorecard import regression, selection
from credit_assets.methods.scorecard.boundaries import boundary_rows
from credit_assets.methods.scorecard.card import Card, Scale, Whole
from credit_assets.methods.scorecard.sql import scoring_sql
from credit_assets.methods.scorecard.storage import read_json, write_json
from credit_assets.methods.scorecard.training import Training


class Scorecard(ClassifierMixin, BaseEstimator):
    """Optimal bins, WoE and a weighted logistic regression, published as whole points.

    A score is the sum of one bin's points per feature, and stands for the good-to-bad log-odds
    `ln(odds) + (score − points)·ln 2 / pdo`. So `pd` is a function of the score alone.

    Parameters
    ----------
    max_bins, min_bin_size : the most intervals or groups per feature, and the least share of the
        weight in each. Missing and special values have bins of their own besides.
    monotonic : the trend of a number's bad rate: "auto" (the better direction), "increasing" or
        True, "decreasing", "peak", "valley" or False; or {feature: trend}.
    points, odds, pdo : `points` mean `odds` goods to one bad, and `pdo` more points double them.
    special_values : {feature: codes}, or one list of codes for all the numbers.
    categorical : features that hold categories coded as numbers.
    cuts, groups : {feature: cuts} and {feature: lists of levels}, kept exactly.
    keep : features that are never dropped.
    min_iv, max_correlation : the limits of selection.

    Attributes
    ----------
    table_ : a row per bin, with its points.
    summary_ : a row per kept feature, with its IV, coefficient and standard error.
    features_, dropped_, bins_ : the kept features, {feature: why it went}, {feature: its bins}.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [25] * 50 + [45] * 50})
    >>> y = [1] * 25 + [0] * 25 + [1] * 10 + [0] * 40
    >>> card = Scorecard(points=500, odds=1, pdo=20).fit(X, y)
    >>> card.score_frame(pd.DataFrame({"age": [30, 60]}))[["points", "pd", "reason_1"]]
       points   pd reason_1
    0     500  0.5      age
    1     540  0.2      NaN
    """

    def __init__(
        self,
        max_bins: int = 5,
        min_bin_size: float | None = 0.05,
        monotonic: bool | str | Mapping[Any, Any] = "auto",
        points: float = 600,
        odds: float = 50,
        pdo: float = 20,
        special_values: Any = None,
        categorical: Any = None,
        cuts: Mapping[Any, Any] | None = None,
        groups: Mapping[Any, Any] | None = None,
        keep: Any = None,
        min_iv: float = 0.02,
        max_correlation: float = 0.8,
    ) -> None:
        self.max_bins = max_bins
        self.min_bin_size = min_bin_size
        self.monotonic = monotonic
        self.points = points
        self.odds = odds
        self.pdo = pdo
        self.special_values = special_values
        self.categorical = categorical
        self.cuts = cuts
        self.groups = groups
        self.keep = keep
        self.min_iv = min_iv
        self.max_correlation = max_correlation

    # `points` names both a parameter and a method: reading it gives the method, while setting it,
    # `get_params` and `clone` reach the parameter.
    @property
    def points(self) -> Callable[[Any], Whole]:
        """`points(X)` is each row's total score. High is good."""
        return self._total_points

    @points.setter
    def points(self, value: float) -> None:
        self.__dict__["points"] = value

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | {"points": self.__dict__["points"]}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, observed: Any = None) -> Self:
        """`y` is 1 for bad. `observed` is false where a label was inferred: such rows shape the
        bins and coefficients, but not the IV that selects features, nor the standard errors.
        Each of the three may also be the name of a column of `X`."""
        scale = self._checked_scale()
        data = Training.of(X, y, sample_weight, observed)
        keep = check_names(self.keep, data.features, "keep")
        columns, unusable = data.usable_columns(keep)
        for name in columns:
            if not holds_numbers(data.features[name]):
                data.features[name] = as_categorical(data.features[name])
        bins = self._fit_bins(data, columns)
        codes = [bins[name].codes(data.features[name], name) for name in columns]
        features = [
            data.describe(str(name), bins[name], column)
            for name, column in zip(columns, codes, strict=True)
        ]
        design = regression.WoeDesign(codes, [f.woe for f in features], data.bad, data.weight)
        kept, coefficients, dropped = selection.select(
            design,
            [feature.name for feature in features],
            np.array([feature.observed_iv for feature in features]),
            set(map(str, keep)),
            self.min_iv,
            self.max_correlation,
        )
        errors = regression.standard_errors(design.features(kept).rows(data.observed), coefficients)
        card = Card.of(scale, [features[i] for i in kept], coefficients, errors)
        return self._adopt(card, list(map(str, data.features)), unusable | dropped)

    def refit_coefficients(
        self, X: Any, y: Any, sample_weight: Any = None, observed: Any = None
    ) -> Self:
        """Estimate the coefficients and points again, on reweighted or resampled rows.

        Bins, WoE and features stay. A coefficient that would take the wrong sign becomes 0.
        """
        design, observed = self._design(X, y, sample_weight, observed)
        keep = set(map(str, as_list(self.keep)))
        free = [i for i, name in enumerate(self.features_) if name in keep]
        kept, fitted = selection.fit_right_signs(design, range(len(self.features_)), free)
        coefficients = np.zeros(len(self.features_) + 1)
        coefficients[[0, *(i + 1 for i in kept)]] = fitted
        return self._reprice(coefficients, design.rows(observed))

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None, observed: Any = None) -> Self:
        """Shift and stretch the points, so that `pd` fits these rows' bad rate and spread."""
        design, observed = self._design(X, y, sample_weight, observed)
        coefficients = regression.calibration(design, self._card.coefficients)
        return self._reprice(coefficients, design.rows(observed))

    def predict_proba(self, X: Any) -> Floats:
        """Two columns: the probabilities of good and of bad."""
        risk = self._card.risk(self.points(X))
        return np.column_stack([1 - risk, risk])

    def predict(self, X: Any) -> NDArray[np.int64]:
        """1 where bad is likelier than good."""
        return self.predict_proba(X).argmax(axis=1)

    def reasons(self, X: Any) -> pd.DataFrame:
        """The four features furthest below their mean points; missing once none is below."""
        codes, index = self._codes(X)
        return pd.DataFrame(self._card.reasons(codes), index).astype("str")

    def score_frame(self, X: Any, feature_points: bool = False) -> pd.DataFrame:
        """`points`, `pd`, `reason_1` to `reason_4` and `unseen`; if asked, `<feature>_points`."""
        card, (codes, index) = self._card, self._codes(X)
        total = card.total(codes)
        unseen = np.minimum.reduce(codes) == UNSEEN
        columns = {"points": total, "pd": card.risk(total), **card.reasons(codes), "unseen": unseen}
        if feature_points:
            for feature, column in zip(card.features, codes, strict=True):
                columns[f"{feature.name}_points"] = np.take(feature.points, column)
        return pd.DataFrame(columns, index, copy=False)

    def bin_codes(self, X: Any) -> pd.DataFrame:
        """Each row's position among each feature's rows of `table_`; -1 for an unseen value."""
        codes, index = self._codes(X)
        return pd.DataFrame(dict(zip(self.features_, codes, strict=True)), index, copy=False)

    def woe(self, X: Any) -> pd.DataFrame:
        """Each kept feature's weight of evidence: what the regression sees."""
        codes, index = self._codes(X)
        pairs = zip(self._card.features, codes, strict=True)
        return pd.DataFrame({f.name: f.woe.take(column) for f, column in pairs}, index, copy=False)

    def boundary_cases(self) -> pd.DataFrame:
        """Test rows for another implementation: `case`, the features, and the expected results.

        A result whose name a feature has too gets the prefix `expected_`.
        """
        descriptions, rows = boundary_rows(self._card)
        scores = self.score_frame(rows, feature_points=True)
        results = pd.concat([pd.Series(descriptions, name="case"), scores], axis=1)
        results.columns = [f"expected_{name}" if name in rows else name for name in results]
        return pd.concat([results.iloc[:, :1], rows, results.iloc[:, 1:]], axis=1)

    def to_sql(self, table: str | Sequence[str] = "applications") -> str:
        """One SELECT that adds `score_frame`'s columns and each `<feature>_points` to a table.

        Dots in `table` separate its schema and name; give a tuple if the name itself has one.
        """
        return scoring_sql(self._card, table)

    def to_json(self) -> str:
        card, columns = self._card, self.feature_names_in_
        about = {"parameters": self.get_params(), "columns": columns, "dropped": self.dropped_}
        return write_json(card, about)

    @classmethod
    def from_json(cls, text: str | bytes, source: str = "The scorecard's JSON") -> Self:
        """`source` is what to call the text if it is damaged or from a newer release."""
        card, about = read_json(text, source)
        return cls(**about["parameters"])._adopt(card, about["columns"], about["dropped"])

    @property
    def table_(self) -> pd.DataFrame:
        return self._card.table()

    @property
    def summary_(self) -> pd.DataFrame:
        return self._card.summary()

    @property
    def bins_(self) -> dict[str, Bins]:
        return {feature.name: feature.bins for feature in self._card.features}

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

    def _checked_scale(self) -> Scale:
        points = self.get_params()["points"]
        in_range(points, "points", -1e6, 1e6)
        in_range(self.odds, "odds", 1e-9, 1e9)
        in_range(self.pdo, "pdo", 1, 10_000)
        in_range(self.min_iv, "min_iv", 0)
        in_range(self.max_correlation, "max_correlation", 0, 1, brackets="(]")
        in_range(self.max_bins, "max_bins", 2, whole=True)
        return Scale(float(points), float(self.odds), float(self.pdo))

    def _fit_bins(self, data: Training, columns: list[Any]) -> dict[Any, Bins]:
        frame, rules = data.features, Rules("optimal", self.max_bins, self.min_bin_size)
        categorical = check_names(self.categorical, frame, "categorical")
        trends, special, cuts, groups = (
            by_column(getattr(self, name), frame, name)
            for name in ("monotonic", "special_values", "cuts", "groups")
        )
        usual_trend = "auto" if isinstance(self.monotonic, Mapping) else False
        outcomes = Outcomes.of(data.bad, data.weight)
        return {
            name: fit_bins(
                frame[name],
                outcomes,
                replace(rules, monotonic=trends.get(name, usual_trend)),
                name=name,
                categorical=name in categorical,
                special_values=special.get(name),
                cuts=cuts.get(name),
                groups=groups.get(name),
                table=frame,
            )
            for name in columns
        }

    def _adopt(self, card: Card, columns: list[str], dropped: dict[str, str]) -> Self:
        self.card_ = card
        self.features_ = [feature.name for feature in card.features]
        self.dropped_ = {name: dropped[name] for name in columns if name in dropped}
        self.feature_names_in_ = np.array(columns, dtype=object)
        self.n_features_in_ = len(columns)
        self.classes_ = np.array([0, 1])
        return self

    def _design(
        self, X: Any, y: Any, sample_weight: Any, observed: Any
    ) -> tuple[regression.WoeDesign, slice | NDArray[np.bool_]]:
        (codes, _), data = self._codes(X), Training.of(X, y, sample_weight, observed)
        woe = [feature.woe for feature in self._card.features]
        return regression.WoeDesign(codes, woe, data.bad, data.weight), data.observed

    def _reprice(self, coefficients: Floats, observed: regression.WoeDesign) -> Self:
        errors = regression.standard_errors(observed, coefficients)
        self.card_ = Card.of(self._card.scale, self._card.features, coefficients, errors)
        return self

    def _codes(self, X: Any) -> tuple[list[Codes], pd.Index]:
        features = self._card.features
        frame = as_frame(X, self.feature_names_in_, "Scorecard")
        if frame.columns.inferred_type != "string":
            frame = frame.rename(columns=str)
        require_columns(frame, self.features_)
        return [feature.codes(frame[feature.name]) for feature in features], frame.index

    def _total_points(self, X: Any) -> Whole:
        return self._card.total(self._codes(X)[0])
