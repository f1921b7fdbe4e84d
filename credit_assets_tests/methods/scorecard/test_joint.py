import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone

from credit_assets import InputError, Scorecard

FITS = ("joint", "woe")


def drawn(log_odds):
    return np.random.default_rng(9).random(len(log_odds)) < expit(np.asarray(log_odds))


def normal(rows, names, seed=0):
    return pd.DataFrame(
        np.random.default_rng(seed).normal(size=(rows, len(names))), columns=[*names]
    )


def points_of(card, feature):
    return card.table_.query("feature == @feature").set_index("bin")["points"]


def test_it_finds_the_true_curves_within_the_limits():
    X = normal(30_000, ["line", "valley", "step"])
    truth = -2.5 + 0.6 * X["line"] + 0.4 * X["valley"] ** 2 + (X["step"] > 0.5)
    card = Scorecard().fit(X, drawn(truth))
    assert np.abs(card.predict_proba(X)[:, 1] - expit(truth)).mean() < 0.03
    bins = card.table_.query("rows > 0")
    assert bins.groupby("feature").size().max() == 8 and bins["share"].min() >= 0.005
    assert points_of(card, "line")[:-1].is_monotonic_decreasing
    valley = points_of(card, "valley")[:-1].to_numpy()
    top = valley.argmax()
    assert 0 < top < 7 and (np.diff(valley[: top + 1]) >= 0).all()
    assert (np.diff(valley[top:]) <= 0).all()

    obeying = Scorecard(max_bins=3, min_bin_size=0.2, monotonic="increasing").fit(X, drawn(truth))
    bins = obeying.table_.query("rows > 0")
    assert bins.groupby("feature").size().max() <= 3 and bins["share"].min() >= 0.2
    assert points_of(obeying, "valley")[:-1].is_monotonic_decreasing


def test_a_feature_stays_by_what_it_adds_and_not_by_its_own_iv():
    z = normal(20_000, ["risk", "bias"])
    X = pd.DataFrame({"reading": z["risk"] + z["bias"], "bias": z["bias"]})
    y = drawn(z["risk"] - 0.1 * z["bias"] - 1.5)
    assert Scorecard().fit(X, y).features_ == ["reading", "bias"]
    assert Scorecard(min_iv=0.02).fit(X, y).dropped_["bias"].startswith("low IV")


def bankrupts():
    """Bankrupts are a little riskier, though less so than their bureau score says."""
    X = normal(8000, ["bureau"]).assign(bankrupt=np.resize([1.0] + [0.0] * 9, 8000))
    X["bureau"] -= X["bankrupt"]
    return X, -X["bureau"] - 0.8 * X["bankrupt"] - 1.5


def test_a_bankruptcy_never_earns_points_unless_it_is_kept_and_warned_about():
    X, log_odds = bankrupts()
    y = drawn(log_odds)
    assert y[X["bankrupt"] == 1].mean() > y.mean()
    card = Scorecard().fit(X, y)
    assert card.dropped_["bankrupt"].startswith("wrong sign")
    without = Scorecard().fit(X[["bureau"]], y)
    assert np.abs(card.predict_proba(X) - without.predict_proba(X)).mean() < 0.015
    with pytest.warns(UserWarning, match="'bankrupt' stays by `keep`, but has the wrong sign"):
        assert Scorecard(keep=["bankrupt"]).fit(X, y).summary_["coefficient"][1] < 0


def test_a_telling_blank_does_not_hide_a_wrong_sign():
    X, log_odds = bankrupts()
    blank = X.index % 10 == 5
    X.loc[blank, "bankrupt"] = np.nan
    y = drawn(log_odds + 2 * blank)
    asked = pd.DataFrame({"bureau": 0, "bankrupt": [0, 1, None]})
    sound = Scorecard().fit(X, drawn(log_odds + 2 * blank + 2 * (X["bankrupt"] == 1)))
    for card in (Scorecard().fit(X, y), sound.refit_coefficients(X, y)):
        clean, bankrupt, unknown = card.points(asked)
        assert clean == bankrupt > unknown + 30
    with pytest.warns(UserWarning, match="wrong sign"):
        Scorecard(keep=["bankrupt"]).fit(X, y)


def test_a_kept_trend_that_the_data_contradict_is_warned_about():
    X = normal(2000, "ab")
    with pytest.warns(UserWarning, match="all its intervals get the same points"):
        Scorecard(monotonic={"a": "decreasing"}, keep=["a"]).fit(X, drawn(X["a"] + X["b"]))


@pytest.mark.parametrize("fit", FITS)
def test_noise_stays_out(fit):
    X = normal(4000, [f"x{i}" for i in range(100)])
    card = Scorecard(fit=fit).fit(X, drawn(0.6 * (X["x0"] - X["x1"]) - 2))
    assert card.features_[:2] == ["x0", "x1"] and len(card.features_) <= 3
    assert card.summary_["p_value"][:2].max() < 1e-6


def test_the_coefficient_is_the_slope_of_points_on_woe_and_vif_is_the_textbooks(card, loans):
    X, _, weight = loans
    scores, woe = card.score_frame(X, feature_points=True), card.woe(X)
    summary = card.summary_.set_index("feature")
    for name in card.features_:
        slope = np.polyfit(woe[name], scores[f"{name}_points"], 1, w=np.sqrt(weight))[0]
        rounding = 0.5 / woe[name].std()
        assert summary["coefficient"][name] * 20 / np.log(2) == pytest.approx(slope, abs=rounding)
    covariance = np.cov(woe.T, aweights=weight)
    vif = np.diag(np.linalg.inv(covariance)) * np.diag(covariance)
    np.testing.assert_allclose(summary["vif"], vif, atol=0.01)


def test_the_order_of_the_columns_changes_no_bin(card, loans):
    X, y, weight = loans
    assert clone(card).fit(X.iloc[:, ::-1], y, weight).bins_ == card.bins_


@pytest.mark.parametrize("fit", FITS)
def test_two_good_blanks_earn_nothing(fit):
    X = normal(5000, ["x"])
    y = drawn(X["x"] - 0.5)
    X.loc[np.flatnonzero(~y)[:2], "x"] = np.nan
    card = Scorecard(fit=fit).fit(X, y)
    assert points_of(card, "x")["Missing"] - card.summary_["mean_points"][0] < 4


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("blank_share", [0, 0.1])
def test_missing_values_go_where_they_are_put(fit, blank_share):
    X = normal(3000, ["x"]).assign(home=np.resize(["own", "rent", "other"], 3000))
    y = drawn(X["x"] + (X["home"] == "rent") + 2 * (X["home"] == "other") - 2)
    X = X.mask(normal(3000, ["x", "home"], seed=1).rank(pct=True) < blank_share)
    asked = pd.DataFrame({"x": [None, 9, -0.3], "home": [None, "other", "rent"]})
    for options, twin in (
        ({"missing": "worst"}, 1),
        ({"missing": {"x": -0.3, "home": "rent"}}, 2),
        ({"missing": {"x": -0.3}, "groups": {"home": [["rent", None]]}}, 2),
    ):
        card = Scorecard.from_json(Scorecard(fit=fit, **options).fit(X, y).to_json())
        for change in (card.calibrate, card.refit_coefficients):
            scores = card.score_frame(asked)
            assert scores["points"][0] == scores["points"][twin] and not scores["unseen"].any()
            change(X, y, 1 + y)
        assert card.points(asked)[0] == card.points(asked)[twin]
    with pytest.raises(InputError, match="'rnet' is no value of 'home'"):
        Scorecard(missing={"home": "rnet"}).fit(X, y)


@pytest.mark.parametrize("fit", FITS)
def test_a_level_of_under_ten_applications_is_stored_nowhere(fit):
    employer = np.repeat(["Big", "Large", "Ten Ltd", "Nine Ltd"], [500, 500, 10, 9])
    X = pd.DataFrame({"employer": employer, "noise": employer[::-1]})
    y = drawn((employer == "Big") - 1.0)
    twice = np.append(np.arange(len(X)), np.flatnonzero(employer == "Nine Ltd"))
    rejected = employer[twice] == "Nine Ltd"
    for card in (
        Scorecard(fit=fit).fit(X, y, np.full(len(X), 50)),
        Scorecard(fit=fit).fit(X.iloc[twice], y[twice], application_id=twice),
        Scorecard(fit=fit).fit(X.iloc[twice, :1], y[twice], 1 - rejected / 2, ~rejected),
    ):
        assert "Nine" not in card.to_json() and "Ten Ltd" in card.to_json()
        assert card.score_frame(X)["unseen"][employer == "Nine Ltd"].all()


def test_fit_is_both_a_parameter_and_a_method(loans):
    card = clone(Scorecard().set_params(fit="woe"))
    assert repr(card) == "Scorecard(fit='woe')"
    assert card.fit(*loans).table_.query("rows > 0").groupby("feature").size().max() <= 6
    with pytest.raises(InputError, match="Allowed: joint, woe"):
        Scorecard(fit="boosted").fit(*loans)


def test_features_that_overlap_in_a_small_sample_do_not_all_pass_for_noise():
    z = normal(600, ["common", *"abcdefghijklmnop"], seed=3)
    X = z.drop(columns="common").add(0.8 * z["common"], axis=0)
    truth = 0.7 * z["common"] - 1
    card = Scorecard().fit(X, drawn(truth))
    # The best single feature correlates at 0.62 with the truth, and the mean of all at 0.95.
    assert np.corrcoef(card.points(X), truth)[0, 1] < -0.85


def test_labels_drawn_at_random_are_shrunk_like_any_others():
    X = normal(3000, "abc")
    y = drawn(0.5 * X.sum(axis=1) - 1.5)
    plain = Scorecard().fit(X, y)
    inferred = Scorecard().fit(X, y, observed=X.index % 3 == 0)
    assert np.abs(inferred.predict_proba(X) - plain.predict_proba(X)).max() < 0.01


def test_a_number_that_would_turn_round_keeps_the_part_that_follows_its_own_trend():
    X = normal(20_000, ["limit", "bill"])
    X["bill"] += X["limit"]
    y = drawn(-1.5 * X["limit"] + 0.6 * X["bill"].clip(lower=0) + (X["bill"] < -2) - 1.5)
    points = points_of(Scorecard().fit(X, y), "bill")[:-1]
    assert points.is_monotonic_increasing and points.iloc[-1] > points.iloc[0] + 15
