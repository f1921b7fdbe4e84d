"""Finds, checks and converts the columns that an inferrer is told about, and its pre-score."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.base import clone

from credit_assets.errors import InputError
from credit_assets.methods.feature_space import special_codes
from credit_assets.methods.hashing import hash_levels
from credit_assets.methods.inference.applicants import Applicants
from credit_assets.methods.inference.options import INFERRED, WEIGHT, Options
from credit_assets.methods.inference.prescore import ScoreReading, read_score, to_log_odds
from credit_assets.methods.inputs import (
    Flags,
    Floats,
    as_bad_flags,
    as_floats,
    as_weights,
    require_columns,
)
from credit_assets.methods.scorecard import Scorecard

_NUMBER_TYPES = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_ID_NAME = re.compile(r"(.*[_ ])?id", re.IGNORECASE)


class Reader:
    """Settles the features and the pre-score on the tables given to `fit`, then reads any table."""

    def __init__(self, options: Options, approved: pd.DataFrame, rejected: pd.DataFrame) -> None:
        self.options = options
        _check_tables(options, approved, rejected)
        rejected = rejected if len(rejected) else approved.iloc[:0]
        self.features = _choose_features(options, approved, rejected)
        declared = [] if options.categorical is None else list(options.categorical)
        require_columns(approved, declared, "categorical: the approved table")
        self.categories = [
            name
            for name in self.features
            if name in declared or pd.api.types.infer_dtype(approved[name]) not in _NUMBER_TYPES
        ]
        number_features = [name for name in self.features if name not in self.categories]
        special = options.special_values
        if special is not None and not isinstance(special, Mapping):
            special = dict.fromkeys(number_features, special)
        codes = special_codes(special, approved)
        self.special_values = {name: codes[name].tolist() for name in number_features}

        bad = as_bad_flags(approved[options.target_col], options.target_col)
        weight = self._weights(approved)
        self.approved_bad_rate = float(np.average(bad, weights=weight))
        needs_scorecard = options.uses_pre_score and options.score_col is None
        if options.uses_features or needs_scorecard:
            self._check_there_is_a_model_to_fit(approved, rejected)

        self.scorecard: Scorecard | None = None
        self.score: ScoreReading | None = None
        if needs_scorecard:
            self.scorecard = self.new_scorecard().fit(approved[self.features], bad, weight)
        elif options.score_col is not None:
            unknown = np.full(len(rejected), np.nan)
            self.score = read_score(
                options.score_col,
                np.concatenate([numbers(f, options.score_col) for f in (approved, rejected)]),
                np.append(bad, unknown),
                np.append(weight, unknown),
                options.declared_direction(),
                options.declared_scaling(),
            )

    def read(
        self, frame: pd.DataFrame, table: Literal["approved", "rejected", "unlabelled"]
    ) -> Applicants:
        options = self.options
        target = options.target_col if table == "approved" else None
        needed = [*self.features, options.score_col, options.id_col, target]
        needed = [name for name in needed if name is not None]
        if not len(frame):
            frame = frame.reindex(columns=list(dict.fromkeys([*frame.columns, *needed])))
        require_columns(frame, needed, f"The {table} table")
        log_odds = self._pre_score(frame)
        features = {
            name: hash_levels(frame[name]) if name in self.categories else numbers(frame, name)
            for name in self.features
        }
        approved = np.full(len(frame), table != "rejected")
        return Applicants(
            features=features or {"pre-score": log_odds},
            weight=self._weights(frame),
            bad=numbers(frame, None) if target is None else as_bad_flags(frame[target], target),
            log_odds=log_odds,
            old_score=numbers(frame, options.old_score_col),
            approved=approved,
            random_approval=_flags(frame, options.random_approval_col) & approved,
            knock_out=_flags(frame, options.knock_out_col),
            frame=frame,
        )

    def new_scorecard(self) -> Scorecard:
        if self.options.scorecard is not None:
            return clone(self.options.scorecard)
        scaling = self.options.declared_scaling()
        card = Scorecard(special_values=self.special_values, categorical=self.categories)
        return card.set_params(**scaling._asdict()) if scaling else card

    def _pre_score(self, frame: pd.DataFrame) -> Floats:
        if self.score is not None:
            return self.score.log_odds(numbers(frame, self.score.name))
        if self.scorecard is not None and len(frame):
            return to_log_odds(self.scorecard.predict_proba(frame[self.features])[:, 1])
        return np.full(len(frame), np.nan)

    def _weights(self, frame: pd.DataFrame) -> Floats:
        """Ones for a table that has no weights at all."""
        name = self.options.weight_col or WEIGHT
        if name not in frame.columns or frame[name].isna().all():
            return np.ones(len(frame))
        return as_weights(frame[name], len(frame), name)

    def _check_there_is_a_model_to_fit(
        self, approved: pd.DataFrame, rejected: pd.DataFrame
    ) -> None:
        if not self.features and self.options.score_col is None:
            raise InputError("Name the columns to learn from in `features`, or a `score_col`.")
        if self.approved_bad_rate in (0, 1):
            raise InputError(
                f"Every approved row has '{self.options.target_col}' = {self.approved_bad_rate:g}, "
                "so nothing can be learnt about risk. Both good (0) and bad (1) loans are needed."
            )
        refuse_features_of_approved_only(
            (name, approved[name].isna().mean(), missing)
            for name, missing in rejected[self.features].isna().mean().items()
            if missing > 0
        )


def shared_features(options: Options, approved: pd.DataFrame, rejected: pd.DataFrame) -> list[str]:
    """The columns of both tables that have no other role, and are neither dates nor ids."""
    taken = [*options.role_columns(), WEIGHT, INFERRED]
    return [
        name
        for name, column in approved.items()
        if name in rejected.columns
        and name not in taken
        and not _ID_NAME.fullmatch(str(name))
        and not pd.api.types.infer_dtype(column).startswith("date")
    ]


def numbers(frame: pd.DataFrame, name: str | None) -> Floats:
    if name is None or name not in frame.columns:
        return np.full(len(frame), np.nan)
    return as_floats(frame[name], name)


def refuse_features_of_approved_only(missing_shares: Iterable[tuple[str, float, float]]) -> None:
    """Takes each feature with the share of the approved, and of the rejects, that lack it."""
    problems = [
        f"'{name}' is missing for {rejected:.0%} of the rejects but {approved:.0%} of the approved"
        for name, approved, rejected in missing_shares
        if is_for_approved_only(approved, rejected)
    ]
    if problems:
        raise InputError(
            f"{'; '.join(problems)}. A model would learn the decision from that, not the risk. "
            "Remove such a feature from `features`, fill it in for the rejects, or choose the "
            "reject inference method `none`."
        )


def is_for_approved_only(missing_for_approved: float, missing_for_rejects: float) -> bool:
    return missing_for_rejects > 0.9 and missing_for_approved < 0.5


def _check_tables(options: Options, approved: pd.DataFrame, rejected: pd.DataFrame) -> None:
    for table, frame in {"approved": approved, "rejected": rejected}.items():
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"`{table}` must be a pandas DataFrame, or a Polars or Arrow table.")
        if frame.columns.has_duplicates:
            repeated = frame.columns[frame.columns.duplicated()][0]
            raise InputError(f"The {table} table has two columns named '{repeated}'.")
        if options.weight_col not in (None, WEIGHT) and WEIGHT in frame.columns:
            raise InputError(
                f"The result's '{WEIGHT}' would overwrite that column of the {table} table, which "
                f"is not the weight_col '{options.weight_col}'. Rename or drop it."
            )
    if not len(approved):
        raise InputError("The approved table is empty, so there is nothing to learn from.")
    needed = [name for name in (options.target_col, options.score_col) if name is not None]
    require_columns(approved, needed, "The approved table")
    if len(rejected):
        elsewhere = [name for name in options.role_columns() if name not in rejected.columns]
        require_columns(approved, elsewhere)


def _choose_features(options: Options, approved: pd.DataFrame, rejected: pd.DataFrame) -> list[str]:
    if options.features is None:
        return shared_features(options, approved, rejected) if options.score_col is None else []
    features = list(dict.fromkeys(options.features))
    for name in (options.target_col, WEIGHT, INFERRED):
        if name in features:
            raise InputError(f"'{name}' can't be a feature: the result uses that column.")
    require_columns(approved, features, "The approved table")
    require_columns(rejected, features, "The rejected table")
    return features


def _flags(frame: pd.DataFrame, name: str | None) -> Flags:
    """A column of true and false, or 1 and 0. Empty cells and an absent column are false."""
    values = numbers(frame, name)
    if ((values != 0) & (values != 1) & ~np.isnan(values)).any():
        raise InputError(f"'{name}' must hold only true and false, or 1 and 0.")
    return values == 1
