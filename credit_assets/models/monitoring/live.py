"""The table `live_metrics`: ranking and level on the latest vintages, beside those at training.

Everything is read from tallies: arrays whose first two axes are (weight, squared weight) and
(good, bad), followed by the segment's values, the windows and the scores.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import Flags
from credit_assets.methods.metrics.tally import distinct
from credit_assets.methods.months import first_days
from credit_assets.models.monitoring.loans import (
    SO_FAR,
    Codes,
    Signal,
    WatchedLoans,
    stacked,
    sums,
    whole_book,
)

# Each window is the latest so many vintages. Those past 12 are for arrears that build for longer.
WINDOWS = (3, 6, 9, 12, 18, 24, 36)
# With fewer bads at training, a segment is held to the book's level then, and not to its own.
_FEWEST_FOR_OWN_LEVEL = 25
_FEWEST_FOR_AUC = 15
_UNKNOWN_LEVEL_ERROR = 0.1
_TYPES = {
    **dict.fromkeys(("segment", "value", "label"), "str"),
    **dict.fromkeys(("first_vintage", "last_vintage"), "datetime64[s]"),
    **dict.fromkeys(("vintages", "loans", "bads"), "int64"),
    **dict.fromkeys(("auc", "auc_lower", "auc_upper", "training_auc"), "float64"),
    **dict.fromkeys(("predicted_rate", "observed_rate", "mean_pd", "pd_implied_rate"), "float64"),
    **{
        f"{test}{se}": "float64"
        for test in ("auc_change", "excess", "pd_shift")
        for se in ("", "_se")
    },
}


class _Gap(NamedTuple):
    """Observed less predicted log-odds, by segment value and window."""

    size: Floats
    error: Floats


def live_metrics(loans: WatchedLoans, target: str) -> pd.DataFrame:
    """A row for each window, label and segment value. The book's rows have no segment."""
    book = whole_book(len(loans.vintage))
    values, score = distinct(-loans.points.astype(float))
    parts = []
    for label, signal in loans.signals.items():
        windows = _Windows(loans, signal, score, len(values), label)
        if not windows.sizes:
            continue
        book_gaps = None
        for segment, groups in ((None, book), *loans.segments.items()):
            columns, gaps = windows.measure(groups, book_gaps, label == target)
            book_gaps = book_gaps or gaps
            value = np.array(groups.categories, object)[:, None] if segment else None
            columns |= {"segment": segment, "value": value, "label": label}
            parts.append(columns)
    return stacked(parts, _TYPES, "loans")


class _Loans(NamedTuple):
    """Some of the loans under one signal. `weights` holds the weights, and then their squares."""

    rows: Codes
    weights: Floats
    onset: Codes
    bin: Codes
    probability: Floats


class _Windows:
    """One signal's live loans, in nested windows that all end at the latest vintage."""

    def __init__(
        self, loans: WatchedLoans, signal: Signal, score: Codes, scores: int, label: str
    ) -> None:
        self.signal, self.score, self.scores = signal, score, scores
        known = ~np.isnan(signal.onset) & (signal.weight > 0)
        self.stages = int(signal.stage.max(initial=0, where=known)) + 1
        latest = np.flatnonzero(np.bincount(loans.vintage[known & loans.live]))[::-1]
        longest = min(max(12, self.stages - 1) if label.endswith(SO_FAR) else 12, len(latest))
        self.sizes = sorted({min(size, longest) for size in WINDOWS} - {0})
        if not self.sizes:
            return

        def among(chosen: Flags) -> _Loans:
            rows = np.flatnonzero(known & chosen)
            weight, onset = signal.weight[rows], np.minimum(signal.onset[rows], self.stages)
            weights = np.array([weight, weight * weight])
            return _Loans(
                rows, weights, onset.astype(np.intp), loans.bin[rows], loans.probability[rows]
            )

        self.firsts, self.last = latest[np.array(self.sizes) - 1], latest[0]
        self.live = among(loans.live & (loans.vintage >= self.firsts[-1]))
        self.window = np.searchsorted(-self.firsts, -loans.vintage[self.live.rows])
        # Earlier loans must have gone through every stage, to be compared at each.
        whole = signal.stage == self.stages - 1
        self.reference = among(whole & loans.reference)
        # The fit flatters its own loans' labels, but hardly their first missed payments.
        self.held_out = among(
            whole & (loans.trained if label == "late" + SO_FAR else loans.held_out)
        )
        self.bins = int(loans.bin.max()) + 1
        self.rates = self._rates()

    def measure(
        self, groups: pd.Categorical, book: list[_Gap] | None, tests_pd: bool
    ) -> tuple[dict, list[_Gap]]:
        """The columns, and the gaps at training of the bin rates and of `pd`."""
        live, group, count = self.live, groups.codes, len(groups.categories)
        shape, places = (count, len(self.sizes)), (group[live.rows], self.window)
        weight, stage = live.weights[0], self.signal.stage[live.rows]
        bad = live.onset <= stage
        scored = (bad, *places, self.score[live.rows])
        tally = sums((2, *shape, self.scores), scored, live.weights).cumsum(3)
        counts = tally.sum(-1)
        held = counts[0].sum(0)
        by_class = sums((2, *shape), (bad, *places), np.ones(len(bad))).cumsum(2)
        by_age = sums((*shape, self.stages, self.bins), (*places, stage, live.bin), weight).cumsum(
            1
        )
        ages = ratio(by_age.sum(-1), held[..., None], empty=0)
        predicted = ratio(np.where(by_age > 0, by_age * self.rates, 0).sum((-2, -1)), held)
        mean_pd = ratio(sums(shape, places, weight * live.probability).cumsum(1), held)

        before = self._at_training(group, count, ages, book)
        level, pd_level = _gap(counts, predicted), _gap(counts, mean_pd)
        # A level that was under its prediction at training is not hot for coming back to it.
        excess = level.size - np.fmax(before[0].size, 0)
        unknown_error = np.nan_to_num(before[0].error, nan=_UNKNOWN_LEVEL_ERROR)
        of_pd = 1 if tests_pd else np.nan
        odds = np.exp(logit(mean_pd) + before[1].size)

        area, error = _auc(tally)
        scores = self.score[self.held_out.rows], self.scores
        then = _at_ages(self._by_onset(self.held_out, group, count, *scores), ages)
        area_then, error_then = _auc(then)
        enough = np.minimum(_effective(tally), _effective(then)) >= _FEWEST_FOR_AUC
        columns = {
            "first_vintage": first_days(self.firsts),
            "last_vintage": first_days(np.array([self.last])),
            "vintages": self.sizes,
            "loans": by_class.sum(0),
            "bads": by_class[1],
            "auc": area,
            "auc_lower": np.maximum(area - 1.959964 * error, 0),
            "auc_upper": np.minimum(area + 1.959964 * error, 1),
            "training_auc": area_then,
            "predicted_rate": predicted,
            "observed_rate": ratio(counts[0, 1], held),
            "mean_pd": mean_pd * of_pd,
            "pd_implied_rate": odds / (1 + odds) * of_pd,
            "auc_change": area - area_then,
            "auc_change_se": np.where(enough, np.hypot(error, error_then), np.nan),
            "excess": excess,
            "excess_se": np.hypot(level.error, unknown_error),
            "pd_shift": (pd_level.size - before[1].size) * of_pd,
            "pd_shift_se": np.hypot(pd_level.error, before[1].error) * of_pd,
        }
        return columns, before

    def _rates(self) -> Floats:
        """By stage and bin: the overdue table's rates, or else those of the reference loans."""
        if self.signal.bin_rates is not None:
            return self.signal.bin_rates[None, : self.bins]
        everyone, each_age = np.zeros(len(self.score), np.intp), np.eye(self.stages)[None]
        by_onset = self._by_onset(self.reference, everyone, 1, self.reference.bin, self.bins)
        tally = _at_ages(by_onset, each_age)[0, :, 0]
        overall = ratio(tally[1].sum(-1), tally.sum((0, -1)))[:, None]
        return np.where(tally.sum(0) > 0, ratio(tally[1], tally.sum(0)), overall)

    def _at_training(
        self, group: Codes, count: int, ages: Floats, book: list[_Gap] | None
    ) -> list[_Gap]:
        then = self.reference
        by_onset = self._by_onset(then, group, count, then.bin, self.bins)
        tally, by_bin = _at_ages(by_onset, ages), by_onset[0].sum(1)
        held = by_bin.sum(-1, keepdims=True)
        predicted = np.einsum("gws,sb,gb->gw", ages, np.nan_to_num(self.rates), by_bin)
        pds = sums((count,), (group[then.rows],), then.weights[0] * then.probability)[:, None]
        gaps = [_gap(tally.sum(-1), ratio(expected, held)) for expected in (predicted, pds)]
        if book is None:
            return gaps
        own = _effective(tally) >= _FEWEST_FOR_OWN_LEVEL
        return [_Gap(*np.where(own, gap, whole)) for gap, whole in zip(gaps, book, strict=True)]

    def _by_onset(self, loans: _Loans, group: Codes, count: int, code: Codes, codes: int) -> Floats:
        places = (group[loans.rows], loans.onset, code)
        return sums((count, self.stages + 1, codes), places, loans.weights)


def _at_ages(by_onset: Floats, ages: Floats) -> Floats:
    """A tally of earlier loans by group, window and code, at the ages of the window's loans.

    A loan counts as bad by the share of those ages at which it had gone bad.
    """
    passed = np.concatenate([0 * ages[..., :1], ages.cumsum(-1)], axis=-1)
    shares = np.array([passed, passed[..., -1:] - passed])
    return np.array([shares @ by_onset[0], shares**2 @ by_onset[1]])


def _effective(tally: Floats) -> Floats:
    """How many loans of equal weight the rarer class is worth."""
    weight, squared = tally.sum(-1)
    return np.nan_to_num(ratio(weight**2, squared)).min(0)


def _gap(counts: Floats, predicted: Floats) -> _Gap:
    """The error is taken midway between the two rates, where it holds even for a few bads."""
    (goods, bads), (squared_goods, squared_bads) = counts
    held = goods + bads
    rate = ratio(bads, held)
    scatter = squared_bads * (1 - rate) ** 2 + squared_goods * rate**2
    per_scatter = np.where(
        goods * bads > 0, ratio(rate * (1 - rate), scatter), ratio(1, squared_goods + squared_bads)
    )
    loans = held**2 * per_scatter
    half = ratio(0.5, loans + 1)
    rate, predicted = (np.clip(share, half, 1 - half) for share in (rate, predicted))
    middle = (rate + predicted) / 2
    return _Gap(logit(rate) - logit(predicted), np.sqrt(ratio(1, loans * middle * (1 - middle))))


def _auc(tally: Floats) -> tuple[Floats, Floats]:
    """The AUC and DeLong's standard error, as `auc_interval` has them, over the last axis."""
    totals = tally[0].sum(-1, keepdims=True)
    shares, squared = ratio(tally[0], totals), ratio(tally[1], totals**2)
    below = shares.cumsum(-1) - shares / 2
    area = (shares[1] * below[0]).sum(-1)
    placements = np.array([1 - below[1], below[0]])
    spread = (squared * (placements - area[..., None]) ** 2).sum(-1)
    return area, np.sqrt(ratio(spread, (1 - squared.sum(-1)).round(12)).sum(0))
