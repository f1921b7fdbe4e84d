"""The model's overdue table: every label's rate by bin, for booked loans and for rejects."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from credit_assets.errors import InputError, in_setting, suggestion
from credit_assets.methods.binning.bins import Bins, NumberBins, as_column
from credit_assets.methods.binning.engine import fit_bins
from credit_assets.methods.binning.rules import STRATEGIES, Rules
from credit_assets.methods.binning.sums import Outcomes
from credit_assets.methods.inputs import Floats, Positions, as_floats, one_of
from credit_assets.methods.overdue.coefficients import check_coefficients
from credit_assets.methods.overdue.rates import BinRates
from credit_assets.methods.overdue.table import METRICS, RateTable, to_json_numbers
from credit_assets.methods.scorecard.candidates import without_none
from credit_assets.models.groups import as_spelled_in
from credit_assets.project.columns import stand_in
from credit_assets.project.settings import Feature, Settings

# On a weak score or a small book, mdlp finds no cut, and would give everyone one rate.
DEFAULT_METHOD = "tree"
# Points can take more bins than a feature, since their rates are held to one direction.
MAX_POINTS_BINS, MAX_FEATURE_BINS = 10, 5
_POINTS = Feature(type="number", monotonic="decreasing")


@dataclass(frozen=True)
class OverdueTable:
    """`odds_ratios` holds, by bin, how much worse rejects are than the approved."""

    feature: str
    by_bin: RateTable
    odds_ratios: Floats

    @classmethod
    def fit(
        cls,
        values: ArrayLike,
        labels: pd.DataFrame,
        weight: ArrayLike | None,
        amount: ArrayLike | None,
        inferred: tuple[ArrayLike, ArrayLike, ArrayLike] | None,
        settings: Settings,
    ) -> Self:
        """Fit on the `ins` loans. `inferred` holds the values, labels and weights of rejects."""
        feature, target = settings.overdue_feature, settings.labels.target_label.name
        bad = {name: as_floats(labels[name], name) for name in settings.labels.names}
        reject_values, reject_bad, reject_weight = inferred or ([], [], [])
        table = RateTable.fit(
            as_column(values),
            bad,
            None if weight is None else as_floats(weight, "weight"),
            None if amount is None else np.maximum(as_floats(amount, "amount"), 0),
            name=feature,
            binned_on=bad[target],
            find_bins=lambda values, outcomes: _fit_bins(values, outcomes, settings),
            missing_separate=settings.overdue.missing_separate,
            keep_missing=as_column(reject_values).hasnans,
            stand_ins={
                name: as_floats(labels[column], column)
                for name in bad
                if (column := stand_in(name)) in labels
            },
        )
        with in_setting("overdue.coefficients"):
            table = table.adjusted(settings.overdue.coefficients)
        rejects = BinRates.count(
            table.layout.codes(reject_values, feature),
            len(table.layout.names),
            as_floats(reject_bad, "bad"),
            as_floats(reject_weight, "weight"),
        )
        fitted = cls(feature, table, _odds_ratios(table.rates["count"][target], rejects))
        # Predict with the rounded numbers that are saved.
        return cls.from_dict(fitted.to_dict())

    @property
    def labels(self) -> list[str]:
        return self.by_bin.labels

    @property
    def features(self) -> list[str]:
        """What it reads of an application, besides its points."""
        return [] if self.feature == "points" else [self.feature]

    def to_dict(self) -> dict[str, Any]:
        ratios = to_json_numbers(self.odds_ratios)
        return {"feature": self.feature, **self.by_bin.to_dict(), "odds_ratios": ratios}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        return cls(saved["feature"], RateTable.from_dict(saved), np.array(saved["odds_ratios"]))

    def table(self) -> pd.DataFrame:
        """A row per label and bin. `lower` and `upper` are the base rate's 95% interval."""
        report = self.by_bin.report().drop(columns=["predicted_lower", "predicted_upper"])
        report["assumed_rate"] = np.concatenate([self._assumed(label) for label in self.labels])
        if "amount" in self.by_bin.rates:
            report["amount_rate"] = self.by_bin.report("amount")["base_rate"]
        is_total = report.index % len(self.odds_ratios) == len(self.odds_ratios) - 1
        return report[~is_total].reset_index(drop=True)

    def rates(self, values: ArrayLike, label: str, basis: str = "count") -> Floats:
        """Each booked loan's predicted rate. A model that saw no amounts gives those by count."""
        if label not in self.labels:
            raise InputError(f"The model has no label '{label}'. {suggestion(label, self.labels)}")
        by_label = self.by_bin.rates.get(one_of(basis, METRICS, "basis"))
        metric = basis if by_label and by_label[label].weight[-1] else "count"
        codes = self.by_bin.layout.codes(values, self.feature)
        return self.by_bin.predicted(label, metric).take(codes)

    def predict(self, values: ArrayLike, rejected: ArrayLike) -> pa.Table:
        """All rows for the first label, then all for the next. A label never observed is null."""
        names = self.by_bin.layout.names_by_code
        codes = self.by_bin.layout.codes(values, self.feature) % len(names)
        is_reject = np.asarray(rejected, dtype=bool)
        base, booked_then_rejected, uncovered = self._by_label_and_code
        repeats = len(self.labels)

        def spread(by_label: np.ndarray, places: Positions = codes) -> pa.Array:
            nulls = np.isnan(by_label).any()
            return pa.array(by_label.take(places, axis=1).ravel(), from_pandas=nulls)

        label_codes = np.arange(repeats, dtype=np.int16).repeat(len(codes))
        bin_codes = np.tile(codes.astype(np.int16), repeats)
        return pa.table(
            {
                "label": pa.DictionaryArray.from_arrays(label_codes, self.labels),
                "bin": pa.DictionaryArray.from_arrays(bin_codes, names),
                "base_rate": spread(base),
                "predicted_rate": spread(booked_then_rejected, codes + len(names) * is_reject),
                "assumed": np.tile(is_reject, repeats),
                "uncovered": spread(uncovered),
            }
        )

    @cached_property
    def _by_label_and_code(self) -> tuple[np.ndarray, ...]:
        by_label = [
            (bins.base_rate, [*self.by_bin.predicted(label), *self._assumed(label)], bins.uncovered)
            for label, bins in self.by_bin.rates["count"].items()
        ]
        return tuple(map(np.array, zip(*by_label, strict=True)))

    def _assumed(self, label: str) -> Floats:
        """By code, a reject's rate: the one whose odds are the bin's times its ratio."""
        rates = self.by_bin.rates["count"][label]
        if (self.odds_ratios == 1).all() or rates.rate[-1] in (0, 1):
            return self.by_bin.predicted(label)
        odds = _finite_odds(rates) * self.odds_ratios
        return self.by_bin.predicted(label, base=odds / (1 + odds))


def _odds_ratios(observed: BinRates, inferred: BinRates) -> Floats:
    """By code: the odds of bad among inferred rows over those among observed loans.

    A bin without inferred rows takes the mean log ratio of the others, by their inferred weight.
    With no inferred rows at all, every ratio is 1.
    """
    ratios = _finite_odds(inferred) / _finite_odds(observed)
    own = ~inferred.uncovered & ~np.isnan(ratios)
    if not own.any():
        return np.ones(len(ratios))
    pooled = np.exp(np.average(np.log(ratios[own]), weights=inferred.weight[own]))
    return np.where(own, ratios, pooled)


def _finite_odds(rates: BinRates) -> Floats:
    """A bin of one class counts half a loan of the other, since no ratio moves odds of 0."""
    rate = rates.base_rate
    half_a_loan = 0.5 / (rates.or_overall(rates.rows) + 1)
    rate = np.select([rate == 0, rate == 1], [half_a_loan, 1 - half_a_loan], rate)
    return rate / (1 - rate)


def check_settings(settings: Settings) -> None:
    options = settings.overdue
    with in_setting("overdue.method"):
        one_of(options.method or DEFAULT_METHOD, STRATEGIES, "it")
    with in_setting("overdue.max_n_bins"):
        _rules(settings)
    with in_setting("overdue.coefficients"):
        check_coefficients(options.coefficients)
    with in_setting("overdue.rules"):
        NumberBins.of(options.rules, name=settings.overdue_feature)
        if options.rules is not None and _declared(settings).type == "category":
            raise InputError(
                f"'{settings.overdue_feature}' is a category, so it has no cuts. List its "
                "`groups` under `features` instead."
            )


def _declared(settings: Settings) -> Feature:
    return settings.features.get(settings.overdue_feature, _POINTS)


def _rules(settings: Settings) -> Rules:
    options, declared = settings.overdue, _declared(settings)
    return Rules(
        options.method or DEFAULT_METHOD,
        options.max_n_bins or (MAX_POINTS_BINS if declared is _POINTS else MAX_FEATURE_BINS),
        options.min_bin_size,
        declared.monotonic,
    )


def _fit_bins(values: pd.Series, outcomes: Outcomes, settings: Settings) -> Bins:
    declared, cuts = _declared(settings), settings.overdue.rules
    groups = declared.groups and without_none(as_spelled_in(values, declared.groups))[0]
    return fit_bins(
        values,
        outcomes,
        _rules(settings),
        name=settings.overdue_feature,
        categorical=declared.type == "category",
        special_values=declared.special,
        cuts=declared.cuts if cuts is None else cuts,
        groups=groups,
        applications=outcomes.weighs.astype(float),
    )
