"""Hand-worked examples of the classic methods."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, ndtr
from scipy.stats import multivariate_normal

from credit_assets import Scorecard, reject_inferrer
from credit_assets.methods.inference.selection import conditional_normal
from credit_assets_tests.methods.inference.lenders import as_points, small_lender

# Three bands, with bad rates 0, 1/4 and 1/2.
LOANS = pd.DataFrame({"pd": np.repeat([0.1, 0.2, 0.4], 4), "bad": [0] * 7 + [1, 0, 0, 1, 1]})


def inferred(method, scores, approved=LOANS, **parameters):
    inferrer = reject_inferrer(method, score_col="pd", **parameters)
    return inferrer.infer(approved, pd.DataFrame({"pd": scores})).query("inferred")


def test_simple_makes_an_exact_share_bad():
    scores = np.linspace(0.1, 0.9, 40)
    assert inferred("simple", scores)["bad"].sum() == 10
    assert inferred("augment", scores, bad_rate=0.6)["bad"].sum() == 24
    assert inferred("simple", scores, bad_rate=0.6, bad_rate_factor=2)["bad"].all()
    first, second = (inferred("simple", scores, random_state=seed)["bad"] for seed in (1, 2))
    assert not first.equals(second)


def test_a_cutoff_is_on_the_scores_own_scale_and_counts_as_bad():
    p = np.array([0.2, 0.3, 0.5])
    assert inferred("hard", p, cutoff=0.3)["bad"].tolist() == [0, 1, 1]
    for form in (lambda x: 1 - x, as_points):
        approved = LOANS.assign(pd=form(LOANS["pd"]))
        assert inferred("hardcutoff", form(p), approved, cutoff=form(0.3))["bad"].tolist() == [
            0,
            1,
            1,
        ]


def test_without_a_cutoff_the_riskiest_are_bad_as_many_as_expected():
    p = [0.5, 0.1, 0.7, 0.3, 0.4]  # they sum to 2
    assert inferred("hard_cutoff", p)["bad"].tolist() == [1, 0, 1, 0, 0]
    assert inferred("hard_cutoff", p, bad_rate_factor=1.5)["bad"].tolist() == [1, 0, 1, 0, 1]


def test_fuzzy_weights_at_a_reject_rate_of_three_tenths_and_log_odds_one():
    rows = inferred("fuzzy", [expit(-1)] * len(LOANS), reject_rate=0.3)
    assert rows["bad"].tolist()[:2] == [1, 0]
    assert rows["weight"].tolist()[:2] == pytest.approx([0.1152606092, 0.3133108194], abs=1e-10)


def test_fuzzy_multiplies_existing_weights_by_its_factors():
    fuzzy = reject_inferrer("fuzzy", score_col="pd", bad_rate_factor=1.5, weight_factor=0.5)
    result = fuzzy.infer(LOANS, pd.DataFrame({"pd": [0.2], "weight": [10]}))
    assert result["weight"].tolist() == pytest.approx([1] * 12 + [1.5, 4])


@pytest.mark.parametrize(("factor", "bads"), [(1, [0, 2, 4]), (1.5, [0, 3, 6]), (3, [0, 6, 8])])
def test_parceling_gives_each_parcel_its_exact_share(factor, bads):
    rows = inferred("parcel", np.repeat([0.01, 0.2, 0.9], 8), n_parcels=3, bad_rate_factor=factor)
    assert rows.groupby("pd")["bad"].sum().tolist() == bads


@pytest.mark.parametrize(
    ("whose", "edges", "rates"),
    [
        ("approved", [-4, -3, -2, -1, 0], [0, 0.25, 0.5, 0.75]),
        ("rejected", [-2, -0.5, 1, 2.5, 4], [0, 0.75, 0.75, 0.75]),
        ("all", [-4, -2, 0, 2, 4], [0, 0.375, 0.75, 0.75]),
    ],
)
def test_equal_widths_span_the_range_and_empty_parcels_interpolate(whose, edges, rates):
    approved = pd.DataFrame({"pd": expit([-4, 0, 0]), "bad": [0, 0, 1], "weight": [1, 1, 3]})
    inferrer = reject_inferrer(
        "parceling", score_col="pd", n_parcels=4, spacing="width", range=whose
    )
    inferrer.fit(approved, pd.DataFrame({"pd": expit([-2, 4])}))
    assert inferrer.parcel_edges_ == pytest.approx(edges)
    assert inferrer.parcel_rates_ == pytest.approx(rates)


def test_two_stage_regresses_the_score_on_approval_and_parcels_the_blend():
    # Weighted, a has mean 0.7 and variance 0.02; s has mean 2 and covariance 0.1 with a.
    a, s = np.array([0.5, 0.7, 0.7, 0.9]), np.array([1, 1.5, 2.5, 3])
    approved = pd.DataFrame({"pd": expit(-s), "accept": a, "bad": [1, 1, 0, 0]})
    rejected = pd.DataFrame({"pd": expit([-3.0, -3.0]), "accept": [0.1, 0.95]})
    inferrer = reject_inferrer("two_stage", score_col="pd", accept_score_col="accept", n_parcels=2)
    result = inferrer.infer(approved, rejected)

    assert (inferrer.slope_, inferrer.intercept_) == pytest.approx((5, -1.5))
    assert inferrer.parcel_edges_[-1] == pytest.approx(-logit(0.1 * expit(3) + 0.9 * expit(-1)))
    assert result["bad"].tolist()[4:] == [1, 0]


def test_reweighting_divides_by_the_chance_of_approval_and_clips_it():
    approved = pd.DataFrame({"band": ["a"] * 4000 + ["b"] * 1000, "bad": [0, 1] * 2500})
    rejected = pd.DataFrame({"band": ["a"] * 1000 + ["b"] * 3000})
    for clip, expected in ((0.05, [1.25, 4]), (0.5, [1.25, 2])):
        result = reject_inferrer("reweighting", clip=clip).infer(approved, rejected)
        assert result.groupby("band")["weight"].mean().tolist() == pytest.approx(expected, rel=0.01)


def test_reclassification_corrects_a_label_that_the_features_contradict():
    approved = pd.DataFrame({"x": [0, 1] * 50, "pd": [0.1, 0.9] * 50, "bad": [0, 1] * 50})
    rejected = pd.DataFrame({"x": [0, 1, 1], "pd": [0.1, 0.9, 0.1]})
    inferrer = reject_inferrer("reclassification", score_col="pd", features=["x"], threshold=0.5)
    assert inferrer.infer(approved, rejected)["bad"].tolist()[100:] == [0, 1, 1]
    assert inferrer.n_iter_ == 2


def test_self_learning_labels_in_rounds_and_leaves_out_the_doubtful():
    approved = pd.DataFrame(
        {"x": np.repeat([0, 1, 2], 40), "bad": [0] * 40 + [0, 1] * 20 + [1] * 40}
    )
    approved["pd"] = 0.1 + 0.4 * approved["x"]
    rejected = pd.DataFrame({"x": [0, 1, 2], "pd": [0.1, 0.5, 0.6]})
    inferrer = reject_inferrer("self_learning", score_col="pd", features=["x"])
    rows = inferrer.infer(approved, rejected).query("inferred")
    assert rows[["x", "bad"]].to_numpy().tolist() == [[0, 0], [2, 1]]


def test_extrapolation_takes_the_bad_rate_of_the_nearest_loans():
    approved = pd.DataFrame({"x": [1, 2, 3, 10, 11, 12], "bad": [0, 0, 1, 1, 1, 0]})
    inferrer = reject_inferrer("extrapolation", n_neighbors=3)
    rows = inferrer.infer(approved, pd.DataFrame({"x": [0, 13]})).query("inferred")
    assert rows["weight"].tolist() == pytest.approx([1 / 3, 2 / 3, 2 / 3, 1 / 3])


def test_heckman_recovers_the_model_that_it_assumes():
    rng = np.random.default_rng(0)
    x, instrument, u, other = rng.standard_normal((4, 40_000))
    bad = -0.8 + 0.5 * x + 0.6 * u + 0.8 * other > 0
    passed = u < 0.3 - 0.5 * x + instrument
    everyone = pd.DataFrame({"x": x, "bad": bad, "old": instrument})
    inferrer = reject_inferrer("heckman", old_score_col="old")
    inferrer.fit(everyone[passed], everyone[~passed].drop(columns="bad"))
    assert inferrer.rho_ == pytest.approx(0.6, abs=0.2)
    # Only curvature identifies ρ, so the estimate is loose. Ignoring ρ would give under half.
    assert inferrer.reject_bad_rate_ == pytest.approx(bad[~passed].mean(), abs=0.1)


@pytest.mark.parametrize("rho", [-0.9, 0, 0.4, 0.9])
def test_the_conditional_normal_matches_scipy(rho):
    points = np.array([[-1.5, 0.3], [0.7, -2.0], [2.0, 2.0], [-2.0, -2.5]])
    joint = multivariate_normal(cov=[[1, rho], [rho, 1]], seed=0).cdf(points)
    assert conditional_normal(*points.T, rho) == pytest.approx(joint / ndtr(points[:, 1]), abs=1e-3)


def test_the_pre_score_defaults_to_a_scorecard_of_the_approved():
    approved, rejected = small_lender()
    features = ["income", "debt"]
    card = Scorecard().fit(approved[features], approved["bad"])
    rows = reject_inferrer("fuzzy", features=features).fit(approved, rejected).apply(rejected)
    assert rows["weight"][::2].tolist() == pytest.approx(
        card.predict_proba(rejected[features])[:, 1]
    )

    points = np.asarray(card.points(rejected[features]))
    hard = reject_inferrer("hard", features=features, cutoff=np.median(points))
    labels = hard.fit(approved, rejected).apply(rejected)["bad"]
    assert labels.tolist() == (points <= np.median(points)).tolist()
