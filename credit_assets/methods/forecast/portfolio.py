"""Booked loans, their labels and their arrears, put together for forecasts and backtests."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from credit_assets.methods.censoring import StandIns
from credit_assets.methods.forecast.backtest import Replays, backtest_table, replay_months
from credit_assets.methods.forecast.book import Book, Reports
from credit_assets.methods.forecast.loans import BookedLoans, Outcome
from credit_assets.methods.forecast.tables import forecast_table
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import BadRule, LoanHistories, mature_months


class Portfolio:
    """`labels` holds each label's MOB, rule and value for each loan; `bin_rates` takes its name.

    `reports` are the arrears, if any are known: from a panel, whose spans `histories` gives, or
    else from one column for each MOB. `stand_ins` are by label, where loans were sold; the last
    label's also weigh the arrears.
    """

    def __init__(
        self,
        loans: BookedLoans,
        labels: Mapping[str, tuple[int | None, BadRule | None, Floats]],
        bin_rates: Callable[[str], Floats],
        reports: Iterable[Reports] | None,
        histories: LoanHistories | None,
        as_of: int,
        mature_through: int | None = None,
        stand_ins: Mapping[str, StandIns] | None = None,
    ) -> None:
        self.loans, self.as_of, self.outcomes, self.book = loans, as_of, [], None
        vintage, age = loans.months[loans.vintage], as_of - loans.start
        for name, (mob, rule, values) in labels.items():
            months = mature_months(vintage, age, values, mob, as_of, mature_through)
            mature = np.isin(loans.months, months)
            factor = stand_ins[name].factor if stand_ins else 1.0
            self.outcomes.append(Outcome(name, mob, rule, values, bin_rates(name), mature, factor))
        if reports is not None:
            followed = histories.is_whole if histories else np.ones(len(age), dtype=bool)
            if stand_ins:
                last = stand_ins[self.outcomes[-1].name]
                followed = followed * np.where(last.void, 0, last.factor)
            self.book = Book(loans, reports, followed, self.outcomes, columns=histories is None)

    def forecast(self, confidence: float) -> pd.DataFrame:
        return forecast_table(self.loans, self.outcomes, self.book, self.as_of, confidence)

    def replay_months(self, count: int, every: int = 1) -> list[int]:
        return replay_months(self.book, self.as_of, count, every) if self.book else []

    def backtest(
        self, months: Sequence[int], confidence: float, replays: Replays | None = None
    ) -> pd.DataFrame:
        return backtest_table(self.book, self.outcomes, months, confidence, replays or Replays())
