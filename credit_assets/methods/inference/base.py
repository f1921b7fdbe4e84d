"""What all reject-inference methods share: fitting, the weights and the resulting table."""

from copy import copy
from dataclasses import replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from credit_assets.errors import InputError
from credit_assets.methods.inference.applicants import Applicants, no_one
from credit_assets.methods.inference.certainty import (
    Interval,
    assumed_band,
    measured_interval,
    outside_range,
)
from credit_assets.methods.inference.options import INFERRED, WEIGHT, Options
from credit_assets.methods.inference.prescore import to_log_odds
from credit_assets.methods.inference.reading import Reader
from credit_assets.methods.inputs import Flags, Floats, as_pandas
from credit_assets.methods.metrics.cutoffs import MIN_RANDOM_APPROVALS
from credit_assets.methods.ridge import one_thread


class TrainingRows(NamedTuple):
    """`source` is each row's position among the approved followed by the rejected."""

    source: NDArray[np.intp]
    bad: NDArray[np.int8]
    weight: Floats
    inferred: Flags


class RejectInferrer(Options):
    """Gives rejected applications a label and a weight, so that a model can train on everyone.

    A method is a subclass that says in `bad_share` how much of each reject is bad, after an
    optional `learn`. With that share p, weight W and `bad_rate_factor` e, a reject becomes a bad
    row of weight W·p·e and a good row of weight W·(1 − p). With `two_rows = False` the share is
    the label itself. A share of NaN leaves the reject out.

    Parameters
    ----------
    target_col : the label, 1 for bad.
    score_col : the pre-score: a probability of bad or of good, or points. Without it, the methods
        that need one fit a copy of `scorecard`, or a default `Scorecard`, on the approved.
    features : by default none if there is a `score_col`, and else the columns of both tables that
        have no role and are neither dates nor ids. See also `special_values` and `categorical`.
    weight_col : existing weights; by default a column `weight`, if there is one.
    id_col : what random labels are drawn from; by default the row's content.
    old_score_col, random_approval_col, knock_out_col : what is known of the past decisions.
    score_direction : "high_good" or "high_bad"; by default read from the approved outcomes.
    points, odds, pdo : the scaling of points; by default fitted on the approved.
    missing_score : "raise", "drop", "overall_rate" or a probability of bad.
    reject_rate : the rejects' share r of all weight; by default their weights stay as they are.

    Attributes
    ----------
    reject_bad_rate_, bad_rate_interval_ : the rejects' bad rate, and its (lower, upper, basis).
    outside_range_ : per feature, the share of the rejects that lie outside the approved's range.

    Examples
    --------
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
    """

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

    def infer(self, approved: pd.DataFrame, rejected: pd.DataFrame) -> pd.DataFrame:
        """`fit`, then `apply`."""
        approved, rejected = as_pandas(approved), as_pandas(rejected)
        if (type(self).fit, type(self).apply) != (RejectInferrer.fit, RejectInferrer.apply):
            self.fit(approved, rejected)
            return self.apply(approved, rejected)
        # Fitting has already read the tables and labelled the rejects.
        return self._table(approved, rejected, self.training_rows(*self._fit(approved, rejected)))

    def fit(
        self,
        approved: pd.DataFrame,
        rejected: pd.DataFrame,
        unlabelled: pd.DataFrame | None = None,
    ) -> Self:
        """`unlabelled` are approved applications with no outcome; approval models count them."""
        self._fit(*map(as_pandas, (approved, rejected, unlabelled)))
        return self

    def apply(
        self, approved: pd.DataFrame | None = None, rejected: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """The approved rows, then the rejected, with the label, `weight` and `inferred`.

        Given one table only, it takes that as the rejects.
        """
        check_is_fitted(self, "reader_")
        approved, rejected = as_pandas(approved), as_pandas(rejected)
        if approved is None or rejected is None:
            rejected = approved if rejected is None else rejected
            if rejected is None:
                raise InputError("apply takes the approved and the rejected, or the rejected only.")
            approved = rejected.iloc[:0]
        loans = self.reader_.read(approved, "approved")
        rejects = self.reader_.read(rejected, "rejected")
        rows = self.training_rows(loans, rejects, self.bad_shares(rejects))
        return self._table(approved, rejected, rows)

    def fit_tables(
        self, approved: pd.DataFrame, rejected: pd.DataFrame, unlabelled: pd.DataFrame | None = None
    ) -> tuple[Applicants, Applicants]:
        """`fit` without its summary. Returns the approved and the rejected as it read them."""
        self.check_parameters()
        with one_thread():
            self.reader_ = reader = Reader(self._unfitted(), approved, rejected)
            self.features_, self.approved_bad_rate_ = reader.features, reader.approved_bad_rate
            self.score_direction_ = reader.score and reader.score.direction
            loans, rejects = reader.read(approved, "approved"), reader.read(rejected, "rejected")
            others = no_one(loans) if unlabelled is None else reader.read(unlabelled, "unlabelled")
            self.reject_scale_ = self._scale(loans, rejects.weight, 1.0)
            scaled = replace(rejects, weight=rejects.weight * self.reject_scale_)
            self.learn(loans, self._scored(scaled)[0], others)
        return loans, rejects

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
            outside = outside_range(approved, rejected, self.reader_.special_values)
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
            if kept.all() and 0 < rate < 1:
                return rate, assumed_band(rate), outside
            # Labels for some rejects only, or all alike, say little: allow for the pre-score too.
            risk = np.nan_to_num(rejected.p_bad, nan=self.approved_bad_rate_)
            return rate, assumed_band(rate, np.average(risk, weights=rejected.weight)), outside
        trial = approved.take(tested)
        if self.two_rows and kept.all():
            predicted = self.bad_shares(trial)
        else:
            # Hard labels predict no single row well: the random approvals' own rate serves better.
            shares, predicted = np.full(len(rejected), rate), np.full(len(trial), rate)
        return rate, measured_interval(rejected, shares, trial, predicted), outside

    def _fit(
        self, approved: pd.DataFrame, rejected: pd.DataFrame, unlabelled: pd.DataFrame | None = None
    ) -> tuple[Applicants, Applicants, Floats]:
        # Working on a copy leaves an earlier fit intact if this one fails.
        fitted = copy(self)
        loans, rejects = fitted.fit_tables(approved, rejected, unlabelled)
        shares = fitted.bad_shares(rejects)
        summary = fitted.summarise(loans, rejects, shares)
        fitted.reject_bad_rate_, fitted.bad_rate_interval_, fitted.outside_range_ = summary
        self.__dict__.update(fitted.__dict__)
        return loans, rejects, shares

    def _unfitted(self) -> Self:
        """The parameters as they are now. `clone` would fail on a subclass that takes **kwargs."""
        options = copy(self)
        options.__dict__ = {k: v for k, v in self.__dict__.items() if not k.endswith("_")}
        return options

    def _table(
        self, approved: pd.DataFrame, rejected: pd.DataFrame, rows: TrainingRows
    ) -> pd.DataFrame:
        positions = rows.source[len(approved) :] - len(approved)
        if self.two_rows or len(positions) < len(rejected):
            rejected = rejected.take(positions)
        parts = [part for part in (approved, rejected) if len(part)] or [approved]
        table = pd.concat(parts, ignore_index=True)
        table[self.target_col] = rows.bad.astype(np.int64)
        table[WEIGHT], table[INFERRED] = rows.weight, rows.inferred
        return table

    def _needs_scores(self) -> bool:
        return self.uses_pre_score or (self.uses_features and not self.features_)

    def _scored(self, rejected: Applicants) -> tuple[Applicants, Flags]:
        """The rejects under the `missing_score` policy, and which of them it keeps."""
        missing = np.isnan(rejected.log_odds) & self._needs_scores()
        policy = self.missing_policy()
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
        log_odds = np.where(missing, to_log_odds(fill), rejected.log_odds)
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
