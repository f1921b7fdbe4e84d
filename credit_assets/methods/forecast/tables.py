"""The forecast of every vintage and label as one table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from credit_assets.methods.division import ratio
from credit_assets.methods.forecast.bin_rates import bin_rate_interval
from credit_assets.methods.forecast.book import Book
from credit_assets.methods.forecast.loans import BookedLoans, Outcome
from credit_assets.methods.forecast.projection import FIGURES, project
from credit_assets.methods.months import first_days


def forecast_table(
    loans: BookedLoans,
    outcomes: Sequence[Outcome],
    book: Book | None,
    as_of: int,
    confidence: float,
) -> pd.DataFrame:
    """A row per vintage, label and basis: the observed rate, else the chain's, else bin rates."""
    bases, months = list(loans.bases), loans.months
    figures = np.full((len(FIGURES), len(bases), len(months), len(outcomes)), np.nan)
    if book is not None:
        figures = project(book, outcomes, as_of, as_of, confidence, len(bases))
        if (later := months > as_of).any():
            # A fit of their own, so that later applications move no earlier vintage's forecast.
            ahead = project(book, outcomes, as_of, months[-1], confidence, len(bases))
            figures[:, :, later] = ahead[:, :, later]

    tables = []
    for place, outcome in enumerate(outcomes):
        forecast, lower, upper, so_far = figures[..., place]
        observed, expected = loans.observed(outcome), loans.expected(outcome)
        mature = outcome.mature & ~np.isnan(observed)
        plain = ~mature & np.isnan(forecast)
        if plain.any():
            already_bad = ratio(loans.totals(outcome.labels == 1), loans.totals(loans.weight >= 0))
            rates = np.maximum(expected, already_bad)
            low, high = bin_rate_interval(loans, outcome, rates, confidence)
            forecast[plain], upper[plain] = rates[plain], high[plain]
            lower[plain] = np.maximum(low, already_bad)[plain]
            so_far[plain] = np.where(np.isnan(observed), np.nan, already_bad)[plain]
        figures[..., place][:, mature] = observed[mature]
        columns = {
            "vintage": first_days(months),
            "label": outcome.name,
            "basis": np.array(bases)[:, None],
            "loans": np.bincount(loans.vintage, minlength=len(months)),
            "mature": mature,
            "forecast": forecast,
            "lower": lower,
            "upper": upper,
            "as_of": first_days(np.array([as_of])),
            "age": as_of - months,
            "expected": expected,
            "observed_so_far": so_far,
            "method": np.select([mature, plain], ["observed", "bin rates"], "arrears"),
        }
        tables.append({k: np.broadcast_to(v, mature.shape).ravel() for k, v in columns.items()})
    table = pd.DataFrame({k: np.concatenate([t[k] for t in tables]) for k in tables[0]})
    return table.sort_values("vintage", kind="stable", ignore_index=True)
