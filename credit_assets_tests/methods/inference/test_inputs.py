"""How the pre-score, the columns and the parameters are read."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from credit_assets import InputError, reject_inferrer
from credit_assets_tests.methods.inference.lenders import FEATURES, as_points, small_lender

APPROVED, REJECTED = small_lender(2000)


def fuzzy_pd(approved, rejected, **parameters):
    inferrer = reject_inferrer("fuzzy", score_col="score", **parameters).fit(approved, rejected)
    return inferrer.apply(rejected)["weight"].to_numpy()[::2]


@pytest.mark.parametrize("sign", [1, -1])
def test_points_without_a_scaling_are_fitted_on_the_approved(sign):
    approved, rejected = (f.assign(score=sign * as_points(f["pd"])) for f in (APPROVED, REJECTED))
    model = LogisticRegression(C=np.inf, tol=1e-10)
    model.fit(approved[["score"]] / 20 - sign * 27, approved["bad"])
    expected = model.predict_proba(rejected[["score"]] / 20 - sign * 27)[:, 1]
    assert fuzzy_pd(approved, rejected) == pytest.approx(expected, abs=1e-4)


def test_a_declared_direction_that_the_outcomes_contradict_is_refused():
    inferrer = reject_inferrer("fuzzy", score_col="pd", score_direction="high_good")
    with pytest.raises(InputError, match="clearly show that 'pd' is 'high_bad'"):
        inferrer.fit(APPROVED, REJECTED)


def test_a_weak_probability_is_read_by_its_level_and_not_by_a_chance_ranking():
    approved = pd.DataFrame({"score": np.linspace(0.09, 0.11, 200), "bad": ([1] + [0] * 9) * 20})
    assert np.corrcoef(approved["score"], approved["bad"])[0, 1] < 0
    assert fuzzy_pd(approved, pd.DataFrame({"score": [0.12]})) == pytest.approx([0.12])


def test_an_uncalibrated_probability_is_read_by_its_clear_ranking():
    approved, rejected = (f.assign(score=expit(f["log_odds"] + 4)) for f in (APPROVED, REJECTED))
    assert fuzzy_pd(approved, rejected) == pytest.approx(rejected["score"].to_numpy())


def test_default_features_leave_out_roles_ids_dates_and_one_sided_columns():
    columns = {"income": [1.0, 2.0], "loan_id": [1, 2], "day": pd.to_datetime(["2024-01-01"] * 2)}
    approved = pd.DataFrame({**columns, "weight": 1, "old": 5, "rate": 0.1, "y": [0, 1]})
    rejected = pd.DataFrame({**columns, "weight": 1, "old": 5})
    inferrer = reject_inferrer(target_col="y", old_score_col="old")
    assert inferrer.infer(approved, rejected)["y"].tolist() == [0, 1, 1, 0, 1, 0]
    assert inferrer.features_ == ["income"]


def test_a_rejects_own_outcome_is_never_read():
    inferrer = reject_inferrer(features=FEATURES)
    assert inferrer.infer(APPROVED, REJECTED.assign(bad="?")).equals(
        inferrer.infer(APPROVED, REJECTED)
    )


@pytest.mark.parametrize(
    ("method", "parameters", "message"),
    [
        ("parcels", {}, "Allowed: none, simple, hard_cutoff, fuzzy, parceling"),
        ("parceling", {"n_parcel": 5}, "Did you mean 'n_parcels'"),
        ("parceling", {"spacing": "log"}, "Allowed: quantile, width"),
        ("fuzzy", {"reject_rate": 1}, r"reject_rate must be a number in \(0, 1\)"),
        ("fuzzy", {"points": 600}, "all three of points, odds and pdo"),
        ("fuzzy", {"missing_score": "skip"}, "Allowed: raise, drop, overall_rate"),
        ("auto", {"features": "income"}, "must be a list"),
    ],
)
def test_a_wrong_name_or_parameter_says_what_is_allowed(method, parameters, message):
    with pytest.raises(InputError, match=message):
        reject_inferrer(method, **parameters)


@pytest.mark.parametrize(
    ("approved", "rejected", "parameters", "message"),
    [
        (APPROVED[:0], REJECTED, {}, "approved table is empty"),
        (APPROVED.assign(bad=0), REJECTED, {}, r"Both good \(0\) and bad"),
        (APPROVED.assign(bad=np.nan), REJECTED, {}, "'bad' is missing in"),
        (APPROVED, REJECTED.drop(columns="debt"), {}, "rejected table has no column 'debt'"),
        (APPROVED, REJECTED.assign(debt=np.nan), {}, "'debt' is missing for 100% of the rejects"),
        (APPROVED, REJECTED, {"old_score_col": "logodds"}, "Did you mean 'log_odds'"),
        (APPROVED, REJECTED, {"knock_out_col": "w"}, "'w' must hold only true and false"),
        (APPROVED.assign(weight=2), REJECTED, {"weight_col": "w"}, "would overwrite"),
    ],
)
def test_a_wrong_table_is_refused_by_name(approved, rejected, parameters, message):
    with pytest.raises(InputError, match=message):
        reject_inferrer(features=FEATURES, **parameters).infer(approved, rejected)
