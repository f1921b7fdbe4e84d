import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from credit_assets import InputError, SampleSplitter, stratified_sample
from credit_assets.methods.hashing import hash_keys, seeded_uniform

labels = st.lists(st.sampled_from([0.0, 0.0, 1.0, np.nan]), min_size=20, max_size=200)
shares = st.floats(0.1, 0.9)
seeds = st.integers(0, 10_000)


def loans(rows=1000):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "customer": rng.integers(0, rows // 3, rows),
            "home": rng.choice(["own", "rent"], rows),
            "bad": (rng.random(rows) < 0.2).astype(int),
        }
    )


@given(labels, shares, seeds)
def test_no_row_is_lost_or_repeated_and_each_class_gives_its_share(bad, share, seed):
    frame = pd.DataFrame({"row": range(len(bad)), "bad": bad}, index=[7] * len(bad))
    train, test = SampleSplitter(share, random_state=seed).split_df(frame, "bad")
    assert sorted([*train["row"], *test["row"]]) == list(range(len(bad)))
    assert len(test) == round(len(bad) * share)
    for label, count in frame["bad"].fillna(-1).value_counts().items():
        assert abs((test["bad"].fillna(-1) == label).sum() - count * share) < 1


@given(
    st.lists(st.integers(0, 30), min_size=40, max_size=200).filter(lambda g: len(set(g)) > 1), seeds
)
def test_groups_never_cross(groups, seed):
    frame = pd.DataFrame({"customer": groups, "bad": np.arange(len(groups)) % 7 == 0})
    train, test = SampleSplitter(random_state=seed).split_df(frame, "bad", group_col="customer")
    assert len(train) and len(test) and len(train) + len(test) == len(frame)
    assert not set(train["customer"]) & set(test["customer"])


def test_groups_come_close_to_the_size_and_the_bad_rate():
    frame = loans(6000)
    _, test = SampleSplitter(random_state=1).split_df(frame, "bad", group_col="customer")
    assert len(test) == pytest.approx(1800, abs=10)
    assert test["bad"].mean() == pytest.approx(frame["bad"].mean(), abs=0.01)


def test_rows_without_a_group_are_split_one_by_one():
    frame = loans().assign(customer=None)
    assert len(SampleSplitter().split_df(frame, "bad", group_col="customer")[1]) == 300


@pytest.mark.parametrize("keys", [{}, {"id_col": "id"}, {"group_col": "customer"}])
def test_row_order_changes_nothing(keys):
    frame, splitter = loans(), SampleSplitter(random_state=5)
    shuffled = frame.sample(frac=1, random_state=1).reset_index(drop=True)
    first, second = (set(splitter.split_df(f, "bad", **keys)[1]["id"]) for f in (frame, shuffled))
    assert first == second


def test_the_test_rows_are_the_pipelines_highest_draws():
    frame, splitter = loans(), SampleSplitter(stratify=False, random_state=3000)
    highest = set(np.argsort(seeded_uniform(hash_keys(frame["id"].astype(str)), 3000))[700:])
    assert set(splitter.split_df(frame, "bad", id_col="id")[1]["id"]) == highest
    assert set(splitter.split_indices(frame["id"], frame["bad"])[1]) == highest


def test_rows_that_look_alike_are_drawn_independently():
    frame = loans()
    _, X_test, _, _ = SampleSplitter(random_state=0).split(frame[["home"]], frame["bad"])
    assert (X_test["home"] == "own").mean() == pytest.approx(0.5, abs=0.1)


def test_arrays_stay_aligned_and_a_single_class_is_fine():
    X = np.arange(40).reshape(20, 2)
    X_train, X_test, y_train, y_test = SampleSplitter().split(X, X[:, 0] % 4)
    assert (X_train[:, 0] % 4 == y_train).all() and (X_test[:, 0] % 4 == y_test).all()
    assert len(SampleSplitter().split(X, np.zeros(20))[1]) == 6


def test_any_column_is_carried_through():
    frame = loans(30).assign(tags=[["a"]] * 30, day=pd.Timestamp("2024-01-01"))
    parts = SampleSplitter().split_df(frame, "bad")
    pd.testing.assert_frame_equal(pd.concat(parts).sort_index(), frame)


@given(labels, st.integers(1, 20), seeds)
def test_a_stratified_sample_keeps_the_shares_to_a_row(bad, n, seed):
    frame = pd.DataFrame({"row": range(len(bad)), "bad": np.nan_to_num(bad)}, index=[0] * len(bad))
    sample = stratified_sample(frame, "bad", n=n, random_state=seed)
    assert len(sample) == sample["row"].nunique() == n
    assert abs(sample["bad"].sum() - n * frame["bad"].mean()) < 1


@pytest.mark.parametrize("kinds", [[0, 5], ["b", "a"], [-1, 1]])
def test_a_sample_is_each_classs_highest_draws(kinds):
    frame = pd.DataFrame({"id": range(20_000), "kind": np.repeat(kinds, [15_000, 5000])})
    frame["draw"] = seeded_uniform(hash_keys(frame["id"]), 7)
    highest = frame.groupby("kind")["draw"].rank(pct=True) > 0.9
    sample = stratified_sample(frame, "kind", frac=0.1, random_state=7, id_col="id")
    pd.testing.assert_frame_equal(sample, frame[highest])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: SampleSplitter().split_df(f, "bda"), "Did you mean 'bad'"),
        (lambda f: SampleSplitter().split(f, [0, 1]), "each of the 30 rows"),
        (lambda f: SampleSplitter().split_df(f[:1], "bad"), "at least 2"),
        (lambda f: stratified_sample(f, "bad"), "either n"),
        (lambda f: stratified_sample(f, "bad", n=31), r"\[1, 30\]"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call(loans(30))
