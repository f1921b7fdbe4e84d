import numpy as np
import pandas as pd
import pytest

from credit_assets.models.gate import judge
from credit_assets.models.leaks import own_auc


@pytest.mark.parametrize(
    ("gain", "upper", "bads", "leaks", "passes"),
    [
        (-0.11, -0.05, 200, False, False),
        (-0.02, 0.001, 200, False, True),
        (-0.009, -0.005, 200, False, True),
        (0.2, 0.3, 29, False, False),
        (0.3, 0.4, 200, True, False),
    ],
    ids=["worse", "within chance", "within 0.01", "too few", "leak"],
)
def test_the_gates_rule(gain, upper, bads, leaks, passes):
    figures = {"auc": 0.63 + gain, "auc_in_force": 0.63, "gain": gain, "gain_upper": upper}
    observed = figures | {"gain_lower": 2 * gain - upper, "loans": 2000, "bads": bads}
    assert judge(observed, leaks).passes == passes


def test_a_leak_may_lie_in_what_is_missing_but_rare_levels_are_none():
    random = np.random.default_rng(0)
    bad, weight = (random.random(2000) < 0.1) * 1.0, np.ones(2000)
    assert own_auc(pd.Series(np.where(bad, np.nan, random.random(2000))), bad, weight) > 0.99
    assert own_auc(pd.Series(np.arange(2000)).astype(str), bad, weight) == 0.5
