import numpy as np
import pandas as pd
import pytest

from credit_assets import InputError
from credit_assets.methods.hashing import hash_keys
from credit_assets.methods.sampling.balancer import METHODS
from credit_assets.pipeline.balancing import balance, check_settings
from credit_assets.pipeline.scorecard import train_scorecard
from credit_assets_tests.pipeline.sampled_lender import (
    FEATURES,
    make_applications,
    settings_with,
    training_sample,
)


@pytest.fixture(scope="module")
def samples():
    applications = make_applications(30_000)
    return [training_sample(applications, settings_with(), name) for name in ("ins", "oos")]


@pytest.mark.parametrize("method", METHODS)
def test_pd_still_matches_the_bad_rate(samples, method):
    ins, oos = samples
    before = ins.copy()
    scorecard = train_scorecard(ins, np.ones(len(ins)), settings_with(balance=method))[0]
    pd.testing.assert_frame_equal(ins, before)
    # About two standard errors on oos.
    for rows, tolerance in ((ins, 0.002), (oos, 0.008)):
        risk = scorecard.predict_proba(rows[list(FEATURES)])[:, 1]
        assert abs(np.average(risk - rows["bad"], weights=rows["weight"])) < tolerance


@pytest.mark.parametrize("method", METHODS[:4])
def test_pairs_stay_whole_and_the_rate_is_met_by_adapted_weight(samples, method):
    ins = samples[0]
    factors = 0.5 + hash_keys(ins["application_id"]) % 7 / 7
    settings = settings_with(balance={"method": method, "target_rate": 0.4})
    rows, new_factors, _ = balance(ins, factors, settings)
    pd.testing.assert_series_equal(rows.dtypes, ins.dtypes)
    np.testing.assert_array_equal(new_factors, 0.5 + hash_keys(rows["application_id"]) % 7 / 7)
    assert np.average(rows["bad"], weights=rows["weight"] * new_factors) == pytest.approx(0.4)

    before, after = (frame[frame["inferred"]].reset_index(drop=True) for frame in (ins, rows))
    pd.testing.assert_frame_equal(before.drop(columns="weight"), after.drop(columns="weight"))
    # Within each class, the rejects keep their share of the weight.
    shares = [
        (frame["weight"] * f * frame["inferred"]).groupby(frame["bad"]).sum()
        / (frame["weight"] * f).groupby(frame["bad"]).sum()
        for frame, f in ((ins, factors), (rows, new_factors))
    ]
    np.testing.assert_allclose(*shares)
    pd.testing.assert_frame_equal(balance(ins, factors, settings).rows, rows)


def test_none_hands_back_the_same_rows(samples):
    assert balance(samples[0], np.ones(len(samples[0])), settings_with()).rows is samples[0]


def test_smotes_fallback_is_told(samples):
    loans = samples[0][~samples[0]["inferred"]]
    few = pd.concat([loans[loans["bad"] == 1][:3], loans[loans["bad"] == 0][:50]])
    messages = balance(few, np.ones(53), settings_with(balance="smote")).messages
    assert "falls back to oversampling" in messages[0]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"method": "smote", "rate": 0.3}, "credit.yaml, balance.rate: unknown key"),
        ({"method": "smote", "target_rate": 30}, "credit.yaml, balance: target_rate must be"),
        ({"method": "adasyn"}, "Allowed: none, undersample"),
        ({"target_rate": 0.3}, "credit.yaml, balance: `method` is missing"),
    ],
)
def test_wrong_settings_are_named(section, message):
    with pytest.raises(InputError, match=message):
        check_settings(settings_with(balance=section))
