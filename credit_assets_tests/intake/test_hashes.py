import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from credit_assets.intake.hashes import hash_ids


@given(st.lists(st.text("01Aé", min_size=1, max_size=30), min_size=1, unique=True))
def test_an_id_hashes_alike_whatever_its_neighbours(ids):
    together = hash_ids(pa.array(ids)).tolist()
    assert together == [hash_ids(pa.array(ids)[n : n + 1])[0] for n in range(len(ids))]
    assert len(set(together)) == len(ids)
