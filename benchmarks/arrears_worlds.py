"""Simulated loan books whose arrears arise in different ways, each with its true outcomes.

The forecaster's model matches none of them exactly, and the last three not even in kind.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from credit_assets.project.simulation import Arrears
from credit_assets.project.simulation.arrears import CLOSED_EARLIER, LAST_MOB, WRITTEN_OFF

VINTAGES = pd.date_range("2020-01", periods=36, freq="MS")
MOBS = np.arange(LAST_MOB + 1)[:, None]

# Given a generator, each loan's risk and each month's shock: DPD by MOB and loan, which is
# infinite at a write-off and NaN once the loan has closed.
World = Callable[[np.random.Generator, np.ndarray, np.ndarray], np.ndarray]


def _monthly(arrears: Arrears, rng, risk, shocks):
    dpd, status = arrears.draw(rng, risk, shocks)
    return np.select([status == WRITTEN_OFF, status == CLOSED_EARLIER], [np.inf, np.nan], dpd)


def _fated(blips: float, rng, risk, shocks):
    """Whether and when a loan defaults is drawn at booking; short delays say nothing of it."""
    defaults = rng.random(len(risk)) < expit(-2.3 + risk)
    first_miss = np.where(defaults, 1 + rng.binomial(11, 0.3, len(risk)), 99)
    delays = rng.integers(1, 29, (len(MOBS), len(risk)))
    delays *= (rng.random(delays.shape) < blips) & (MOBS > 0)
    return np.where(first_miss <= MOBS, 30.0 * (MOBS - first_miss + 1), delays)


def _sudden(rng, risk, shocks):
    """A default shows no warning: the loan goes straight to 120 days, and then stops reporting."""
    defaults = (rng.random((len(MOBS), len(risk))) < expit(-4.6 + risk)) & (MOBS > 0)
    delays = 10.0 * (rng.random(defaults.shape) < 0.04)
    return np.select([defaults.cumsum(axis=0) - defaults > 0, defaults], [np.nan, 120], delays)


WORLDS: dict[str, World] = {
    "the demo's": partial(_monthly, Arrears()),
    "few misses, fast rolls": partial(
        _monthly, Arrears(miss=0.012, roll=(0.75, 0.85), relapse=0, roll_on_risk=0)
    ),
    "many misses, risk in the rolls": partial(
        _monthly, Arrears(miss=0.1, roll=(0.15, 0.5), roll_on_risk=1, cure=0.9)
    ),
    "early peak, relapses, early repayment": partial(
        _monthly, Arrears(miss=0.06, seasoning=-0.15, relapse=1.5, cure=0.4, repay=0.05)
    ),
    "calendar shocks": partial(_monthly, Arrears(calendar_shock=0.15)),
    "fated at booking": partial(_fated, 0.01),
    "fated, among harmless delays": partial(_fated, 0.08),
    "sudden defaults": _sudden,
}


def loan_book(world: World, loans: int, step: float, seed: int):
    """`loans` a month for 36 months: the loans, and their performance to MOB 12, future included.

    Half of the variance in a loan's own risk is hidden from its score.
    """
    rng = np.random.default_rng(seed)
    effects = step * rng.standard_normal(len(VINTAGES)).cumsum()
    shocks = rng.standard_normal(len(VINTAGES) + LAST_MOB)
    score, hidden, size = 0.55 * rng.standard_normal((3, len(VINTAGES), loans))
    risk = score + hidden + 0.3 * size + (effects - effects.mean())[:, None] - 0.3
    dpd = np.hstack([world(rng, risk[v], shocks[v:]) for v in range(len(VINTAGES))])
    mob, loan = np.nonzero(~np.isnan(dpd))
    book = {
        "application_id": np.arange(risk.size),
        "vintage": VINTAGES.repeat(loans),
        "score": score.ravel(),
        "amount": 8000 * np.exp(size.ravel()),
    }
    performance = {"application_id": loan, "mob": mob, "dpd": dpd[mob, loan]}
    return pd.DataFrame(book), pd.DataFrame(performance)
