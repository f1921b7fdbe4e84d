import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB

from credit_assets import DistributionAdaptation, InputError
from credit_assets.methods.adaptation import sides

# `hybrid` is the mean of two of these, which a test shows.
METHODS = ["auto", "covariate_shift", "density_ratio", "kliep"]
SHIFT = np.array([0.5, -0.3, 0.0])
seeds = st.integers(0, 10_000)


def normals(seed=0, rows=1000, target_rows=None, shift=SHIFT):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 3)), rng.normal(size=(target_rows or rows, 3)) + shift


def error_of_logs(weights, train):
    return np.sqrt(np.mean((np.log(weights) - (train @ SHIFT - SHIFT @ SHIFT / 2)) ** 2))


def applicants(seed, rows, drift=0.0):
    rng = np.random.default_rng(seed)
    income = rng.lognormal(10 + drift / 2, 0.5, rows).round(-4)
    return pd.DataFrame(
        {
            "income": np.where(rng.random(rows) < 0.1 + drift / 4, np.nan, income),
            "cards": rng.integers(0, 4, rows),
            "home": rng.choice(
                ["own", "rent", None], rows, p=[0.6 - drift / 2, 0.3 + drift / 2, 0.1]
            ),
        }
    )


def weights_of(method, *arguments, **parameters):
    return DistributionAdaptation(method, **parameters).fit(*arguments).weights_


@settings(max_examples=15)
@given(seeds, st.integers(20, 2000), st.integers(20, 2000))
def test_without_drift_auto_gives_ones_at_any_size(seed, rows, target_rows):
    train, target = normals(seed, rows, target_rows, shift=0)
    assert (weights_of("auto", train, target) == 1).all()
    assert (weights_of("auto", train.repeat(4, axis=0), target.repeat(2, axis=0)) == 1).all()


@settings(max_examples=10)
@given(seeds, st.lists(st.integers(-6, 9), min_size=3, max_size=3))
def test_a_gaussian_shift_is_recovered_in_any_units(seed, exponents):
    train, target = normals(seed, 6000, 3000)
    units = 10.0 ** np.array(exponents)
    weights = weights_of("covariate_shift", (train + 40) * units, (target + 40) * units)
    assert error_of_logs(weights, train) < 0.1
    np.testing.assert_allclose(weights, weights_of("covariate_shift", train, target), rtol=1e-6)


@pytest.mark.parametrize("estimator", [None, GaussianNB()])
def test_rows_beyond_the_fitted_sample_get_their_weights_too(monkeypatch, estimator):
    monkeypatch.setattr(sides, "MAX_SAMPLE_ROWS", 8000)
    train, target = normals(rows=40_000, target_rows=5000)
    weights = weights_of("covariate_shift", train, target, estimator=estimator)
    assert error_of_logs(weights, train) < 0.1


def test_kliep_takes_more_rows_than_it_fits_on():
    train, target = normals(rows=8000)
    assert error_of_logs(weights_of("kliep", train, target), train) < 0.3


def test_a_change_of_spread_is_seen():
    train, target = normals(rows=4000, shift=0)
    weights = weights_of("auto", train, target * [0.7, 1, 1])
    assert np.average(train[:, 0] ** 2, weights=weights) == pytest.approx(0.49, abs=0.04)


@pytest.mark.parametrize("method", METHODS[1:])
def test_each_method_removes_most_of_a_shift(method):
    train, target = normals(rows=2000)
    fitted = DistributionAdaptation(method).fit(train, target)
    left = np.average(train, axis=0, weights=fitted.weights_) - target.mean(axis=0)
    assert np.linalg.norm(left) < 0.3 * np.linalg.norm(SHIFT)
    assert fitted.weights_.mean() == pytest.approx(1)
    assert fitted.shift_["feature"].tolist() == ["x0", "x1", "x2"]
    assert fitted.shift_["after"][0] < fitted.shift_["before"][0] / 4
    # Φ(|shift| / √2)
    assert fitted.domain_auc_ == pytest.approx(0.66, abs=0.025)


@pytest.mark.parametrize("method", ["density_ratio", "kliep"])
def test_kernels_see_a_shape_that_means_and_variances_miss(method):
    rng = np.random.default_rng(0)
    target = rng.choice([-0.9, 0.9], 1500) + rng.normal(0, 0.44, 1500)
    shift = DistributionAdaptation(method).fit(rng.normal(size=1500), target).shift_
    assert shift["after"][0] < shift["before"][0] / 3


@pytest.mark.parametrize("method", ["density_ratio", "kliep"])
def test_kernels_find_no_drift_among_repeat_customers(method):
    train, target = normals(rows=600, shift=0)
    assert weights_of(method, train.repeat(3, axis=0), target).std() < 0.25
    assert weights_of(method, train, train).std() < 0.05


@pytest.mark.parametrize("method", METHODS[1:])
def test_rare_flags_and_long_tails_are_not_taken_for_drift(method):
    rng = np.random.default_rng(0)
    rows = np.hstack([rng.random((6000, 12)) < 0.02, rng.lognormal(size=(6000, 6))])
    assert DistributionAdaptation(method).fit(rows[:3000], rows[3000:]).effective_share_ > 0.95


@pytest.mark.parametrize("method", METHODS[1:])
def test_one_category_gets_the_ratio_of_its_shares(method):
    train, target = pd.DataFrame({"home": [*"ab"] * 400}), pd.DataFrame({"home": [*"abbb"] * 150})
    np.testing.assert_allclose(weights_of(method, train, target)[:2], [0.5, 1.5], atol=0.06)


def test_a_special_code_is_a_level_and_not_an_outlier():
    train, target = normals(rows=5000)
    train[::4, 0] = target[::4, 0] = 9999
    weights = weights_of("covariate_shift", train, target, special_values={"x0": [9999]})
    plain = train[:, 0] != 9999
    assert error_of_logs(weights[plain], train[plain]) < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_row_order_index_and_dtypes_change_nothing(method):
    train, target = applicants(0, 500), applicants(1, 400, drift=0.6)
    rng = np.random.default_rng(0)
    weights, order = rng.uniform(0.5, 2, 500), rng.permutation(500)
    other = train.take(order).set_axis([0] * 500).astype({"income": "Float64", "cards": object})
    other["home"] = pd.Categorical(other["home"], ["rent", "unused", "own"])
    other_target = target[::-1].convert_dtypes(dtype_backend="pyarrow").iloc[:, ::-1]
    expected = weights_of(method, train, target, weights)
    assert expected.std() > 0.2
    np.testing.assert_allclose(
        weights_of(method, other, other_target, weights[order]), expected[order]
    )


def test_sample_weights_undo_a_biased_sampling_on_either_side():
    biased, fair = (pd.DataFrame({"home": [*levels] * 500}) for levels in ("abbb", "ab"))
    undo = np.where(biased["home"] == "a", 3.0, 1.0)
    assert weights_of("auto", biased, fair).std() > 0.3
    assert (weights_of("auto", biased, fair, undo) == 1).all()
    assert (weights_of("auto", fair, biased, None, undo) == 1).all()


def test_auto_tempers_the_clipped_odds_to_the_effective_size():
    train, target = normals(shift=3 * SHIFT)
    odds, auto = (
        weights_of("covariate_shift", train, target),
        DistributionAdaptation().fit(train, target),
    )
    assert odds.max() / odds.min() == pytest.approx(100)
    np.testing.assert_allclose(auto.weights_, odds**auto.power_ / np.mean(odds**auto.power_))
    assert 800 <= auto.weights_.sum() ** 2 / (auto.weights_**2).sum() < 800.01
    assert auto.effective_size_ == pytest.approx(800)


def test_hybrid_is_the_mean_of_the_first_two():
    pair = normals(rows=300)
    halves = [weights_of(method, *pair) for method in ("covariate_shift", "density_ratio")]
    np.testing.assert_allclose(weights_of("hybrid", *pair), np.mean(halves, axis=0))


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_columns_give_finite_weights(method):
    train = pd.DataFrame(
        {"flat": 1.0, "empty": np.nan, "far": range(40), "name": map(str, range(40))}
    )
    target = train.assign(empty="text", far=train["far"] + 1e9, name="new", flat=[np.inf, 1] * 20)
    assert weights_of(method, train, target).mean() == pytest.approx(1)


@pytest.mark.parametrize(
    ("parameters", "rows", "message"),
    [
        ({"method": "kde"}, 50, "Allowed: auto, covariate_shift"),
        ({"clip": (10, 0.1)}, 50, "lower limit"),
        ({"method": "KL_divergence"}, 3, "at least 5 rows"),
    ],
)
def test_mistakes_are_named(parameters, rows, message):
    with pytest.raises(InputError, match=message):
        DistributionAdaptation(**parameters).fit(applicants(0, 50), applicants(1, rows))
