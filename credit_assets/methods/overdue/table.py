"""Rates by bin for several labels: the logic behind OverduePredictor and the pipeline's table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import Bins
from credit_assets.methods.binning.sums import Outcomes, first_best
from credit_assets.methods.inputs import Floats, one_of
from credit_assets.methods.overdue.coefficients import Coefficients, factors
from credit_assets.methods.overdue.layout import NO_BIN, Layout
from credit_assets.methods.overdue.rates import BinRates

TOTAL = "Total"
METRICS = ("count", "amount")


@dataclass(frozen=True)
class RateTable:
    """`rates` and `factors` go by metric, then by label. All labels share the `layout`."""

    layout: Layout
    rates: dict[str, dict[str, BinRates]]
    factors: dict[str, dict[str, Floats]]

    @classmethod
    def of(cls, layout: Layout, rates: dict[str, dict[str, BinRates]]) -> Self:
        return cls(layout, rates, {}).adjusted(None)

    @classmethod
    def fit(
        cls,
        values: pd.Series,
        labels: Mapping[str, Floats],
        weight: Floats | None,
        amount: Floats | None,
        *,
        name: str,
        binned_on: Floats,
        find_bins: Callable[[pd.Series, Outcomes], Bins],
        missing_separate: bool,
        keep_missing: bool = False,
        stand_ins: Mapping[str, Floats] | None = None,
    ) -> Self:
        """Bin on one label, and count all. A row without an amount counts in the count only.

        `stand_ins` are factors on the weights, by label.
        """

        def weighted(by: Floats | None, label: str) -> Floats | None:
            return stand_ins[label] * (1 if by is None else by) if stand_ins else by

        known = ~np.isnan(binned_on)
        counted = known.astype(np.float64) if weight is None else weight * known
        outcomes = Outcomes(counted, counted * (binned_on == 1))
        layout = _lay_out(
            find_bins(values, outcomes), values, outcomes, missing_separate, keep_missing
        )
        codes = layout.codes(values, name)
        weights = {"count": weight}
        if amount is not None:
            weights["amount"] = np.nan_to_num(amount) * (1 if weight is None else weight)
        bins = len(layout.names)
        rates = {
            metric: {
                label: BinRates.count(codes, bins, bad, weighted(by, label))
                for label, bad in labels.items()
            }
            for metric, by in weights.items()
        }
        return cls.of(layout, rates)

    @property
    def labels(self) -> list[str]:
        return list(self.rates["count"])

    def adjusted(self, coefficients: Coefficients) -> Self:
        names = self.layout.names
        by_metric = {
            metric: {label: factors(coefficients, names, bins) for label, bins in by_label.items()}
            for metric, by_label in self.rates.items()
        }
        return replace(self, factors=by_metric)

    def checked_metric(self, metric: str) -> str:
        metric = one_of(metric, METRICS, "metric")
        if metric not in self.rates:
            raise InputError("Rates by amount need a fit on rows, with amount= naming a column.")
        return metric

    def predicted(self, label: str, metric: str = "count", base: Floats | None = None) -> Floats:
        """By code: the base rate, or `base`, times its factor, and at most 1."""
        base = self.rates[metric][label].base_rate if base is None else base
        return np.minimum(1, base * self.factors[metric][label])

    def report(self, metric: str = "count") -> pd.DataFrame:
        """A row per label and bin, and each label's total."""
        metric = self.checked_metric(metric)
        parts = [self._report_columns(label, metric) for label in self.labels]
        report = pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
        if (report["rows"] % 1 == 0).all():
            report["rows"] = report["rows"].astype(np.int64)
        if metric == "amount":
            return report.rename(columns={"weight": "amount", "bads": "bad_amount"})
        return report

    def _report_columns(self, label: str, metric: str) -> dict[str, Any]:
        rates = self.rates[metric][label]
        predicted, factor = self.predicted(label, metric), self.factors[metric][label].copy()
        # The total's factor is the one that the bins' own amount to, over the table's mix of bins.
        mix = np.nan_to_num(rates.share[:-1])
        if not (factor == 1).all() and (mix.any() or np.ptp(factor)):
            predicted[-1] = np.average(predicted[:-1], weights=mix) if mix.any() else np.nan
            factor[-1] = predicted[-1] / rates.rate[-1] if rates.rate[-1] else np.nan
        return {
            "label": [label] * len(factor),
            "bin": [*self.layout.names, TOTAL],
            "rows": rates.rows,
            "weight": rates.weight,
            "share": rates.share,
            "bads": np.where(rates.weight == 0, 0, np.round(rates.weight * rates.rate, 8)),
            "base_rate": rates.rate,
            "lower": rates.lower,
            "upper": rates.upper,
            "coefficient": factor,
            "predicted_rate": predicted,
            "predicted_lower": np.minimum(1, rates.lower * factor),
            "predicted_upper": np.minimum(1, rates.upper * factor),
        }

    def to_dict(self) -> dict[str, Any]:
        def saved(metric: str, label: str) -> dict[str, Any]:
            arrays = vars(self.rates[metric][label]) | {"factor": self.factors[metric][label]}
            return {name: to_json_numbers(numbers) for name, numbers in arrays.items()}

        rates = {by: {label: saved(by, label) for label in self.labels} for by in self.rates}
        return {"bins": self.layout.to_dict(), "labels": self.labels, "rates": rates}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        rates: dict[str, dict[str, BinRates]] = {metric: {} for metric in saved["rates"]}
        by_metric: dict[str, dict[str, Floats]] = {metric: {} for metric in rates}
        for metric, label in product(rates, saved["labels"]):
            arrays = {
                n: np.array(of, np.float64) for n, of in saved["rates"][metric][label].items()
            }
            by_metric[metric][label] = arrays.pop("factor")
            rates[metric][label] = BinRates(**arrays)
        return cls(Layout.from_dict(saved["bins"]), rates, by_metric)


def _lay_out(
    bins: Bins, values: pd.Series, outcomes: Outcomes, missing_separate: bool, keep_missing: bool
) -> Layout:
    """Settle where missing values go.

    They get their own bin or, without `missing_separate`, join the one nearest in risk. If no
    value is missing there is no such bin, unless `keep_missing`.
    """
    layout = Layout.of(bins)
    if missing_separate:
        return layout if keep_missing or values.hasnans else layout.with_missing_in(NO_BIN)
    weight, events, _ = (sums[:-1] for sums in outcomes.per_bin(bins.codes(values), len(bins)))
    if not weight[-1] or not weight[:-1].any():
        return layout.with_missing_in(NO_BIN)
    used = np.flatnonzero(weight[:-1])
    distance = np.abs(events[used] / weight[used] - events[-1] / weight[-1])
    return layout.with_missing_in(int(used[first_best(-distance)]))


def to_json_numbers(numbers: Floats) -> list[float | None]:
    """Ten significant digits, so that the order in which rows were added up leaves no trace."""
    return [None if np.isnan(number) else float(f"{number:.10g}") for number in numbers]
