import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from credit_assets import InputError, Scorecard


def rows_of(card, feature):
    return card.table_.query("feature == @feature").set_index("bin")


def published_points(card, X):
    codes = card.bin_codes(X)
    return pd.DataFrame({f: rows_of(card, f)["points"].to_numpy()[codes[f]] for f in codes})


def test_a_score_is_the_sum_of_the_published_points_and_fixes_pd(card, loans):
    X = loans[0]
    points = card.points(X)
    assert points.dtype == np.int64
    assert (points == published_points(card, X).sum(axis=1)).all()
    good, bad = card.predict_proba(X).T
    np.testing.assert_allclose(np.log(good / bad), np.log(50) + (points - 600) * np.log(2) / 20)


def test_the_regression_is_scikit_learns_on_the_tables_woe(classic, loans):
    card, (X, y, weight) = classic, loans
    codes = card.bin_codes(X)
    woe = pd.DataFrame({f: rows_of(card, f)["woe"].to_numpy()[codes[f]] for f in codes})
    pd.testing.assert_frame_equal(card.woe(X), woe)
    peer = LogisticRegression(C=1e9, tol=1e-10, solver="newton-cholesky").fit(woe, 1 - y, weight)
    np.testing.assert_allclose(card.summary_["coefficient"], peer.coef_[0], rtol=1e-4)
    exact = 600 + (peer.decision_function(woe) - np.log(50)) * 20 / np.log(2)
    assert np.abs(card.points(X) - exact).max() < 0.5 * len(card.features_)
    assert np.average(card.predict_proba(X)[:, 1] - y, weights=weight) == pytest.approx(0, abs=1e-3)


def test_standard_errors_by_hand():
    # The slope is the log odds ratio, of variance 1/a + 1/b + 1/c + 1/d, over the gap in WoE.
    X, y = pd.DataFrame({"x": np.repeat([0, 1], 100)}), np.repeat([1, 0, 1, 0], [50, 50, 20, 80])
    error = np.sqrt(1 / 50 + 1 / 50 + 1 / 20 + 1 / 80) / np.log(4)
    assert Scorecard(fit="woe").fit(X, y).summary_["standard_error"][0] == pytest.approx(
        error, rel=1e-3
    )
    padded = Scorecard(fit="woe").fit(
        pd.concat([X] * 5), np.tile(y, 5), observed=np.arange(1000) < 200
    )
    assert padded.summary_["standard_error"][0] == pytest.approx(error, rel=1e-3)


def test_no_weight_is_lost_on_missing_or_special_rows(card, loans):
    X, y, weight = loans
    totals = card.table_.groupby("feature")[["rows", "weight", "bads"]].sum()
    np.testing.assert_allclose(totals, [[len(X), weight.sum(), weight @ y]] * len(totals))
    missing, special = rows_of(card, "income").loc["Missing"], rows_of(card, "dti").loc["Special 0"]
    assert missing["weight"] == pytest.approx(weight[X["income"].isna()].sum())
    assert special["bads"] == pytest.approx((weight * y)[X["dti"] == 0].sum())


def test_the_printed_cuts_are_the_real_ones(card, loans):
    dti = loans[0]["dti"]
    for label, rows in rows_of(card, "dti")["rows"].iloc[:-3].items():
        lower, upper = map(float, label[1:-1].split(", "))
        assert rows == ((dti >= lower) & (dti < upper) & (dti != 0)).sum()


@pytest.mark.parametrize(("feature", "value"), [("dti", -999), ("dti", None), ("job", "pilot")])
def test_what_training_never_saw_scores_as_average_risk_and_is_flagged(card, loans, feature, value):
    usual = loans[0].head(3)
    changed = usual.assign(**{feature: value})
    assert not card.score_frame(usual)["unseen"].any()
    scores = card.score_frame(changed, feature_points=True)
    assert scores["unseen"].all()
    assert (card.woe(changed)[feature] == 0).all()
    summary, table = card.summary_.set_index("feature").loc[feature], rows_of(card, feature)
    assert (scores[f"{feature}_points"] == summary["unseen_points"]).all()
    mean_odds = np.average(2.0 ** (-table["points"] / 20), weights=table["weight"])
    assert -20 * np.log2(mean_odds) - 1 < summary["unseen_points"] < summary["mean_points"] + 1


def test_reasons_are_the_features_furthest_below_their_mean(card, loans):
    X, _, weight = loans
    points = published_points(card, X)
    gaps = (points - np.average(points, axis=0, weights=weight)).head(300)
    expected = [[*row[row < 0].sort_values().index, *[""] * 4][:4] for _, row in gaps.iterrows()]
    assert card.reasons(X.head(300)).fillna("").to_numpy().tolist() == expected
    assert card.score_frame(X)["reason_1"].dtype == "category"


def test_a_row_scores_the_same_alone_and_in_any_dtype(card, loans):
    X = loans[0].head(40)
    batch = card.score_frame(X)
    records = X.astype(object).where(X.notna(), None).to_dict("records")
    alone = pd.concat([card.score_frame(pd.DataFrame([row])) for row in records], ignore_index=True)
    pd.testing.assert_frame_equal(alone, batch)
    for other in (
        X.convert_dtypes(dtype_backend="pyarrow"),
        X.convert_dtypes().iloc[:, ::-1],
        X.astype({"branch": float, "job": "category", "owner": int}),
        X.astype({"branch": str, "owner": str}),
        X.to_numpy(),
    ):
        pd.testing.assert_frame_equal(card.score_frame(other), batch)
    assert card.score_frame(X.head(0)).shape == (0, 7)


def test_the_model_ignores_row_order_index_and_dtypes(card, loans):
    X, y, weight = loans
    order = np.random.default_rng(1).permutation(len(X))
    shuffled = X.iloc[order].convert_dtypes().astype({"job": "category"}).set_axis([0] * len(X))
    before = shuffled.copy()
    assert clone(card).fit(shuffled, y.iloc[order], weight[order]).to_json() == card.to_json()
    pd.testing.assert_frame_equal(shuffled, before)


def test_weight_two_is_a_repeated_row_and_scale_is_nothing(card, loans):
    X, y, _ = loans
    counts = np.random.default_rng(2).integers(0, 3, len(X))
    repeated = clone(card).fit(X.loc[X.index.repeat(counts)], y.repeat(counts))
    for scale in (1, 1e-6, 370.1):
        weighted = clone(card).fit(X, y, counts * scale)
        assert weighted.bins_ == repeated.bins_
        assert (weighted.points(X) == repeated.points(X)).all()


def test_a_rejects_two_rows_share_its_weight():
    X = pd.DataFrame({"x": [1, 1, 2, 2, 9, 9]})
    weight, observed = [9, 1, 8, 2, 0.3, 0.7], [True] * 4 + [False] * 2
    card = Scorecard(fit="woe", min_bin_size=0.05).fit(X, [0, 1] * 3, weight, observed)
    assert card.table_["bad_rate"][:2].tolist() == pytest.approx([0.1, 2.7 / 11])
    card = Scorecard(fit="woe", min_bin_size=0).fit(X, [0, 1] * 3, weight, observed)
    assert card.table_.loc[2, ["rows", "observed_rows", "weight"]].tolist() == [2, 0, 1]
    assert card.predict_proba(X)[::2, 1] == pytest.approx([0.1, 0.2, 0.7], abs=0.01)
    assert not card.score_frame(X)["unseen"].any()


def test_inferred_labels_cannot_make_a_feature_look_real(loans):
    X, y, _ = loans
    observed = np.arange(len(X)) < 3000
    y = y.where(observed, X["noise"])
    assert "noise" in Scorecard().fit(X, y).features_
    for fit, reason in {"joint": "only inferred", "woe": "low IV"}.items():
        assert Scorecard(fit=fit).fit(X, y, observed=observed).dropped_["noise"].startswith(reason)


@pytest.mark.parametrize("fit", ["joint", "woe"])
def test_features_are_dropped_with_their_reasons_unless_kept(fit):
    rng = np.random.default_rng(3)
    a, b, noise = rng.normal(size=(3, 6000))
    X = pd.DataFrame({"a": a, "twin": a + 0.1 * noise, "turned": 0.7 * a + 0.7 * b, "flat": 1})
    X["day"] = pd.Timestamp("2024-01-01")
    y = rng.random(6000) < 1 / (1 + np.exp(1 - 1.5 * a + 0.5 * X["turned"]))
    card = Scorecard(fit=fit).fit(X, y)
    assert len(card.features_) == 1
    reasons = [reason.split(":")[0] for reason in card.dropped_.values()]
    flat = "low IV" if fit == "woe" else "adds too little"
    assert reasons == ["high correlation", "wrong sign", flat, "a date or duration"]
    assert set(card.dropped_table_["feature"]) == set(card.dropped_) - {"day"}
    with pytest.warns(UserWarning, match="stays by `keep`, but has the wrong sign"):
        kept = Scorecard(fit=fit, keep=["a", "twin", "turned", "flat"]).fit(X, y)
    assert kept.features_ == ["a", "twin", "turned", "flat"]
    assert kept.summary_["coefficient"][2] < 0
    assert Scorecard(fit=fit, min_iv=50).fit(X[["turned", "a"]], y).features_ == ["a"]


def test_the_target_left_among_the_features_is_dropped(card, loans):
    X, y, weight = loans
    leaky = X.assign(bad=y, good=1 - y, status=y.map({0: "paid", 1: None}))
    fitted = clone(card).fit(leaky, y.to_numpy(), weight)
    assert {fitted.dropped_[name][:4] for name in ("bad", "good", "status")} == {"leak"}
    assert (fitted.points(X) == card.points(X)).all()
    by_name = clone(card).fit(X.assign(bad=y, w=weight), "bad", "w")
    assert by_name.to_json() == card.to_json()
    with pytest.raises(InputError, match="no feature"):
        Scorecard().fit(y.to_frame(), y)


def test_integer_coded_categories_are_not_ordered_as_numbers(card, loans):
    X, y, _ = loans
    coded = Scorecard(max_bins=2, categorical="branch").fit(X[["branch"]], y)
    assert coded.bins_["branch"].groups == (("0", "2"), ("1", "3"))


def test_manual_cuts_and_groups_stay_and_empty_or_one_class_bins_are_finite():
    X = pd.DataFrame({"x": np.arange(100), "c": list("abcd") * 25})
    card = Scorecard(cuts={"x": [-5, 1, 50]}, groups={"c": [["a", "z"], ["b"]]}, keep=["c"])
    with pytest.warns(UserWarning, match=r"\[-inf, -5\) holds 0.00%"):
        card.fit(X, X["x"] >= 50)
    assert rows_of(card, "x")["bad_rate"].fillna(-1).tolist() == [-1, 0, 0, 1, -1]
    assert rows_of(card, "c").index[:2].tolist() == ["a, z", "b"]
    assert np.isfinite(card.table_[["woe", "iv", "points"]]).all(axis=None)
    assert card.predict(X).tolist() == [0] * 50 + [1] * 50


def test_a_trend_per_feature(loans):
    X, y, _ = loans
    with pytest.warns(UserWarning, match="same points"):
        card = Scorecard(monotonic={"dti": "decreasing"}, keep=["dti"]).fit(X, y)
    for name in ("dti", "income"):
        assert rows_of(card, name)["bad_rate"][:-1].is_monotonic_decreasing


def test_a_large_fit_reaches_the_same_optimum_from_its_warm_start(card, loans, monkeypatch):
    monkeypatch.setattr("credit_assets.methods.scorecard.regression._WARM_UP_ROWS", 1000)
    monkeypatch.setattr("credit_assets.methods.scorecard.regression._CHUNK_ROWS", 700)
    assert clone(card).fit(*loans).to_json() == card.to_json()


def test_refitting_moves_only_the_points_and_calibration_brings_them_back(card, loans):
    X, y, weight = loans
    heavy = weight * (1 + 3 * y)
    refitted = Scorecard.from_json(card.to_json()).refit_coefficients(X, y, heavy)
    pd.testing.assert_frame_equal(*(c.table_.drop(columns="points") for c in (card, refitted)))
    for rows_weight in (heavy, weight):
        error = np.average(refitted.predict_proba(X)[:, 1] - y, weights=rows_weight)
        assert error == pytest.approx(0, abs=2e-3)
        refitted.calibrate(X, y, weight)


def test_a_refit_never_turns_a_feature_round(card, loans):
    X, y, weight = loans
    turned = weight * np.where(X["owner"] & (y == 1), 12, 1)
    refitted = Scorecard.from_json(card.to_json()).refit_coefficients(X, y, turned)
    assert rows_of(refitted, "owner")["points"].nunique() == 1


def test_points_is_both_a_parameter_and_a_method(loans):
    X, y, _ = loans
    card = clone(Scorecard(points=700))
    assert repr(card) == "Scorecard(points=700)"
    high = card.fit(X, y).points(X)
    low = card.set_params(points=500).fit(X, y).points(X)
    assert card.get_params()["points"] == 500
    assert np.mean(high - low) == pytest.approx(200, abs=0.5)
    assert cross_val_score(card, X, y, cv=2, scoring="roc_auc").min() > 0.7


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"points": "high"}, {}, "points must be"),
        ({"monotonic": "up"}, {}, "Allowed"),
        ({"keep": ["incme"]}, {}, "keep: .* Did you mean 'income'"),
        ({"cuts": {"dti": [1, 0]}}, {}, "cuts of 'dti' must increase"),
        ({}, {"y": np.zeros(4000)}, "needs goods and bads"),
        ({}, {"y": np.full(4000, np.nan)}, "missing in 4,000 rows"),
        ({}, {"y": [0, 1]}, "one value for each"),
        ({}, {"sample_weight": -np.ones(4000)}, "not negative"),
        ({}, {"observed": np.zeros(4000)}, "true in some"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_earlier_fit(
    card, loans, parameters, arguments, message
):
    X, y, _ = loans
    fitted = Scorecard.from_json(card.to_json()).set_params(**parameters)
    with pytest.raises(InputError, match=message):
        fitted.fit(X, **{"y": y} | arguments)
    assert (fitted.points(X) == card.points(X)).all()
