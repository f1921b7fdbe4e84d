"""What all reject-inference methods share: reading the tables, the pre-score and the weights."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from credit_assets.errors import InputError
from credit_assets.methods.inference import reading
from credit_assets.methods.inference.applicants import Applicants, hash_levels
from credit_assets.methods.inference.certainty import (
    MIN_RANDOM_APPROVALS,
    Interval,
    assumed_band,
    measured_interval,
    outside_range,
)
from credit_assets.methods.inference.prescore import DIRECTIONS, Scaling, read_score, safe_logit
from credit_assets.methods.inference.regression import one_thread
from credit_assets.methods.inputs import (
    Floats,
    as_bad_flags,
    in_range,
    one_of,
    require_columns,
)

WEIGHT, INFERRED = "weight", "inferred"


class TrainingRows(NamedTuple):
    """`source` is each row's position among the approved followed by the rejected."""

    source: NDArray[np.intp]
    bad: NDArray[np.int8]
    weight: Floats
    inferred: NDArray[np.bool_]


@dataclass(eq=False, repr=False)
class RejectInferrer(BaseEstimator):
    """Gives rejected applications a label and a weight, so that a model can train on everyone.

    A method is a subclass that says in `bad_share` how much of each reject is bad, after an
    optional `learn`. With that share p, weight W and `bad_rate_factor` e, a reject becomes a bad
    row of weight W·p·e and a good row of weight W·(1 − p). With `two_rows = False` the share is
    the label itself. A share of NaN leaves the reject out.

    >>> class Pessimist(RejectInferrer):
    ...     def bad_share(self, rejected):
    ...         return np.sqrt(rejected.p_bad)
    >>> approved = pd.DataFrame({"pd": [0.1, 0.3], "bad": [0, 1]})
    >>> Pessimist(score_col="pd").infer(approved, pd.DataFrame({"pd": [0.36]}))
         pd  bad  weight  inferred
    0  0.10    0     1.0     False
    1  0.30    1     1.0     False
    2  0.36    1     0.6      True
    3  0.36    0     0.4      True

    The parameters are listed in docs/reject-inference.md. `fit` learns `reject_bad_rate_`, its
    `bad_rate_interval_`, and `outside_range_`: per feature, the share of rejects that lie outside
    the approved's range.
    """

    target_col: str = "bad"
    score_col: str | None = None
    _: KW_ONLY
    features: Sequence[str] | None = None
    weight_col: str | None = None
    id_col: str | None = None
    old_score_col: str | None = None
    random_approval_col: str | None = None
    knock_out_col: str | None = None
    special_values: Mapping[str, Sequence[float]] | None = None
    categorical: Sequence[str] | None = None
    scorecard: Any = None
    score_direction: str | None = None
    points: float | None = None
    odds: float | None = None
    pdo: float | None = None
    missing_score: str | float = "raise"
    reject_rate: float | None = None
    bad_rate_factor: float = 1.0
    random_state: int | None = None

    uses_pre_score: ClassVar[bool] = True
    uses_features: ClassVar[bool] = False
    labels_rejects: ClassVar[bool] = True
    two_rows: ClassVar[bool] = True

    def learn(self, approved: Applicants, rejected: Applicants, unlabelled: Applicants) -> None:
        """Set the attributes that `bad_share` needs. `unlabelled` are approved with no outcome."""

    def bad_share(self, rejected: Applicants) -> Floats:
        raise NotImplementedError(f"{type(self).__name__} must define bad_share(rejected).")

    def approved_weight(self, approved: Applicants) -> Floats:
        return approved.weight

    def reject_weight(self, weight: Floats) -> Floats:
        return weight

    def check_parameters(self) -> None:
        if self.reject_rate is not None:
            in_range(self.reject_rate, "reject_rate", 0, 1, brackets="()")
        in_range(self.bad_rate_factor, "bad_rate_factor", 0, brackets="()")
        if self.random_state is not None:
            in_range(self.random_state, "random_state", 0, whole=True)
        if isinstance(self.features, str):
            raise InputError(f"features must be a list of columns, such as ['{self.features}'].")
        self._direction(), self._scaling(), self._missing_policy()

    def infer(self, approved: pd.DataFrame, rejected: pd.DataFrame) -> pd.DataFrame:
        """`fit`, then `apply`."""
        self.fit(approved, rejected)
        return self.apply(approved, rejected)

    def fit(
        self,
        approved: pd.DataFrame,
        rejected: pd.DataFrame,
        unlabelled: pd.DataFrame | None = None,
    ) -> Self:
        """`unlabelled` are approved applications with no outcome; approval models count them."""
        # Working on a copy leaves an earlier fit intact if this one fails.
        fitted = copy(self)
        loans, rejects = fitted.fit_tables(approved, rejected, unlabelled)
        summary = fitted.summarise(loans, rejects, fitted.bad_shares(rejects))
        fitted.reject_bad_rate_, fitted.bad_rate_interval_, fitted.outside_range_ = summary
        vars(self).update(vars(fitted))
        return self

    def apply(self, approved: pd.DataFrame, rejected: pd.DataFrame | None = None) -> pd.DataFrame:
        """The approved rows, then the rejected, with the label, `weight` and `inferred`.

        Given one table only, it takes that as the rejects.
        """
        check_is_fitted(self, "features_")
        if rejected is None:
            approved, rejected = approved.iloc[:0], approved
        loans, rejects = self.read(approved, "approved"), self.read(rejected, "rejected")
        rows = self.training_rows(loans, rejects, self.bad_shares(rejects))
        taken = rejected.take(rows.source[rows.inferred] - len(approved))
        parts = [approved, taken.drop(columns=self.target_col, errors="ignore")]
        table = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
        table[self.target_col] = rows.bad.astype(np.int64)
        table[WEIGHT], table[INFERRED] = rows.weight, rows.inferred
        return table

    def fit_tables(
        self, approved: pd.DataFrame, rejected: pd.DataFrame, unlabelled: pd.DataFrame | None
    ) -> tuple[Applicants, Applicants]:
        """`fit` without its summary. Returns the approved and the rejected as it read them."""
        self.check_parameters()
        self._choose_columns(approved, rejected)
        bad = as_bad_flags(approved[self.target_col], self.target_col)
        weight = reading.weights(approved, self.weight_col or WEIGHT)
        self.approved_bad_rate_ = float(np.average(bad, weights=weight))
        needs_a_model = self.uses_features or (self.uses_pre_score and self.score_col is None)
        if needs_a_model and self.approved_bad_rate_ in (0, 1):
            raise InputError(
                f"Every approved row has '{self.target_col}' = {self.approved_bad_rate_:g}, so "
                "nothing can be learnt about risk. Both good (0) and bad (1) loans are needed."
            )
        with one_thread():
            self._fit_pre_score(approved, rejected, bad, weight)
            loans, rejects = self.read(approved, "approved"), self.read(rejected, "rejected")
            others = self.read(
                approved.iloc[:0] if unlabelled is None else unlabelled, "unlabelled"
            )
            self.reject_scale_ = self._scale(loans, rejects.weight, 1.0)
            scaled = replace(rejects, weight=rejects.weight * self.reject_scale_)
            self.learn(loans, self._scored(scaled)[0], others)
        return loans, rejects

    def read(self, frame: pd.DataFrame, table: str) -> Applicants:
        """The "approved", "rejected" or "unlabelled" table as arrays."""
        needed = [*self.features_, self.score_col, self.id_col]
        needed = [name for name in needed if name is not None]
        needed += [self.target_col] if table == "approved" else []
        if not len(frame):
            frame = frame.reindex(columns=list(dict.fromkeys([*frame.columns, *needed])))
        require_columns(frame, needed, f"The {table} table")
        log_odds = self._pre_score(frame)
        features = {
            name: hash_levels(frame[name])
            if name in self.categories_
            else reading.numbers(frame, name)
            for name in self.features_
        }
        approved = np.full(len(frame), table != "rejected")
        return Applicants(
            features=features or {self.score_col or "": log_odds},
            weight=reading.weights(frame, self.weight_col or WEIGHT),
            bad=as_bad_flags(frame[self.target_col], self.target_col)
            if table == "approved"
            else np.full(len(frame), np.nan),
            log_odds=log_odds,
            old_score=reading.numbers(frame, self.old_score_col),
            approved=approved,
            random_approval=reading.flags(frame, self.random_approval_col) & approved,
            knock_out=reading.flags(frame, self.knock_out_col),
            frame=frame,
        )

    def bad_shares(self, rejected: Applicants) -> Floats:
        """`bad_share` under the `missing_score` policy: NaN for the rejects that are left out."""
        shares = np.full(len(rejected), np.nan)
        scored, kept = self._scored(rejected)
        if self.labels_rejects and len(scored):
            with one_thread():
                # The last bits of a matrix product depend on where a row stands.
                shares[kept] = np.round(self.bad_share(scored), 12)
        if ((shares < 0) | (shares > 1)).any():
            raise InputError(f"{type(self).__name__}.bad_share must lie in [0, 1].")
        return shares

    def training_rows(
        self, approved: Applicants, rejected: Applicants, shares: Floats
    ) -> TrainingRows:
        kept = np.flatnonzero(~np.isnan(shares))
        share, weight = shares[kept], rejected.weight[kept]
        weight = self.reject_weight(weight * self._scale(approved, weight, self.reject_scale_))
        label = share
        if self.two_rows:
            weight = np.column_stack([weight * share * self.bad_rate_factor, weight * (1 - share)])
            kept, label = kept.repeat(2), np.tile([1, 0], len(kept))
        source = np.append(np.arange(len(approved)), len(approved) + kept)
        return TrainingRows(
            source,
            np.append(approved.bad, label).astype(np.int8),
            np.append(self.approved_weight(approved), weight),
            source >= len(approved),
        )

    def summarise(
        self, approved: Applicants, rejected: Applicants, shares: Floats
    ) -> tuple[float | None, Interval | None, dict[str, float]]:
        """The rejects' inferred bad rate, its interval, and their shares outside the approved."""
        outside = {}
        if self.features_ and len(rejected):
            outside = outside_range(approved, rejected, self.codes_)
        kept = ~np.isnan(shares)
        weight = rejected.weight * kept
        if not weight.any():
            return None, None, outside
        shares = np.nan_to_num(shares)
        bads = weight @ shares * (self.bad_rate_factor if self.two_rows else 1)
        rate = float(bads / (bads + weight @ (1 - shares)))

        tested = approved.random_approval & (approved.weight > 0)
        if self._needs_scores():
            tested &= ~np.isnan(approved.log_odds)
        if tested.sum() < MIN_RANDOM_APPROVALS:
            return rate, assumed_band(rate), outside
        trial = approved.take(tested)
        if self.two_rows and kept.all():
            predicted = self.bad_shares(trial)
        else:
            # Hard labels predict no single row well: the random approvals' own rate serves better.
            shares, predicted = np.full(len(rejected), rate), np.full(len(trial), rate)
        return rate, measured_interval(rejected, shares, trial, predicted), outside

    def default_features(self, approved: pd.DataFrame, rejected: pd.DataFrame) -> list[str]:
        return reading.shared_features(
            approved, rejected, [*self._role_columns(), WEIGHT, INFERRED]
        )

    def new_scorecard(self) -> Any:
        from credit_assets.methods.scorecard import Scorecard

        if self.scorecard is not None:
            return clone(self.scorecard)
        scaling = self._scaling()
        card = Scorecard(special_values=self.codes_, categorical=self.categories_)
        return card.set_params(**scaling._asdict()) if scaling else card

    def _choose_columns(self, approved: pd.DataFrame, rejected: pd.DataFrame) -> None:
        for table, frame in {"approved": approved, "rejected": rejected}.items():
            if not isinstance(frame, pd.DataFrame):
                raise InputError(f"`{table}` must be a pandas DataFrame.")
            if frame.columns.has_duplicates:
                repeated = frame.columns[frame.columns.duplicated()][0]
                raise InputError(f"The {table} table has two columns named '{repeated}'.")
        if not len(approved):
            raise InputError("The approved table is empty, so there is nothing to learn from.")
        require_columns(approved, [self.target_col], "The approved table")
        if len(rejected):
            both = pd.DataFrame(columns=[*approved.columns, *rejected.columns])
            require_columns(both, self._role_columns())
        else:
            rejected = approved.iloc[:0]

        if self.features is not None:
            features = list(dict.fromkeys(self.features))
        elif self.score_col is None:
            features = self.default_features(approved, rejected)
        else:
            features = []
        for name in (self.target_col, WEIGHT, INFERRED):
            if name in features:
                raise InputError(f"'{name}' can't be a feature: the result uses that column.")
        require_columns(approved, features, "The approved table")
        require_columns(rejected, features, "The rejected table")
        if self.uses_features or (self.uses_pre_score and self.score_col is None):
            if not features and self.score_col is None:
                raise InputError("Name the columns to learn from in `features`, or a `score_col`.")
            reading.refuse_features_of_approved_only(
                (name, approved[name].isna().mean(), rejected[name].isna().mean())
                for name in features
            )
        self.features_ = features
        self.categories_ = [
            name
            for name in features
            if name in (self.categorical or ()) or not reading.holds_numbers(approved[name])
        ]
        special = self.special_values or {}
        self.codes_ = {
            name: np.ravel(special[name]).tolist() for name in features if name in special
        }

    def _fit_pre_score(
        self, approved: pd.DataFrame, rejected: pd.DataFrame, bad: Floats, weight: Floats
    ) -> None:
        self.score_reading_ = self.scorecard_ = None
        if self.score_col is not None:
            require_columns(approved, [self.score_col], "The approved table")
            unknown = np.full(len(rejected), np.nan)
            self.score_reading_ = read_score(
                self.score_col,
                np.concatenate([reading.numbers(f, self.score_col) for f in (approved, rejected)]),
                np.append(bad, unknown),
                np.append(weight, unknown),
                self._direction(),
                self._scaling(),
            )
            self.score_direction_ = self.score_reading_.direction
        elif self.uses_pre_score:
            card = self.new_scorecard()
            self.scorecard_ = card.fit(approved[self.features_], bad, sample_weight=weight)

    def _role_columns(self) -> list[str]:
        return [value for name, value in vars(self).items() if name.endswith("_col") and value]

    def _pre_score(self, frame: pd.DataFrame) -> Floats:
        if self.score_col is not None and self.score_reading_ is not None:
            scores = reading.numbers(frame, self.score_col)
            return self.score_reading_.log_odds(scores, self.score_col)
        if self.scorecard_ is not None and len(frame):
            p_bad = self.scorecard_.predict_proba(frame[self.features_])[:, 1]
            return np.round(safe_logit(p_bad), 10)
        return np.full(len(frame), np.nan)

    def _needs_scores(self) -> bool:
        return self.uses_pre_score or (self.uses_features and not self.features_)

    def _scored(self, rejected: Applicants) -> tuple[Applicants, NDArray[np.bool_]]:
        """The rejects under the `missing_score` policy, and which of them it keeps."""
        missing = np.isnan(rejected.log_odds) & self._needs_scores()
        policy = self._missing_policy()
        if not missing.any():
            return rejected, ~missing
        if policy == "raise":
            raise InputError(
                f"'{self.score_col}' is missing for {missing.sum():,} of the {len(missing):,} "
                "rejects. Set missing_score to 'drop', 'overall_rate' or a probability of bad."
            )
        if policy == "drop":
            return rejected.take(~missing), ~missing
        fill = self.approved_bad_rate_ if isinstance(policy, str) else policy
        log_odds = np.where(missing, np.round(safe_logit(fill), 10), rejected.log_odds)
        features = (
            rejected.features if self.features_ else dict.fromkeys(rejected.features, log_odds)
        )
        return replace(rejected, log_odds=log_odds, features=features), np.ones_like(missing)

    def _scale(self, approved: Applicants, reject_weights: Floats, otherwise: float) -> float:
        """The factor that brings the rejects to `reject_rate` beside these approved."""
        if self.reject_rate is None or not len(approved) or not reject_weights.any():
            return otherwise
        wanted = self.reject_rate / (1 - self.reject_rate) * approved.weight.sum()
        return float(wanted / reject_weights.sum())

    def _direction(self) -> str | None:
        if self.score_direction is None:
            return None
        return one_of(self.score_direction, DIRECTIONS, "score_direction")

    def _scaling(self) -> Scaling | None:
        if self.points is None and self.odds is None and self.pdo is None:
            return None
        if self.points is None or self.odds is None or self.pdo is None:
            raise InputError("Give all three of points, odds and pdo, or none of them.")
        in_range(self.points, "points")
        in_range(self.odds, "odds", 0, brackets="()")
        in_range(self.pdo, "pdo", 0, brackets="()")
        return Scaling(self.points, self.odds, self.pdo)

    def _missing_policy(self) -> str | float:
        if isinstance(self.missing_score, str):
            name = "missing_score (unless it is a probability)"
            return one_of(self.missing_score, ("raise", "drop", "overall_rate"), name)
        in_range(self.missing_score, "missing_score", 0, 1)
        return self.missing_score
