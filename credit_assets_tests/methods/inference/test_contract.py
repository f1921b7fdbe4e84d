"""What holds for every method."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from credit_assets import InputError, reject_inferrer
from credit_assets.methods.inference import METHODS
from credit_assets_tests.methods.inference.lenders import (
    FEATURES,
    SCALING,
    as_points,
    bad_weights,
    small_lender,
)

APPROVED, REJECTED = small_lender()
LABELLING = [name for name in METHODS if name not in ("none", "reweighting")]
DRAWN = ("simple", "hard_cutoff", "parceling", "two_stage", "reclassification")
every_method = pytest.mark.parametrize("method", METHODS)


def make(method, **parameters):
    shared = {"features": FEATURES, "score_col": "pd", "weight_col": "w"}
    return reject_inferrer(method, **shared | parameters)


def infer(method, approved=APPROVED, rejected=REJECTED, **parameters):
    return make(method, **parameters).infer(approved, rejected)


def assert_same(left, right, tolerance=1e-8):
    assert_frame_equal(bad_weights(left), bad_weights(right), rtol=0, atol=tolerance)


@every_method
@pytest.mark.parametrize("source", [{}, {"score_col": None}, {"features": None}])
def test_the_approved_come_first_unchanged_and_the_weights_add_up(method, source):
    approved, rejected = APPROVED.copy(), REJECTED.copy()
    result = infer(method, approved, rejected, **source)

    assert_frame_equal(approved, APPROVED)
    assert_frame_equal(rejected, REJECTED)
    first, rest = result[: len(approved)], result[len(approved) :]
    assert_frame_equal(first[approved.columns], approved.reset_index(drop=True))
    assert not first["inferred"].any() and rest["inferred"].all()
    assert result["bad"].isin([0, 1]).all() and (result["weight"] >= 0).all()
    if method != "reweighting":
        assert first["weight"].equals(first["w"])
    totals = bad_weights(rest)["weight"]
    assert np.allclose(totals, rejected.set_index("key")["w"][totals.index])
    if method != "self_learning":
        assert len(totals) == (len(rejected) if method in LABELLING else 0)


@every_method
def test_row_order_and_the_index_mean_nothing(method):
    def shuffled(frame):
        return frame.sample(frac=1, random_state=1).set_axis([7] * len(frame))

    for source in ({}, {"features": None}, {"id_col": "key"}):
        moved = infer(method, shuffled(APPROVED), shuffled(REJECTED), **source)
        assert_same(moved, infer(method, **source))


@every_method
@pytest.mark.parametrize("empty", [REJECTED[:0], pd.DataFrame()])
def test_no_rejects_give_the_approved(method, empty):
    inferrer = make(method, reject_rate=0.3)
    result = inferrer.infer(APPROVED, empty)
    expected = APPROVED.assign(weight=APPROVED["w"], inferred=False).reset_index(drop=True)
    assert_frame_equal(result, expected)
    assert inferrer.reject_bad_rate_ is None
    assert len(inferrer.apply(REJECTED)) >= (method in LABELLING)


@every_method
def test_a_parcel_of_one_class_is_ordinary(method):
    approved = APPROVED.assign(bad=APPROVED["bad"] * (APPROVED["pd"] > 0.12))
    result = infer(method, approved)
    assert np.isfinite(result["weight"]).all() and result["bad"].isin([0, 1]).all()


@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("none", "simple")])
def test_missing_scores_follow_the_policy(method):
    rejected = REJECTED.assign(pd=REJECTED["pd"].mask(np.arange(len(REJECTED)) < 7))
    with pytest.raises(InputError, match="missing for 7 of"):
        infer(method, rejected=rejected, features=None)

    def under(policy, frame=rejected):
        return infer(method, rejected=frame, features=None, missing_score=policy)

    assert_same(under("drop"), under("raise", rejected[7:]))
    assert_same(under(0.4), under("raise", rejected.fillna({"pd": 0.4})))
    assert_same(under("overall_rate"), under(np.average(APPROVED["bad"], weights=APPROVED["w"])))


@every_method
@pytest.mark.parametrize("features", [FEATURES, None])
def test_one_score_in_any_form_gives_one_answer(method, features):
    tables = [f.assign(good=1 - f["pd"], score=as_points(f["pd"])) for f in (APPROVED, REJECTED)]
    expected = infer(method, *tables, features=features)
    assert_same(infer(method, *tables, features=features, score_col="good"), expected)
    assert_same(infer(method, *tables, features=features, score_col="score", **SCALING), expected)


@pytest.mark.parametrize("method", LABELLING)
def test_the_reject_rate_sets_the_rejects_share_of_the_weight(method):
    result = infer(method, reject_rate=0.2)
    assert np.average(result["inferred"], weights=result["weight"]) == pytest.approx(0.2)


@pytest.mark.parametrize("method", LABELLING)
def test_a_higher_factor_makes_the_rejects_worse(method):
    plain, harsh = (make(method, bad_rate_factor=e).fit(APPROVED, REJECTED) for e in (1, 1.5))
    assert harsh.reject_bad_rate_ > plain.reject_bad_rate_
    rows = harsh.apply(REJECTED)
    assert np.average(rows["bad"], weights=rows["weight"]) == pytest.approx(harsh.reject_bad_rate_)


@every_method
def test_rescaling_the_weights_rescales_the_result(method):
    result = infer(method, *(frame.assign(w=frame["w"] / 1000) for frame in (APPROVED, REJECTED)))
    assert_same(result.assign(weight=result["weight"] * 1000), infer(method))


@pytest.mark.parametrize("method", [name for name in METHODS if name not in DRAWN])
def test_weight_two_equals_a_repeated_row(method):
    repeated = (f.loc[f.index.repeat(f["w"].astype(int))].assign(w=1) for f in (APPROVED, REJECTED))
    assert_same(infer(method, *repeated), infer(method))


@given(
    method=st.sampled_from(list(METHODS)),
    loans=st.integers(2, 30),
    rejects=st.integers(0, 10),
    debt=st.sampled_from([None, np.nan, 0.0, np.inf, 1e12]),
)
def test_tiny_and_odd_tables_give_finite_weights(method, loans, rejects, debt):
    approved = APPROVED[:loans].assign(bad=np.arange(loans) % 2, w=np.arange(loans) % 3 * 0.5 + 0.5)
    tables = [
        f if debt is None else f.assign(debt=debt) for f in (approved, REJECTED[1 : rejects + 1])
    ]
    result = infer(method, *tables, features=["income", "region", "debt"])
    assert np.isfinite(result["weight"]).all() and (result["weight"] >= 0).all()
