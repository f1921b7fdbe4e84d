"""Vintage forecasts from a frame of loans and a frame of their performance."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from credit_assets.errors import InputError
from credit_assets.methods.forecast import frames
from credit_assets.methods.forecast.loans import BookedLoans, Codes, rates_by_bin, sums
from credit_assets.methods.forecast.portfolio import Portfolio
from credit_assets.methods.inputs import Floats, as_pandas, as_weights, in_range, require_columns
from credit_assets.methods.labels import BadRule, LoanHistories, end_of_data

_BINS = 5
_FEWEST_AT_THE_END = 50  # fewer loans whose rows stop together may well have been repaid


class VintageForecaster(BaseEstimator):
    """Forecasts each monthly vintage's final overdue rates from its arrears so far.

    A loan's state is its arrears bucket and its worst so far. A Markov chain moves it month by
    month; the log-odds of falling further behind depend on the state, the loan's age, score and
    amount, the calendar month, and its vintage's level, which is a random walk across vintages. A
    forecast is the chain's expected share of bad loans, in which a loan already bad counts 1. Its
    interval holds both the loans' luck and the doubt about the model's coefficients.

    The labels are every pair of `mobs` and `dpds`, named `mob12_dpd90` and so on, under `operator`
    and `drop_grey`. The `*_col` parameters name columns: the id, vintage (any date in it), score,
    amount, sampling weight and booking date in the loans, and the id, MOB, DPD and a true-or-false
    write-off flag in the performance. The score is points or a probability, in either direction.

    `forecast_` has a row per vintage, label and basis (`count`, and `amount` given `amount_col`).

    >>> from credit_assets.project.simulation import simulate_lender
    >>> lender = simulate_lender(5000)
    >>> loans = lender.applications.query("decision == 'approved'")
    >>> forecaster = VintageForecaster(mobs=12, dpds=30, vintage_col="application_date")
    >>> forecast = forecaster.fit(loans, lender.performance).predict()
    >>> forecast["method"].value_counts().to_dict()
    {'observed': 24, 'arrears': 12}
    """

    def __init__(
        self,
        mobs: int | Sequence[int] = (3, 6, 12),
        dpds: int | Sequence[int] = (30, 90),
        *,
        operator: str = ">",
        drop_grey: bool = False,
        confidence: float = 0.9,
        id_col: str = "application_id",
        vintage_col: str = "vintage",
        score_col: str | None = None,
        amount_col: str | None = None,
        weight_col: str | None = None,
        booked_col: str | None = None,
        mob_col: str = "mob",
        dpd_col: str = "dpd",
        written_off_col: str | None = None,
    ) -> None:
        self.mobs = mobs
        self.dpds = dpds
        self.operator = operator
        self.drop_grey = drop_grey
        self.confidence = confidence
        self.id_col = id_col
        self.vintage_col = vintage_col
        self.score_col = score_col
        self.amount_col = amount_col
        self.weight_col = weight_col
        self.booked_col = booked_col
        self.mob_col = mob_col
        self.dpd_col = dpd_col
        self.written_off_col = written_off_col

    def fit(self, loans: pd.DataFrame, performance: pd.DataFrame, as_of: object = None) -> Self:
        """`loans` has a row per approved loan, and `performance` one per loan and MOB.

        Rows after the month `as_of` (by default the latest reported in full) and rows of other
        loans are ignored. A loan that never reports, though its vintage does, was not booked. A
        MOB beyond that at which the rows end for everyone has no forecast.
        """
        loans, performance = as_pandas(loans), as_pandas(performance)
        in_range(self.confidence, "confidence", 0, 1, brackets="()")
        mobs, dpds = _whole_numbers(self.mobs, "mobs"), _whole_numbers(self.dpds, "dpds")
        rules = {dpd: BadRule(dpd, self.operator, self.drop_grey) for dpd in dpds}
        optional = (self.score_col, self.amount_col, self.weight_col, self.booked_col)
        require_columns(loans, [self.id_col, self.vintage_col, *filter(None, optional)], "loans")
        vintage, start = frames.vintages_and_starts(loans, self.vintage_col, self.booked_col)
        rows = frames.Performance.read(
            performance,
            frames.loan_ids(loans, self.id_col),
            start,
            as_of,
            id_col=self.id_col,
            mob_col=self.mob_col,
            dpd_col=self.dpd_col,
            written_off_col=self.written_off_col,
        )
        histories, booked = rows.histories, rows.booked(vintage)

        held = self._loans(loans[booked], vintage[booked], start[booked])
        labels = {}
        for mob in _within_the_data(mobs, histories):
            worst = np.full(len(loans), np.nan)
            for part in rows.parts:
                np.fmax.at(worst, part.loan, np.where(part.mob <= mob, part.dpd, np.nan))
            for dpd, rule in rules.items():
                labels[f"mob{mob}_dpd{dpd}"] = mob, rule, histories.label(worst, mob, rule)[booked]
        self._portfolio = Portfolio(
            held,
            labels,
            lambda name: _bin_rates(held, labels[name][-1]),
            rows.among(booked),
            histories.take(booked),
            rows.as_of,
        )
        self.forecast_ = self._portfolio.forecast(self.confidence)
        return self

    def predict(self) -> pd.DataFrame:
        """A copy of `forecast_`."""
        check_is_fitted(self)
        return self.forecast_.copy()

    def backtest(self, as_of: Iterable[object] | None = None) -> pd.DataFrame:
        """Forecast again at past months, each from its own rows only, beside what then happened.

        By default those are the latest twelve months whose outcomes are known. `backtest_summary`
        gives the errors and the coverage.
        """
        check_is_fitted(self)
        if as_of is None:
            months = self._portfolio.replay_months(12)
        else:
            dates = as_of if pd.api.types.is_list_like(as_of) else [as_of]
            months = np.unique(frames.months(pd.Series(list(dates)), "as_of")).tolist()
        return self._portfolio.backtest(months, self.confidence)

    def _loans(self, loans: pd.DataFrame, vintage: Codes, start: Codes) -> BookedLoans:
        risk = frames.risk(loans, self.score_col)
        months, place = np.unique(vintage, return_inverse=True)
        # The first vintage alone sets the bins, so that no backtest's bins depend on its future.
        early = pd.Series(risk[place == 0]).quantile(np.arange(1, _BINS) / _BINS).fillna(0)
        weight = loans[self.weight_col] if self.weight_col else None
        return BookedLoans(
            months=months,
            vintage=place,
            start=start,
            risk=risk,
            bin=np.where(np.isnan(risk), _BINS, np.searchsorted(early, risk, side="right")),
            bins=_BINS + 1,
            weight=as_weights(weight, len(loans), self.weight_col or ""),
            amount=frames.numbers(loans, self.amount_col) if self.amount_col else None,
        )


def backtest_vintages(
    loans: pd.DataFrame,
    performance: pd.DataFrame,
    as_of: Iterable[object] | None = None,
    **parameters: Any,
) -> pd.DataFrame:
    """`VintageForecaster(**parameters).fit(loans, performance).backtest(as_of)`."""
    return VintageForecaster(**parameters).fit(loans, performance).backtest(as_of)


def _whole_numbers(values: int | Sequence[int], name: str) -> list[int]:
    listed = np.ravel(values).tolist()
    if not listed:
        raise InputError(f"{name} must hold at least one number.")
    for value in listed:
        in_range(value, name, 0, whole=True)
    return sorted(set(listed))


def _within_the_data(mobs: list[int], loans: LoanHistories) -> list[int]:
    horizon = end_of_data(loans.age, loans.last_mob, loans.last_dpd > 0)
    if (loans.last_mob == horizon).sum() < _FEWEST_AT_THE_END:
        return mobs
    within = [mob for mob in mobs if mob <= horizon]
    if within != mobs:
        message = (
            f"The performance rows end at MOB {horizon:.0f}, so there is no forecast for MOB "
            f"{', '.join(map(str, mobs[len(within) :]))}. If the loans were repaid by then, "
            f"`mobs={horizon:.0f}` gives their final rate."
        )
        if not within:
            raise InputError(message)
        warnings.warn(message, stacklevel=3)
    return within


def _bin_rates(loans: BookedLoans, labels: Floats) -> Floats:
    labelled, bad = (
        np.array([sums(loans.bin, w * (labels >= least), loans.bins) for w in loans.bases.values()])
        for least in (0, 1)
    )
    return rates_by_bin(bad, labelled)
