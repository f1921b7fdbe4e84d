import numpy as np
import pytest
from scipy.spatial.distance import cdist

from credit_assets.methods import neighbours


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(neighbours, "_TILE_ROWS", 256)


@pytest.mark.parametrize(("rows", "axes"), [(3, 12), (33, 12), (1401, 12), (701, 2)])
@pytest.mark.parametrize("k", [4, 25, 40])
def test_the_nearest_are_those_of_a_full_search(rows, axes, k):
    rng = np.random.default_rng(0)
    points, queries = rng.lognormal(size=(rows, axes)), rng.lognormal(size=(300, axes))
    distances, positions = neighbours.nearest(points, queries, k)
    full = cdist(queries, points)
    np.testing.assert_array_equal(positions, full.argsort()[:, :k])
    np.testing.assert_allclose(distances, np.sort(full)[:, :k])


def test_a_row_among_its_copies_is_not_its_own_neighbour():
    rows = np.arange(20)
    assert (neighbours.nearest_others(np.zeros((20, 9)), rows, 3) != rows[:, None]).all()


@pytest.mark.parametrize("axes", [3, 10])
def test_isolation_agrees_with_counting(axes):
    rng = np.random.default_rng(1)
    points, radii = rng.normal(size=(600, axes)), rng.uniform(0, axes / 3, 600)
    others_within = (cdist(points, points) <= radii[:, None]).sum(axis=1) - 1
    np.testing.assert_array_equal(neighbours.is_isolated(points, radii, 3), others_within < 3)
