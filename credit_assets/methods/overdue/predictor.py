"""The overdue predictor as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from credit_assets.errors import InputError, suggestion
from credit_assets.methods.binning.bins import Bins, as_column, as_list, number_text
from credit_assets.methods.binning.columns import per_row
from credit_assets.methods.binning.engine import fit_bins
from credit_assets.methods.binning.rules import STRATEGIES, Rules
from credit_assets.methods.binning.sums import Outcomes
from credit_assets.methods.inputs import (
    Floats,
    as_bad_flags,
    as_floats,
    as_pandas,
    as_weights,
    in_range,
    one_of,
    require_columns,
)
from credit_assets.methods.labels import OPERATORS, BadRule
from credit_assets.methods.overdue.coefficients import Coefficients
from credit_assets.methods.overdue.ready_table import TableReader
from credit_assets.methods.overdue.table import RateTable

DEFAULT_TARGET = "target"


@dataclass(eq=False, repr=False)
class OverduePredictor(TransformerMixin, BaseEstimator):
    """Bins one feature, and gives each row its bin's overdue rate.

    A bin's base rate is Σ w·bad / Σ w over its labelled rows, and its predicted rate is
    min(1, coefficient × base rate). A row that no bin covers, or whose bin has no observed loan,
    gets the overall rate, and `transform` flags it.

    Parameters
    ----------
    feature : the column to bin, of numbers or of categories.
    target : a column that is 1 for bad, 0 for good and empty where unknown. Or else:
    overdue, dpds : columns of days past due, and thresholds. Each pair is a label, named such as
        `MOB1_dpd7`. All labels share the bins that are found for the first.
    method, max_n_bins, min_bin_size, monotonic : how bins are found; see `AutoBinner`.
    missing_separate : if false, missing values join the bin that is nearest in risk.
    rules : cuts, or for a category lists of levels, to use instead.
    binner : a fitted `AutoBinner` or `AutoGrouper` whose bins to use instead.
    coefficients : one factor, a factor per bin (by name, or as a list), or "auto": the factor at
        which the share-weighted rates, capped at 1, equal the overall rate.
    overdue_operator : a loan is bad when `days <operator> threshold`.
    del_grey : leave out loans that were late but not bad.
    amount : a column of amounts, for rates by amount.
    special_values : codes such as -1 that get a bin each.
    bin_label_col, bad_rate_col : the headers of a ready bin table, if they are not the usual ones.

    Attributes
    ----------
    labels_, bins_ : the names of the labels and of the bins.
    bin_table_ : the same as `get_report()`.
    rates_ : the bins, rates and coefficients in the form that predictions use.

    >>> loans = pd.DataFrame({"score": [300, 350, 600, 700], "MOB1": [40, 0, 0, 9]})
    >>> predictor = OverduePredictor("score", overdue="MOB1", dpds=[7, 30], rules=[500]).fit(loans)
    >>> predictor.predict(pd.DataFrame({"score": [420, 500]}))
       MOB1_dpd7  MOB1_dpd30
    0        0.5         0.5
    1        0.5         0.0
    """

    feature: str
    target: str | None = None
    overdue: str | Sequence[str] | None = None
    dpds: float | Sequence[float] | None = None
    method: str = "mdlp"
    max_n_bins: int = 5
    min_bin_size: float | None = 0.05
    missing_separate: bool = True
    rules: Any = None
    binner: Any = None
    coefficients: Coefficients = None
    overdue_operator: str = ">"
    del_grey: bool = False
    amount: str | None = None
    _: KW_ONLY
    monotonic: bool | str = False
    special_values: Sequence[float] | None = None
    bin_label_col: str | None = None
    bad_rate_col: str | None = None

    def __sklearn_clone__(self) -> Self:
        """A clone keeps the fitted `binner`, which scikit-learn would reset."""
        clone = super().__sklearn_clone__()
        clone.binner = self.binner
        return clone

    def fit(
        self, X: pd.DataFrame, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the rates from loans with outcomes, or read them from a ready bin table."""
        one_of(self.overdue_operator, OPERATORS, "overdue_operator")
        in_range(self.max_n_bins, "max_n_bins", 1, whole=True)
        method = one_of(self.method, STRATEGIES, "method", {"cart": "tree", "chimerge": "chi"})
        limits = Rules(method, self.max_n_bins, self.min_bin_size, self.monotonic)
        frame = self._as_frame(X)
        reader = TableReader(self.bin_label_col, self.bad_rate_col)
        outcome_columns = as_list(self.overdue) or [self.target or DEFAULT_TARGET]
        needed = {self.feature, *(outcome_columns if y is None else [])}
        if not needed <= set(frame.columns) and reader.recognises(frame):
            label = str(self.target or DEFAULT_TARGET)
            table = reader.read(frame, self.feature, label, as_list(self.special_values))
        else:
            table = self._count(frame, y, sample_weight, limits)
        if all(np.isnan(rates.rate[-1]) for rates in table.rates["count"].values()):
            raise InputError("No row has a label or a rate, so there is nothing to learn from.")
        self.rates_, self.feature_ = table.adjusted(self.coefficients), self.feature
        self.labels_, self.bins_ = table.labels, list(table.layout.names)
        return self

    def set_coefficients(self, coefficients: Coefficients) -> Self:
        """Change the coefficients without refitting. None removes them."""
        if hasattr(self, "labels_"):
            self.rates_ = self.rates_.adjusted(coefficients)
        self.coefficients = coefficients
        return self

    def predict(self, X: pd.DataFrame, metric: str = "count") -> pd.Series | pd.DataFrame:
        """The predicted rates: a series for one label, and a frame for several."""
        frame, codes = self._locate(X)
        metric = self.rates_.checked_metric(metric)
        rates = {label: self.rates_.predicted(label, metric).take(codes) for label in self.labels_}
        predicted = pd.DataFrame(rates, index=frame.index, copy=False)
        return predicted if len(rates) > 1 else predicted[self.labels_[0]]

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """`X` with `<feature>_bin`, `_base_rate`, `_predicted_rate` and `_uncovered`.

        With several labels the last three come for each, as in `score_MOB1_dpd7_base_rate`.
        """
        frame, codes = self._locate(X)
        names = self.rates_.layout.names_by_code
        added = {f"{self.feature_}_bin": pd.Categorical.from_codes(codes % len(names), names)}
        for label, rates in self.rates_.rates["count"].items():
            prefix = f"{self.feature_}_{label}" if len(self.labels_) > 1 else self.feature_
            added[f"{prefix}_base_rate"] = rates.base_rate.take(codes)
            added[f"{prefix}_predicted_rate"] = self.rates_.predicted(label).take(codes)
            added[f"{prefix}_uncovered"] = rates.uncovered.take(codes)
        kept = frame.loc[:, [name not in added for name in frame.columns]]
        return pd.concat([kept, pd.DataFrame(added, index=frame.index, copy=False)], axis=1)

    def get_report(self, metric: str = "count") -> pd.DataFrame:
        """A row per label and bin, and a total for each label, by "count" or by "amount".

        `lower` and `upper` are the base rate's 95% interval. The report loads as a bin table.
        """
        check_is_fitted(self)
        return self.rates_.report(metric)

    @property
    def bin_table_(self) -> pd.DataFrame:
        return self.get_report()

    def _as_frame(self, X: Any) -> pd.DataFrame:
        X = as_pandas(X)
        if isinstance(X, pd.DataFrame):
            return X
        if np.ndim(X) != 1:
            raise InputError(f"X must be a data frame with the column '{self.feature}'.")
        return as_column(X).to_frame(self.feature)

    def _locate(self, X: Any) -> tuple[pd.DataFrame, NDArray[np.intp]]:
        check_is_fitted(self)
        frame = self._as_frame(X)
        require_columns(frame, [self.feature_])
        return frame, self.rates_.layout.codes(frame[self.feature_], self.feature_)

    def _count(
        self, frame: pd.DataFrame, y: ArrayLike | None, sample_weight: Any, limits: Rules
    ) -> RateTable:
        if self.feature not in frame.columns:
            raise InputError(
                f"The data has no column '{self.feature}'. {suggestion(self.feature, frame)} "
                "If it is a bin table, name its columns with bin_label_col= and bad_rate_col=."
            )
        require_columns(frame, [self.feature])
        values, labels = frame[self.feature], self._labels(frame, y)
        weight = None if sample_weight is None else as_weights(sample_weight, len(frame))
        # An early label may have no bads yet, and so can't show where the risk changes.
        telling = (bad for bad in labels.values() if (bad == 1).any() and (bad == 0).any())
        return RateTable.fit(
            values,
            labels,
            weight,
            self._amounts(frame),
            name=self.feature,
            binned_on=next(telling, next(iter(labels.values()))),
            find_bins=lambda values, outcomes: self._bins(values, outcomes, limits),
            missing_separate=self.missing_separate,
        )

    def _labels(self, frame: pd.DataFrame, y: ArrayLike | None) -> dict[str, Floats]:
        columns, thresholds = as_list(self.overdue), as_list(self.dpds)
        if bool(columns) != bool(thresholds) or (columns and self.target is not None):
            raise InputError("Give either target=, or overdue= together with dpds=.")
        if not columns:
            name = self.target or DEFAULT_TARGET
            if y is None:
                require_columns(frame, [name])
            flags = frame[name] if y is None else per_row(y, frame, "y")
            return {str(name): as_bad_flags(flags, name, unlabelled=True)}
        require_columns(frame, columns)
        for threshold in thresholds:
            in_range(threshold, "Each of dpds", 0)
        rules = [BadRule(dpd, self.overdue_operator, self.del_grey) for dpd in thresholds]
        days = {column: as_floats(frame[column], column) for column in columns}
        return {
            f"{column}_dpd{number_text(rule.dpd)}": rule.label(days[column])
            for column in columns
            for rule in rules
        }

    def _bins(self, values: pd.Series, outcomes: Outcomes, limits: Rules) -> Bins:
        if self.binner is not None:
            if self.rules is not None:
                raise InputError("Give either rules= or binner=, not both.")
            fitted = getattr(self.binner, "bins_", {})
            if self.feature not in fitted:
                raise InputError(
                    f"binner must be an AutoBinner or AutoGrouper fitted on '{self.feature}'."
                )
            return fitted[self.feature]
        given = self.rules
        if isinstance(given, dict) and self.feature in given:
            given = given[self.feature]
        are_groups = isinstance(given, dict) or any(
            isinstance(rule, str) or pd.api.types.is_list_like(rule) for rule in as_list(given)
        )
        return fit_bins(
            values,
            outcomes,
            limits,
            name=self.feature,
            special_values=self.special_values,
            cuts=None if are_groups else given,
            groups=given if are_groups else None,
        )

    def _amounts(self, frame: pd.DataFrame) -> Floats | None:
        if self.amount is None:
            return None
        require_columns(frame, [self.amount])
        amounts = as_floats(frame[self.amount], self.amount)
        if ((amounts < 0) | np.isinf(amounts)).any():
            raise InputError(f"The amounts in '{self.amount}' must be finite and not negative.")
        return amounts
