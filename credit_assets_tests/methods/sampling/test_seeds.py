import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from credit_assets import InputError, Scorecard, scan_seeds
from credit_assets.methods.hashing import hash_keys, seeded_uniform
from credit_assets.methods.metrics import stability_index


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    return pd.DataFrame(
        {
            "id": np.arange(2000),
            "x": x.round(1),
            "noise": rng.normal(size=2000),
            "bad": (x + rng.logistic(size=2000) > 1.5).astype(int),
            "late": np.arange(2000) >= 1600,
            "weight": rng.integers(1, 4, 2000),
        }
    )


def samples_of(loans, seed):
    ins = seeded_uniform(hash_keys(loans["id"]), seed) < 0.7
    return {
        "ins": loans[ins & ~loans["late"]],
        "oos": loans[~ins & ~loans["late"]],
        "oot": loans[loans["late"]],
    }


def test_a_weighted_score_gives_the_figures_of_repeated_rows(loans):
    scan = scan_seeds(loans, "bad", "x", oot="late", seeds=[1, 2], id_col="id", weight_col="weight")
    assert len(scan) == 6
    for row in scan.itertuples():
        parts = samples_of(loans, row.seed)
        assert row.rows == len(parts[row.sample])
        ins, own = (
            parts[s].loc[parts[s].index.repeat(parts[s]["weight"])] for s in ("ins", row.sample)
        )
        x, bad = own["x"], own["bad"]
        assert row.bad_rate == pytest.approx(bad.mean())
        assert row.auc == pytest.approx(roc_auc_score(bad, x))
        assert row.ks == pytest.approx(ks_2samp(x[bad == 1], x[bad == 0], method="asymp").statistic)
        assert row.psi == pytest.approx(stability_index(ins["x"], x))
        riskiest = bad.groupby(x).transform("mean").iloc[np.argsort(-x.to_numpy())]
        in_tenth = np.clip(len(x) / 10 - np.arange(len(x)), 0, 1)
        assert row.lift == pytest.approx(np.average(riskiest, weights=in_tenth) / bad.mean())


def test_points_and_row_order_change_nothing(loans):
    other = loans.assign(x=600 - 20 * loans["x"]).sample(frac=1, random_state=0)
    first, second = (scan_seeds(f, "bad", score="x", id_col="id") for f in (loans, other))
    pd.testing.assert_frame_equal(first, second)
    assert first["seed"].unique().tolist() == list(range(3000, 3050))
    assert first["auc"].nunique() > 90


def test_a_fitted_model_is_used_as_it_stands(loans):
    model = LogisticRegression().fit(loans[["x"]], loans["bad"])
    by_score = scan_seeds(loans, "bad", score="x", seeds=[1])
    pd.testing.assert_frame_equal(scan_seeds(loans, "bad", model=model, seeds=[1]), by_score)


def test_an_unfitted_model_learns_from_ins_alone(loans):
    model, features = make_pipeline(StandardScaler(), LogisticRegression()), ["x", "noise"]
    roles = {"oot": "late", "id_col": "id", "weight_col": "weight"}
    scan = scan_seeds(loans, "bad", model=model, seeds=[7], **roles).set_index("sample")
    assert not hasattr(model[-1], "coef_")
    ins, oos, _ = samples_of(loans, 7).values()
    model.fit(ins[features], ins["bad"], logisticregression__sample_weight=ins["weight"])
    risk = model.predict_proba(oos[features])[:, 1]
    expected = roc_auc_score(oos["bad"], risk, sample_weight=oos["weight"])
    assert scan.loc["oos", "auc"] == pytest.approx(expected)


def test_a_scorecard_is_a_model_fitted_or_not(loans):
    frame = loans[["x", "bad"]]
    for model in (Scorecard(), Scorecard().fit(frame[["x"]], frame["bad"])):
        assert scan_seeds(frame, "bad", model=model, seeds=[1])["auc"].between(0.65, 0.85).all()


def test_a_sample_without_bads_has_no_auc(loans):
    loans.loc[loans["late"], "bad"] = 0
    oot = scan_seeds(loans, "bad", "x", oot="late", seeds=[1]).iloc[-1]
    assert oot["bad_rate"] == 0 and np.isnan(oot["auc"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either score"),
        ({"score": "x", "oot": "weight"}, "true or false"),
        ({"score": "x", "seeds": 50}, "must list them"),
        ({"score": "x", "ins_share": 70}, "ins_share"),
        ({"model": "x"}, "use score="),
    ],
)
def test_mistakes_are_named(loans, options, message):
    with pytest.raises(InputError, match=message):
        scan_seeds(loans, "bad", **options)
