import numpy as np
import pandas as pd
import pytest

from credit_assets import Scorecard


@pytest.fixture(scope="package")
def loans():
    """Simulated loans: X, y and fractional weights."""
    rng, rows = np.random.default_rng(0), 4000
    z = rng.normal(size=(4, rows))
    job, branch = rng.integers(0, 4, (2, rows))
    missing, special = rng.random((2, rows)) < 0.06
    X = pd.DataFrame(
        {
            "income": np.where(missing, np.nan, np.exp(10 + z[0]).round(2)),
            "dti": np.where(special, 0, z[1]),
            'it\'s "年龄", too': (40 + 8 * z[2]).round(),
            "job": pd.Series(np.take(["O'Neil", 'a "b", c', "工人", "nan"], job)).mask(missing),
            "branch": branch,
            "owner": z[3] > 0,
            "noise": rng.integers(0, 2, rows),
        }
    )
    log_odds = -2 - 0.7 * z[0] + 0.6 * z[1] - 0.5 * z[2] + 0.4 * job + branch % 2 - (z[3] > 0)
    y = pd.Series(rng.random(rows) < 1 / (1 + np.exp(-log_odds - special)), name="bad").astype(int)
    return X, y, rng.uniform(0.05, 2, rows)


@pytest.fixture(scope="package")
def classic(loans):
    card = Scorecard(fit="woe", special_values={"dti": [0, -999]}, categorical=["branch"])
    return card.fit(*loans)


@pytest.fixture(scope="package")
def card(loans):
    return Scorecard(special_values={"dti": [0, -999]}, categorical=["branch"]).fit(*loans)
