"""Intervals for plain bin rates, the forecast of a vintage whose arrears are not known."""

import numpy as np
from scipy.special import expit, logit

from credit_assets.methods.division import ratio
from credit_assets.methods.forecast.intervals import interval
from credit_assets.methods.forecast.loans import BookedLoans, Outcome
from credit_assets.methods.forecast.mixed_logit import Effect, MixedLogit
from credit_assets.methods.inputs import Floats

_ROUNDS = 15


def bin_rate_interval(
    loans: BookedLoans, outcome: Outcome, forecast: Floats, confidence: float
) -> tuple[Floats, Floats]:
    """The ends, by basis and vintage, that allow for chance and for how vintages have drifted.

    The mature vintages' log-odds differ from their bin rates' by a random walk plus noise. The
    interval spans where that walk leads, and the bin rates themselves.
    """
    weights = np.array(list(loans.bases.values()))
    squared = np.array([np.bincount(loans.vintage, w**2, len(loans.months)) for w in weights])
    total = loans.totals(np.ones(len(loans.weight)))
    one_loan = ratio(squared, total**2)

    expected = loans.expected(outcome)[0]
    scale = np.where(outcome.mature & ~np.isnan(expected), ratio(total, squared)[0], 0)
    trials, events = (loans.totals(outcome.labels >= least)[0] * scale for least in (0, 1))
    count = len(loans.months)
    model = MixedLogit(
        {
            "shared": Effect.independent(1, 0.5),
            "level": Effect.random_walk(loans.months, 0.15),
            "noise": Effect.independent(count, 0.03, learned=True),
        }
    )
    each = np.arange(count)
    design = model.design([("shared", 0 * each, 1), ("level", each, 1), ("noise", each, 1)])
    base = _log_odds(np.nan_to_num(expected))
    for _ in range(_ROUNDS):
        chance = expit(base + design.times(model.mean))
        model.step(design, events - trials * chance, trials * chance * (1 - chance))

    doubt = model.covariance[design.columns[:, None], design.columns].sum(axis=(0, 1))
    drifted = expit(_log_odds(forecast) + design.times(model.mean))
    spread = drifted * (1 - drifted)
    variance = spread * one_loan + spread**2 * doubt
    lower, upper = interval(drifted, variance, 0 * spread, 0 * spread + 1, one_loan, confidence)
    return np.minimum(lower, forecast), np.maximum(upper, forecast)


def _log_odds(rates: Floats) -> Floats:
    return logit(rates.clip(1e-4, 1 - 1e-4))
