import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from credit_assets import VintageForecaster
from credit_assets.methods.forecast.mixed_logit import Effect, MixedLogit
from credit_assets.methods.forecast.states import States
from credit_assets.methods.labels import OPERATORS, BadRule
from credit_assets_tests.methods.forecast.books import from_paths, months

DAYS = st.sampled_from([0, 0, 0, 1, 7, 29, 30, 31, 60, 90, 91, 200, np.inf])
OPERATOR = st.sampled_from(list(OPERATORS))
THRESHOLDS = st.lists(st.sampled_from([0, 7, 30, 90]), min_size=1, max_size=3, unique=True)


@settings(max_examples=150)
@given(st.lists(DAYS, min_size=1, max_size=4), st.booleans(), OPERATOR, st.booleans(), THRESHOLDS)
def test_a_loans_state_settles_its_label(path, stops, operator, drop_grey, thresholds):
    rules = [BadRule(dpd, operator, drop_grey) for dpd in thresholds]
    states, state = States(rules), 0
    for report in states.buckets(np.array([*path, *[np.nan] * stops], dtype=float)):
        state = states.next[state, report]
    for rule in rules:
        worst = np.array([max(path)], dtype=float)
        lost = stops and path[-1] > 0 and not rule.is_final(worst)[0]
        expected = np.nan if lost else rule.label(worst)[0]
        np.testing.assert_equal(states.labels(rule, silence_is_repayment=True)[state], expected)


PATHS = st.lists(st.tuples(DAYS, *[st.none() | DAYS] * 4), min_size=1, max_size=6)


@pytest.mark.filterwarnings("error")
@given(st.lists(PATHS, min_size=1, max_size=5), OPERATOR, st.booleans(), THRESHOLDS)
def test_any_small_book_gives_ordered_rates(vintages, operator, drop_grey, thresholds):
    loans, performance = from_paths(dict(zip(months(5), vintages, strict=False)))
    forecaster = VintageForecaster([1, 4], thresholds, operator=operator, drop_grey=drop_grey)
    rows = forecaster.fit(loans, performance, "2020-05").predict()
    assert len(rows) == len(vintages) * 2 * len(thresholds)
    known = rows.dropna(subset="forecast")
    assert known.eval("0 <= lower <= forecast <= upper <= 1").all()
    if not drop_grey:
        assert rows.query("label.str.startswith('mob4') and age == 0")["forecast"].notna().all()


def fitted(effects, terms, trials, events):
    model = MixedLogit(effects)
    design = model.design(terms)
    for _ in range(40):
        chance = expit(design.times(model.mean))
        model.step(design, events - trials * chance, trials * chance * (1 - chance))
    return model


def test_fixed_scales_give_ridge_logistic_regression():
    rng = np.random.default_rng(0)
    group, x = rng.integers(0, 4, 300), rng.standard_normal(300)
    y = 1.0 * (rng.random(300) < expit(x + group - 2))
    effects = {"group": Effect.independent(4, 0.5), "x": Effect.independent(1, 0.5)}
    model = fitted(effects, [("group", group, 1), ("x", 0 * group, x)], 1, y)
    matrix = np.column_stack([pd.get_dummies(group), x]).astype(float)
    peer = LogisticRegression(C=0.25, fit_intercept=False, tol=1e-10).fit(matrix, y)
    assert model.mean == pytest.approx(peer.coef_[0], abs=1e-5)
    variance = peer.predict_proba(matrix).prod(axis=1)
    covariance = np.linalg.inv(matrix.T * variance @ matrix + 4 * np.eye(5))
    assert model.covariance == pytest.approx(covariance, abs=1e-6)


@pytest.mark.parametrize("step", [0, 0.1, 0.3])
def test_the_size_of_a_random_walk_is_recovered(step):
    rng = np.random.default_rng(1)
    times = np.arange(0, 400, 4)
    walk = (2 * step * rng.standard_normal(100)).cumsum()
    events = rng.binomial(5000, expit(walk - walk.mean()))
    effects = {"level": Effect.random_walk(times, 0.1)}
    model = fitted(effects, [("level", np.arange(100), 1)], 5000, events)
    assert model.scales["level"] == pytest.approx(step, rel=0.2, abs=0.005)
