"""What `AutoBinner` and `AutoGrouper` share: the special columns, the output, the overrides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import chain, islice
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import Bins, Codes, as_column, as_list
from credit_assets.methods.binning.columns import (
    as_frame,
    check_names,
    exposure_years,
    finite_numbers,
    per_row,
)
from credit_assets.methods.binning.sums import Outcomes
from credit_assets.methods.dataset import DatasetSpec
from credit_assets.methods.inputs import Floats, as_pandas, as_weights, one_of, require_columns

_ENCODINGS = ("bins", "codes", "woe")


class BinTransformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, ABC):
    cols: Any
    exposure_col: Any
    target_col: Any
    claim_count_col: Any
    min_exposure: float | None
    min_claims: float | None
    spec: DatasetSpec | None
    encode: str

    @abstractmethod
    def _needs_target(self) -> bool:
        """Also checks the subclass's own parameters."""

    @abstractmethod
    def _usual_columns(self, features: pd.DataFrame, from_array: bool) -> list[Any]:
        """What `cols=None` means."""

    @abstractmethod
    def _fit_columns(
        self, features: pd.DataFrame, columns: list[Any], outcomes: Outcomes
    ) -> dict[Any, Any]:
        """Each column's bins. It may recode `features`, and store more once nothing can fail."""

    @abstractmethod
    def _dtype(self, bins: Any) -> pd.CategoricalDtype:
        """The vocabulary, in the order of `_codes`."""

    def _codes(self, bins: Any, column: pd.Series) -> Codes:
        return bins.codes(column, column.name)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the bins. `y` is a bad flag or a rate; it and the weights may be column names."""
        self._fit(as_pandas(X), y, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        X = as_pandas(X)
        return self._encode(X, self._fit(X, y, sample_weight))

    def transform(self, X: Any) -> Any:
        """Replace each binned column. A frame gives a frame, in the fitted order of columns."""
        check_is_fitted(self, "bins_")
        X = as_pandas(X)
        frame = self._as_fitted(X)
        require_columns(frame, self.bins_)
        return self._encode(X, {n: self._codes(bins, frame[n]) for n, bins in self.bins_.items()})

    def _as_fitted(self, X: Any) -> pd.DataFrame:
        return as_frame(X, getattr(self, "columns_in_", None), type(self).__name__)

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> dict[Any, Codes]:
        """Returns the codes of `X`, which the WoE needs anyway."""
        is_woe = one_of(self.encode, _ENCODINGS, "encode") == "woe"
        needs_target = self._needs_target() or is_woe
        frame, from_array = as_frame(X), not isinstance(X, pd.DataFrame | pd.Series)
        if frame.empty:
            raise InputError("X is empty: there is nothing to find bins in.")
        outcomes, special = self._outcomes(frame, y, sample_weight, needs_target)
        features = frame.drop(columns=special)
        named = [
            f"x{name}" if from_array and isinstance(name, Integral) else name
            for name in as_list(self.cols)
        ]
        columns = check_names(named, frame, "cols")
        if self.cols is None:
            columns = self._usual_columns(features, from_array)
        elif clash := [name for name in columns if name in special]:
            raise InputError(f"cols: '{clash[0]}' is the target or another special column.")

        self.bins_: dict[Any, Any] = self._fit_columns(features, columns, outcomes)
        codes = {name: self._codes(bins, features[name]) for name, bins in self.bins_.items()}
        self.woe_: dict[Any, Floats] = {
            name: outcomes.woe(codes[name], len(bins) + 1)  # one more, for a grouper's `Other`
            for name, bins in self.bins_.items()
            if is_woe
        }
        self.columns_in_, self.n_features_in_ = list(frame.columns), frame.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if not from_array and frame.columns.inferred_type == "string":
            self.feature_names_in_ = np.array(frame.columns, dtype=object)
        return codes

    def _encode(self, X: Any, codes_by_column: dict[Any, Codes]) -> Any:
        frame = self._as_fitted(X)
        from_array = not isinstance(X, pd.DataFrame | pd.Series)
        encode = one_of(self.encode, _ENCODINGS, "encode")
        result = frame[self._fitted_order(frame)]
        for name, codes in codes_by_column.items():
            if encode == "woe":
                if name not in self.woe_:
                    raise InputError(f"The bins of '{name}' have no WoE yet. Call `fit`.")
                encoded = self.woe_[name].take(codes)
            elif encode == "codes" or from_array:
                encoded = codes.astype(np.int64)
            else:
                dtype = self._dtype(self.bins_[name])
                encoded = pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
            result[name] = pd.Series(encoded, frame.index, copy=False)
        return result.to_numpy(copy=True) if from_array else result

    def _fitted_order(self, frame: pd.DataFrame) -> list[Any]:
        """`set_output` and later steps go by position. New columns fill absent ones' places."""
        fitted = dict.fromkeys(getattr(self, "columns_in_", ()))
        new = (name for name in frame if name not in fitted)
        places = [[name] if name in frame else list(islice(new, 1)) for name in fitted]
        return [*chain.from_iterable(places), *new]

    @property
    def category_dtypes_(self) -> dict[Any, pd.CategoricalDtype]:
        return {name: self._dtype(bins) for name, bins in self.bins_.items()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _override(self, bins: Mapping[Any, Bins]) -> Self:
        if hasattr(self, "columns_in_"):
            check_names(bins, self.columns_in_, "set_mapping")
        self.bins_ = getattr(self, "bins_", {}) | dict(bins)
        self.woe_ = {n: woe for n, woe in getattr(self, "woe_", {}).items() if n not in bins}
        return self

    def _outcomes(
        self, frame: pd.DataFrame, y: Any, sample_weight: Any, needs_target: bool
    ) -> tuple[Outcomes, list[Any]]:
        """The weights and events, and the columns that are no features."""
        roles = vars(self.spec) if self.spec else {}
        target_col, exposure_col, claims_col = (
            roles.get(role) if (own := getattr(self, f"{role}_col")) is None else own
            for role in ("target", "exposure", "claim_count")
        )
        sample_weight = roles.get("weight") if sample_weight is None else sample_weight
        by_name = [name for name in (y, sample_weight) if isinstance(name, str)]
        given = (target_col, exposure_col, claims_col, *roles.values(), *by_name)
        special = [name for name in given if name is not None]
        require_columns(frame, special)
        if isinstance(y, pd.Series) and y.name in frame and frame[y.name].array.equals(y.array):
            special.append(y.name)
        if self.min_exposure is not None and exposure_col is None:
            raise InputError("min_exposure needs exposure_col. For a share, use min_bin_size.")
        if self.min_claims is not None and claims_col is None:
            raise InputError("min_claims needs claim_count_col, the column that counts claims.")

        weight = as_weights(per_row(sample_weight, frame, "sample_weight"), len(frame))
        exposure = claims = target = None
        if exposure_col is not None:
            exposure = exposure_years(frame[exposure_col], exposure_col)
        if claims_col is not None:
            claims = finite_numbers(frame[claims_col], claims_col, least=0)
        if target_col is None and y is None:
            target_col = claims_col
        if target_col is not None:
            totals = finite_numbers(frame[target_col], target_col)
            target = totals if exposure is None else totals / exposure
        elif y is not None:
            rates = as_column(per_row(y, frame, "y"))
            # In a pipeline, a strategy that needs no target may be handed classes named in words.
            if needs_target or not pd.api.types.is_string_dtype(rates):
                target = finite_numbers(rates, "y")
        elif needs_target:
            raise InputError(
                f"With these settings, {type(self).__name__} requires y to be passed, but the "
                "target y is None. Give y or target_col."
            )
        return Outcomes.of(target, weight, exposure=exposure, claims=claims), special
