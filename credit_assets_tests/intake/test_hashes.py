import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from credit_assets.intake.hashes import NO_KEY, HashIndex, hash_ids


@given(st.lists(st.text("01Aé", min_size=1, max_size=30), min_size=1, unique=True))
def test_an_id_hashes_alike_whatever_its_neighbours(ids):
    together = hash_ids(pa.array(ids)).tolist()
    assert together == [hash_ids(pa.array(ids)[n : n + 1])[0] for n in range(len(ids))]
    assert len(set(together)) == len(ids)


@pytest.mark.parametrize("count", [0, 1, 2, 5000])
@pytest.mark.parametrize("bits", [20, 64])  # small hashes all want the same place
def test_an_index_finds_what_a_dict_finds(count, bits):
    drawn = np.random.default_rng(count).integers(1, 2**bits, 2 * count, dtype=np.uint64)
    hashes = np.insert(np.unique(drawn[:count])[::-1], [0, 0], NO_KEY)
    sought = np.append(drawn, np.uint64(NO_KEY))
    rows = {value: row for row, value in enumerate(hashes.tolist()) if value != NO_KEY}
    assert HashIndex(hashes).find(sought).tolist() == [rows.get(v, -1) for v in sought.tolist()]
