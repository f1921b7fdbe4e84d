"""A small simulated lender whose rejects' true risk is known."""

import numpy as np
import pandas as pd
from scipy.special import expit

FEATURES = ["income", "debt", "region"]
SCALING = {"points": 600, "odds": 50, "pdo": 20}


def small_lender(rows=900, seed=0, hidden=0.0, noise=0.5, random_approvals=0.0):
    """The approved and the rejected. `hidden` is the weight of what only the underwriters see."""
    rng = np.random.default_rng(seed)
    income, debt, private, luck = rng.standard_normal((4, rows))
    region = rng.choice(["north", "south", "east"], rows)
    log_odds = -1.5 - 0.8 * income + 0.6 * debt + 0.5 * (region == "south")
    truth = expit(log_odds + hidden * private)
    passed = log_odds + hidden * private + noise * luck < -1
    at_random = ~passed & (rng.random(rows) < random_approvals)
    everyone = pd.DataFrame(
        {
            "key": [f"k{number}" for number in range(rows)],
            "income": income,
            "debt": np.where(rng.random(rows) < 0.05, np.nan, debt),
            "region": region,
            "log_odds": log_odds,
            "pd": expit(log_odds.round(1)),
            "w": rng.integers(1, 4, rows).astype(float),
            "at_random": at_random,
            "truth": truth,
            "bad": (rng.random(rows) < truth).astype(int),
        }
    )
    approved = passed | at_random
    return everyone[approved], everyone[~approved].drop(columns="bad")


def as_points(p_bad):
    return 600 + 20 * np.log2((1 - p_bad) / p_bad / 50)


def bad_weights(result):
    """Each application's bad weight and its total weight."""
    sums = result.assign(bad=result["bad"] * result["weight"])
    return sums.groupby("key")[["bad", "weight"]].sum()
