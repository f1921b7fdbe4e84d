"""The overdue rates assumed for rejected applications, which have no outcomes of their own."""

import numpy as np

from credit_assets.methods.inputs import Floats
from credit_assets.methods.overdue.rates import BinRates


def odds_ratios(observed: BinRates, inferred: BinRates) -> Floats:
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


def assumed_rates(rates: BinRates, ratios: Floats) -> Floats:
    """By code: the rate whose odds are the bin's times its ratio."""
    if (ratios == 1).all() or rates.rate[-1] in (0, 1):
        return rates.base_rate
    odds = _finite_odds(rates) * ratios
    return odds / (1 + odds)


def _finite_odds(rates: BinRates) -> Floats:
    """A bin of one class counts half a loan of the other, since no ratio moves odds of 0."""
    rate = rates.base_rate
    half_a_loan = 0.5 / (rates.or_overall(rates.rows) + 1)
    rate = np.select([rate == 0, rate == 1], [half_a_loan, 1 - half_a_loan], rate)
    return rate / (1 - rate)
