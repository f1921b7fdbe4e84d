"""`auto` against simulated lenders whose rejects' true risk is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from credit_assets import Scorecard, reject_inferrer
from credit_assets.methods.inference.applicants import pool
from credit_assets.methods.ridge import fit_ridge
from credit_assets_tests.methods.inference.lenders import FEATURES, as_points, small_lender


def p_bad(approved, rejected, method="auto", **parameters):
    inferrer = reject_inferrer(method, **{"features": FEATURES} | parameters)
    return inferrer.infer(approved, rejected).query("inferred")["weight"].to_numpy()[::2]


def error(approved, rejected, method="auto", **parameters):
    return np.sqrt(
        np.mean((p_bad(approved, rejected, method, **parameters) - rejected["truth"]) ** 2)
    )


def test_it_extrapolates_past_a_hard_cutoff_where_the_scorecard_stays_flat():
    lender = small_lender(10_000, noise=0)
    classic = Scorecard(fit="woe", max_p_value=1)
    assert error(*lender) < 0.4 * error(*lender, "fuzzy", scorecard=classic)


def test_rejects_chosen_by_a_coin_get_no_penalty():
    approved, rejected = small_lender(10_000, noise=1e6)
    assert p_bad(approved, rejected).mean() == pytest.approx(rejected["truth"].mean(), abs=0.015)


def test_an_old_score_that_knows_more_is_used_in_any_units():
    rng = np.random.default_rng(0)
    everyone = pd.concat(small_lender(8000, hidden=1)).assign(
        bad=lambda f: rng.random(8000) < f["truth"]
    )
    everyone = everyone.assign(points=as_points(everyone["truth"]), good=1 - everyone["truth"])
    lender = everyone[everyone["truth"] < 0.3], everyone[everyone["truth"] >= 0.3]
    assert error(*lender, old_score_col="points") < 0.3 * error(*lender)
    expected = p_bad(*lender, old_score_col="truth")
    for column in ("points", "good"):
        assert p_bad(*lender, old_score_col=column) == pytest.approx(expected, abs=1e-6)


def test_an_old_score_that_rejects_lack_is_left_out():
    approved, rejected = small_lender(3000)
    lacking = p_bad(approved, rejected.drop(columns="pd"), old_score_col="pd")
    assert lacking == pytest.approx(p_bad(approved, rejected), abs=1e-9)


def test_an_old_score_that_some_rejects_lack_does_not_distort_them():
    approved, rejected = small_lender(10_000)
    rejected = rejected.assign(pd=rejected["pd"].mask(np.arange(len(rejected)) % 2 == 0))
    misses = p_bad(approved, rejected, old_score_col="pd") - rejected["truth"].to_numpy()
    assert misses[::2].mean() == pytest.approx(misses[1::2].mean(), abs=0.03)


def test_random_approvals_reveal_what_underwriters_saw():
    approved, rejected = small_lender(10_000, hidden=1.5, random_approvals=0.1)
    inferred = p_bad(approved, rejected, random_approval_col="at_random")
    assert inferred.mean() == pytest.approx(rejected["truth"].mean(), abs=0.05)


@pytest.mark.parametrize("declared", [None, {"income": [-999]}, [-999]])
def test_a_special_code_gets_its_own_rate_and_bends_nothing(declared):
    rng = np.random.default_rng(1)
    approved, rejected = (frame.reset_index() for frame in small_lender(12_000))
    for frame in (approved, rejected):
        frame.loc[::25, ["income", "debt", "truth"]] = -999, 0, 0.1
    approved["bad"] = rng.random(len(approved)) < approved["truth"]
    misses = p_bad(approved, rejected, special_values=declared) - rejected["truth"]
    assert abs(misses[::25].mean()) < 0.08 and misses.abs().mean() < 0.06


def test_a_rare_flag_counts():
    rng = np.random.default_rng(2)
    flag = (np.arange(20_000) % 150 == 0).astype(float)
    approved = pd.DataFrame({"flag": flag, "bad": rng.random(20_000) < 0.1 + 0.5 * flag})
    inferred = p_bad(approved, pd.DataFrame({"flag": [0, 1]}), features=["flag"])
    assert inferred == pytest.approx([0.1, 0.6], abs=0.12)


def test_a_large_table_is_thinned_without_changing_its_bad_rate_or_depending_on_order():
    approved, rejected = small_lender(6000)
    tables = reject_inferrer("none", features=["region"]).fit_tables(approved, rejected)
    sample = pool(tables, 1000)
    loans = sample.take(sample.labelled)
    assert len(sample) == 1000
    assert np.average(loans.bad, weights=loans.weight) == pytest.approx(approved["bad"].mean())
    backwards = p_bad(approved[::-1], rejected[::-1], max_rows=1000)[::-1]
    assert backwards == pytest.approx(p_bad(approved, rejected, max_rows=1000), abs=1e-11)


def test_the_ridge_logit_matches_scikit_learn():
    rng = np.random.default_rng(3)
    design, weights = rng.standard_normal((4, 2000)), rng.random(2000)
    bad = (rng.random(2000) < expit(design[0] - design[1])).astype(float)
    model = LogisticRegression(C=0.1, fit_intercept=False, tol=1e-10).fit(design.T, bad, weights)
    fit = fit_ridge(design, bad, weights, np.full(4, 10.0))
    assert fit.coefficients == pytest.approx(model.coef_[0], abs=2e-3)


def test_neighbours_that_tie_count_alike():
    approved = pd.DataFrame(
        {"band": ["a"] * 200 + ["b"] * 200, "bad": ([1] + [0] * 9) * 20 + [0, 1] * 100}
    )
    rejected = pd.DataFrame({"band": ["a", "b"]})
    assert p_bad(approved, rejected, "extrapolation", features=["band"]) == pytest.approx(
        [0.1, 0.5]
    )


def test_a_jump_in_risk_is_put_where_it_is_and_is_not_taken_for_a_trend():
    rng = np.random.default_rng(4)
    x = rng.random(20_000)
    approved = pd.DataFrame({"x": x, "bad": rng.random(20_000) < 0.05 + 0.2 * (x > 0.84)})
    rejected = pd.DataFrame({"x": [0.5, 0.82, 0.86, 1.3, *rng.random(5000)]})
    inferred = p_bad(approved, rejected, features=["x"])[:4]
    assert inferred == pytest.approx([0.05, 0.05, 0.25, 0.25], abs=0.025)


def stepped_lender(seed):
    """Risk steps up in four features. The policy saw the same steps, and nothing else but noise."""
    rng = np.random.default_rng(seed)
    everyone = pd.DataFrame(rng.lognormal(0, 0.7, (6000, 4)), columns=list("abcd"))
    steps = (everyone > [0.7, 1, 1.3, 1.7]).sum(axis=1)
    everyone["truth"] = expit(0.8 * steps - 3)
    everyone["bad"] = rng.random(6000) < everyone["truth"]
    passed = steps + rng.normal(0, 0.5, 6000) < 2
    return everyone[passed], everyone[~passed].drop(columns="bad")


def test_without_an_old_score_the_decisions_show_where_risk_steps():
    errors = [error(*stepped_lender(seed), features=list("abcd")) for seed in range(16)]
    half_a_step = (expit(0.8 * 3 - 3) - expit(0.8 * 2 - 3)) / 2  # most rejects have two or three
    assert np.mean(errors) < half_a_step
