import numpy as np
import pandas as pd
from scipy.stats import kstest

from credit_assets.methods.hashing import _scramble, hash_keys, hash_rows, seeded_uniform


def test_the_mixer_gives_splitmix64s_published_first_output():
    assert _scramble(np.zeros(1, np.uint64))[0] == 0xE220A8397B1DCDAF


def test_keys_hash_as_pandas_3_hashed_them():
    # Should pandas ever change its hash, customers would move between ins and oos.
    assert hash_keys(["a", "b"]).tolist() == [13950350942979735504, 12688059582079114975]


def test_a_key_is_its_text_whatever_the_dtype():
    spellings = [[7, 12], [7.0, 12.0], ["7", "12"], pd.Categorical(["7", "12"])]
    assert len({tuple(hash_keys(keys)) for keys in spellings}) == 1


def test_rows_hash_by_content():
    frame = pd.DataFrame({"x": [1.0, np.nan, 1.0], "c": ["a", None, "b"]})
    other_dtypes = frame.astype({"x": "Int64", "c": "category"})[::-1]
    assert hash_rows(frame).tolist() == hash_rows(other_dtypes)[::-1].tolist()
    assert len(set(hash_rows(frame))) == 3


def test_draws_are_uniform_and_independent_between_seeds():
    hashes = hash_keys(np.arange(20_000))
    first, second = seeded_uniform(hashes, 3000), seeded_uniform(hashes, 3001)
    assert kstest(first, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03
