"""Lifetime losses from a frame of loans and, if there is one, a frame of their performance."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from credit_assets.errors import InputError, suggestion
from credit_assets.methods.forecast import frames
from credit_assets.methods.inputs import (
    Floats,
    as_floats,
    as_pandas,
    as_weights,
    in_range,
    require_columns,
)
from credit_assets.methods.loss.contracts import contracts_of, ever_on_the_book
from credit_assets.methods.loss.run_off import Scenario
from credit_assets.methods.loss.tables import forecast_losses


class LossForecaster(BaseEstimator):
    """Forecasts what each open loan, each vintage and the book will lose, to the end of the terms.

    Each month a loan falls further behind, stays, cures or is repaid, by the Markov chain of
    `VintageForecaster` and a logit of early repayment. Its expected loss is the sum, over the
    months to come, of the chance of a write-off, times what it would then owe, times the loss given
    default. That is measured from `loss_col`, or else stated as `lgd`.

    `scenarios` maps a name to its `odds`, `months` and `weight`. Each `*_col` names a column.
    The loans have the id, vintage, amount, term (months), rate (per cent a year), score, sampling
    weight, booking date, loss and `segment_cols`. The performance has the id, MOB, DPD, balance and
    a true-or-false write-off flag. Without performance, the loans have that flag, and `closed_col`.

    The results are `loss_forecast_`, `book_loss_`, `expected_losses_`, `book_outlook_`,
    `segment_loss_`, `segment_outlook_`, `lgd_`, and `assumptions_` in words.

    >>> from credit_assets.project.simulation import simulate_lender
    >>> lender = simulate_lender(3000)
    >>> loans = lender.applications.query("decision == 'approved'")
    >>> forecaster = LossForecaster(
    ...     0.7, vintage_col="application_date", amount_col="loan_amount", term_col="term_months"
    ... )
    >>> forecaster.fit(loans, lender.performance).book_loss_["scenario"].tolist()
    ['base', 'weighted']
    """

    def __init__(
        self,
        lgd: float | None = None,
        scenarios: Mapping[str, Mapping[str, Any]] | None = None,
        *,
        confidence: float = 0.9,
        id_col: str = "application_id",
        vintage_col: str = "vintage",
        amount_col: str = "amount",
        term_col: str = "term",
        rate_col: str | None = None,
        score_col: str | None = None,
        weight_col: str | None = None,
        booked_col: str | None = None,
        closed_col: str | None = None,
        loss_col: str | None = None,
        segment_cols: str | Sequence[str] = (),
        mob_col: str = "mob",
        dpd_col: str = "dpd",
        balance_col: str | None = None,
        written_off_col: str | None = None,
    ) -> None:
        self.lgd = lgd
        self.scenarios = scenarios
        self.confidence = confidence
        self.id_col = id_col
        self.vintage_col = vintage_col
        self.amount_col = amount_col
        self.term_col = term_col
        self.rate_col = rate_col
        self.score_col = score_col
        self.weight_col = weight_col
        self.booked_col = booked_col
        self.closed_col = closed_col
        self.loss_col = loss_col
        self.segment_cols = segment_cols
        self.mob_col = mob_col
        self.dpd_col = dpd_col
        self.balance_col = balance_col
        self.written_off_col = written_off_col

    def fit(
        self, loans: pd.DataFrame, performance: pd.DataFrame | None = None, as_of: object = None
    ) -> Self:
        """`loans` has a row per approved loan, and `performance` one per loan and MOB.

        Nothing after the month `as_of` is used. By default it is the latest reported in full.
        """
        loans, performance = as_pandas(loans), as_pandas(performance)
        in_range(self.confidence, "confidence", 0, 1, brackets="()")
        if self.lgd is not None:
            in_range(self.lgd, "lgd", 0, 1, brackets="(]")
        segments = np.ravel(self.segment_cols).tolist()
        named = [self.id_col, self.vintage_col, self.amount_col, self.term_col, self.rate_col]
        named += [self.score_col, self.weight_col, self.booked_col, self.closed_col, self.loss_col]
        require_columns(loans, [*filter(None, named), *segments], "loans")
        vintage, start = frames.vintages_and_starts(loans, self.vintage_col, self.booked_col)
        closed = np.full(len(loans), np.nan)
        if self.closed_col:
            dates = loans[self.closed_col]
            closed[dates.notna()] = frames.months(dates.dropna(), self.closed_col)
        if (closed < start).any():
            raise InputError(f"A loan's '{self.closed_col}' is before the month of its booking.")

        ids, reports = frames.loan_ids(loans, self.id_col), None
        if performance is None:
            written_off = self._written_off(loans, closed)
            latest = int(np.fmax(start, closed).max(initial=0))
            last = latest if as_of is None else frames.month(as_of)
            kept = start <= last
        else:
            rows = frames.Performance.read(
                performance,
                ids,
                start,
                as_of,
                id_col=self.id_col,
                mob_col=self.mob_col,
                dpd_col=self.dpd_col,
                written_off_col=self.written_off_col,
                balance_col=self.balance_col,
            )
            kept = ever_on_the_book(rows.histories, rows.booked(vintage))
            reports, last, written_off = rows.among(kept), rows.as_of, np.zeros_like(kept)
            del rows  # so that the reports are freed once they are read
        if not kept.any():
            raise InputError("No loan was booked by as_of.")

        def numbers(name: str | None) -> Floats:
            return (frames.numbers(loans, name) if name else np.full(len(loans), np.nan))[kept]

        weight = loans[self.weight_col] if self.weight_col else None
        contracts = contracts_of(
            vintage=vintage[kept],
            start=start[kept],
            risk=frames.risk(loans, self.score_col)[kept],
            weight=as_weights(weight, len(loans), self.weight_col or "")[kept],
            amount=numbers(self.amount_col),
            term=numbers(self.term_col),
            rate=numbers(self.rate_col),
            loss=numbers(self.loss_col),
            ended=np.where(closed <= last, closed - start, np.nan)[kept],
            written_off=(written_off & (closed <= last))[kept],
            sold=np.zeros(kept.sum(), dtype=bool),
        )
        tables = forecast_losses(
            contracts,
            reports,
            loans.loc[kept, segments],
            last,
            lgd=self.lgd,
            scenarios=self._scenarios(),
            confidence=self.confidence,
        )
        by_loan = tables.expected_losses
        by_loan.insert(0, self.id_col, loans[self.id_col].array[kept][by_loan.index])
        self.expected_losses_ = by_loan.reset_index(drop=True)
        self.loss_forecast_, self.book_loss_ = tables.loss_forecast, tables.book_loss
        self.book_outlook_, self.segment_outlook_ = tables.book_outlook, tables.segment_outlook
        self.segment_loss_ = tables.segment_loss
        self.lgd_, self.assumptions_ = tables.lgd, tables.assumptions
        return self

    def predict(self) -> pd.DataFrame:
        """A copy of `loss_forecast_`."""
        check_is_fitted(self)
        return self.loss_forecast_.copy()

    def _written_off(self, loans: pd.DataFrame, closed: Floats) -> np.ndarray:
        if not (self.closed_col and self.written_off_col):
            raise InputError("Give performance, or else both closed_col and written_off_col.")
        require_columns(loans, [self.written_off_col], "loans")
        flags = as_floats(loans[self.written_off_col], self.written_off_col) > 0
        if undated := int((flags & np.isnan(closed)).sum()):
            raise InputError(f"{undated:,} loans are written off, but have no '{self.closed_col}'.")
        return flags

    def _scenarios(self) -> list[Scenario]:
        known = Scenario._fields[1:]
        for name, given in (self.scenarios or {}).items():
            if not isinstance(given, Mapping):
                raise InputError(f"Give the scenario '{name}' as a dict, such as {{'odds': 1.5}}.")
            for key in given.keys() - set(known):
                raise InputError(f"The scenario '{name}' has no '{key}'. {suggestion(key, known)}")
        return [Scenario(name, **given) for name, given in (self.scenarios or {}).items()]
