"""Exact nearest neighbours, fast enough to clean a hundred thousand rows."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator

from credit_assets.methods.inference.regression import one_thread
from credit_assets.methods.inputs import Floats

_TREE_AXES = 7
_BLOCK_ROWS = 96
_TILE_ROWS = 1024
_SPARE_LANES = 2

Found = tuple[Floats, NDArray[np.intp]]


class Neighbours(BaseEstimator):
    """The part of scikit-learn's NearestNeighbors that imbalanced-learn's samplers call.

    Trees only help with a few axes. Beyond that, the points are cut into tiles that fit the cache,
    and single-precision products give each query's least distance per *lane*: the points that hold
    one position in their tiles. The k nearest points lie in the k nearest lanes, and only those
    lanes, with a few to spare for rounding, are measured again in double precision.
    """

    def __init__(self, n_neighbors: int = 3, n_jobs: int = -1) -> None:
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs

    def fit(self, X: Floats, y: Any = None) -> Self:
        self.points_ = np.ascontiguousarray(X, dtype=np.float64)
        return self

    def kneighbors(
        self, X: Floats, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        queries, k = np.ascontiguousarray(X, dtype=np.float64), n_neighbors or self.n_neighbors
        workers = effective_n_jobs(self.n_jobs)
        if self.points_.shape[1] <= _TREE_AXES:
            found = KDTree(self.points_).query(queries, range(1, k + 1), workers=workers)
        else:
            search = partial(_search, self.points_, _tiles(self.points_), k)
            blocks = np.split(queries, range(_BLOCK_ROWS, len(queries), _BLOCK_ROWS))
            with one_thread(), ThreadPoolExecutor(workers) as pool:
                found = tuple(map(np.concatenate, zip(*pool.map(search, blocks), strict=True)))
        return found if return_distance else found[1]

    def kneighbors_graph(self, X: Floats) -> csr_array:
        """Who neighbours whom. imbalanced-learn recognises a neighbour search by this method."""
        nearest = self.kneighbors(X, return_distance=False).ravel()
        starts = np.arange(len(X) + 1) * self.n_neighbors
        return csr_array((np.ones(len(nearest)), nearest, starts), (len(X), len(self.points_)))


def nearest_others(points: Floats, rows: NDArray[np.intp], k: int) -> NDArray[np.intp]:
    """The k nearest points to each of `rows`, apart from itself."""
    nearest = Neighbours(k + 1).fit(points).kneighbors(points[rows], return_distance=False)
    # Among exact copies a row need not come first, or be listed at all.
    others_first = np.argsort(nearest == rows[:, None], axis=1, kind="stable")
    return np.take_along_axis(nearest, others_first[:, :k], axis=1)


def _tiles(points: Floats) -> NDArray[np.float32]:
    """Matrices whose product with [q, 1] is |p|² − 2·q·p: the squared distance, less |q|²."""
    count, axes = points.shape
    width = min(_TILE_ROWS, count)
    padded = np.zeros((-(-count // width) * width, axes + 1), dtype=np.float32)
    padded[:count, :-1] = -2 * points
    padded[:count, -1] = np.einsum("ij,ij->i", points, points)
    padded[count:, -1] = 1e30
    return padded.reshape(-1, width, axes + 1).transpose(0, 2, 1).copy()


def _search(points: Floats, tiles: NDArray[np.float32], k: int, queries: Floats) -> Found:
    left = np.column_stack([queries, np.ones(len(queries))]).astype(np.float32)
    least = left @ tiles[0]
    product = np.empty_like(least)
    for tile in tiles[1:]:
        np.minimum(least, np.matmul(left, tile, out=product), out=least)

    width = least.shape[1]
    kept = min(k + _SPARE_LANES, width)
    lanes = np.sort(np.argpartition(least, kept - 1, axis=1)[:, :kept], axis=1)
    candidates = np.hstack([lanes + start for start in range(0, len(points), width)])
    gaps = points.take(candidates, axis=0, mode="clip")
    gaps -= queries[:, None, :]
    squared = np.einsum("qca,qca->qc", gaps, gaps)
    squared[candidates >= len(points)] = np.inf
    best = np.argsort(squared, axis=1, kind="stable")[:, :k]
    return np.sqrt(np.take_along_axis(squared, best, 1)), np.take_along_axis(candidates, best, 1)
