import numpy as np
import pytest
from scipy.stats import beta
from sklearn.metrics import brier_score_loss

from credit_assets.errors import InputError
from credit_assets.methods.metrics import brier, calibration_table


def test_brier_equals_scikit_learn():
    y, predicted, weight = [0, 1, 1, 0], [0.2, 0.7, 0.4, 0.1], [1, 0.5, 2, 3]
    expected = brier_score_loss(y, predicted, sample_weight=weight)
    assert brier(y, predicted, weight) == pytest.approx(expected)


@pytest.mark.parametrize("weight", [1, 4.75])
def test_jeffreys_test_by_band(weight):
    y = [0] * 50 + [1] * 12 + [0] * 38
    table = calibration_table(y, [0.02] * 50 + [0.1] * 50, [weight] * 100, bands=2)
    assert table["observed_rate"].tolist() == pytest.approx([0, 0.24])
    assert table["p_value"].tolist() == pytest.approx(
        beta.cdf([0.02, 0.1], [0.5, 12.5], [50.5, 38.5])
    )
    assert table["lower"].tolist() == pytest.approx([0, beta.ppf(0.025, 12.5, 38.5)])


def test_no_bads_never_say_that_risk_is_understated():
    table = calibration_table([0] * 1600, [0, 1e-7] * 800, bands=2)
    assert table["p_value"].tolist() == [0.5, 0.5]


def test_given_bands_are_kept():
    table = calibration_table([1, 0, 0], [0.5, 0.1, 0.3], [1, 1, 3], bands=["B", "A", "B"])
    assert table["band"].tolist() == ["A", "B"]
    assert table["predicted_rate"].tolist() == pytest.approx([0.1, 0.35])
    assert table["observed_rate"].tolist() == [0, 0.25]


def test_sampling_the_goods_keeps_the_test_at_its_level():
    random = np.random.default_rng(0)
    bad = random.random((1000, 2000)) < 0.05
    sampled = bad | (random.random(bad.shape) < 0.2)
    y, band = bad[sampled], np.nonzero(sampled)[0]
    table = calibration_table(y, np.full(len(y), 0.05), np.where(y, 1, 5), band)
    assert 0.025 < (table["p_value"] < 0.05).mean() < 0.07


def test_no_loans():
    assert calibration_table([], []).empty
    assert np.isnan(brier([], []))


def test_points_are_not_probabilities():
    with pytest.raises(InputError, match="holds 600"):
        calibration_table([0, 1], [600, 500])
