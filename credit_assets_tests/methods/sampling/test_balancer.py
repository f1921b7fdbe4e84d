import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import (
    EditedNearestNeighbours,
    NearMiss,
    RandomUnderSampler,
    TomekLinks,
)
from sklearn.linear_model import LogisticRegression

from credit_assets import InputError, SampleBalancer
from credit_assets.methods.sampling.balancer import METHODS, BalancingWarning

RESIZERS = METHODS[:4]


def standardised(rows=600, axes=10, bad_rate=0.15, seed=0):
    rng = np.random.default_rng(seed)
    y = (np.arange(rows) < rows * bad_rate).astype(int)
    X = rng.normal(size=(rows, axes)) + 0.4 * y[:, None]
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def mixed(rows=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "income": np.where(rng.random(rows) < 0.2, np.nan, rng.lognormal(10, 1, rows)),
            "dti": np.where(rng.random(rows) < 0.2, -1, rng.uniform(5, 6, rows)).astype("float32"),
            "age": rng.integers(18, 80, rows),
            "cards": pd.array(rng.choice([0, 1, 5, None], rows), dtype="Int64"),
            "term": pd.array(rng.choice([12, 36, None], rows), dtype="int32[pyarrow]"),
            "ratio": pd.Series(rng.random(rows), dtype=object),
            "home": pd.Categorical(rng.choice(["own", "rent", None], rows)),
            "city": rng.choice(["a", "b", "c"], rows),
            "phone": rng.random(rows) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
        }
    ).set_axis([0] * rows)
    return X, pd.Series(np.arange(rows) % 6 == 0, index=X.index, name="bad", dtype="int8")


@given(st.sampled_from(RESIZERS), st.floats(0.05, 0.95), st.floats(0.1, 0.9))
def test_the_target_rate_is_met_to_a_row_from_either_side(method, target, start):
    X, y = standardised(200, 3, start)
    _, new = SampleBalancer(method, target, random_state=0).fit_resample(X, y)
    assert abs(new.sum() - target * len(new)) <= 0.5
    assert len(new) >= len(y) if method in ("oversample", "smote") else len(new) <= len(y)


@pytest.mark.parametrize("method", RESIZERS)
def test_weighted_rows_meet_it_by_weight(method):
    X, y = standardised()
    weights = np.where(y == 1, 1, 4.75) * np.linspace(0.5, 2, len(y))
    balancer = SampleBalancer(method, 0.3, random_state=0)
    _, new = balancer.fit_resample(X, y, sample_weight=weights)
    assert np.average(new, weights=balancer.sample_weight_) == pytest.approx(0.3)


@pytest.mark.parametrize("axes", [3, 12])
@pytest.mark.parametrize(
    ("method", "peer"),
    [
        ("undersample", RandomUnderSampler(random_state=4)),
        ("oversample", RandomOverSampler(random_state=4)),
        ("smote", SMOTE(random_state=4)),
        ("nearmiss", NearMiss()),
        ("tomek", TomekLinks()),
        ("enn", EditedNearestNeighbours()),
    ],
)
def test_the_rows_are_imbalanced_learns_whatever_the_units(method, peer, axes):
    X, y = standardised(axes=axes)
    units = 10.0 ** np.arange(axes)
    ours, _ = SampleBalancer(method, random_state=4).fit_resample(X * units, y)
    theirs, _ = peer.fit_resample(X, y)
    assert len(theirs) != len(X)
    in_order = [rows[rows[:, 0].argsort()] for rows in (ours / units, theirs)]
    np.testing.assert_allclose(*in_order, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_types_are_kept_and_each_row_names_its_source(method):
    X, y = mixed()
    balancer = SampleBalancer(method, random_state=0)
    X_new, y_new = balancer.fit_resample(X, y)
    pd.testing.assert_series_equal(X_new.dtypes, X.dtypes)
    sources, real = balancer.sample_indices_, ~balancer.synthetic_
    pd.testing.assert_series_equal(y_new, y.take(sources).reset_index(drop=True))
    pd.testing.assert_frame_equal(X_new[real], X.take(sources).reset_index(drop=True)[real])


def test_smote_blends_measurements_only():
    X, y = mixed()
    balancer = SampleBalancer("smote", random_state=0, special_values={"dti": [-1]})
    new = balancer.fit_resample(X, y)[0][balancer.synthetic_]
    sources = X.take(balancer.sample_indices_[balancer.synthetic_]).set_axis(new.index)
    assert ((new["dti"] == -1) | new["dti"].between(5, 6)).all()
    assert (new["age"] != sources["age"]).mean() > 0.5
    pd.testing.assert_frame_equal(new.isna(), sources.isna())
    unblended = ["home", "city", "phone", "day"]
    pd.testing.assert_frame_equal(new[unblended], sources[unblended])


def test_smote_with_too_few_bads_oversamples_and_says_so():
    balancer = SampleBalancer("SMOTE")
    with pytest.warns(BalancingWarning, match="only 3, so it falls back to oversampling"):
        _, y = balancer.fit_resample(*standardised(100, 2, 0.03))
    assert (balancer.method_, y.mean()) == ("oversample", 0.5)


def test_enn_keeps_a_good_whose_copies_are_mostly_good():
    X, y = np.zeros((10, 1)), np.arange(10) == 0
    assert len(SampleBalancer("enn").fit_resample(X, y)[1]) == 10


def test_it_is_a_step_of_an_imbalanced_learn_pipeline():
    X, y = standardised()
    model = make_pipeline(SampleBalancer("random", random_state=0), LogisticRegression()).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() > 2 * y.mean()


@pytest.mark.parametrize(
    ("balancer", "y", "message"),
    [
        (SampleBalancer("adasyn"), [0, 1], "Allowed: undersample, oversample, smote"),
        (SampleBalancer(), [0, 0], "no bads"),
        (SampleBalancer(), [0, None], "missing"),
        (SampleBalancer(), [0, 1, 1], "each of the 2 rows"),
    ],
)
def test_mistakes_are_named(balancer, y, message):
    with pytest.raises(InputError, match=message):
        balancer.fit_resample([[1], [2]], y)
