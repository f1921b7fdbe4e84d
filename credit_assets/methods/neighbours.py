"""Exact nearest neighbours, fast enough to clean a hundred thousand rows."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray
from scipy.spatial import KDTree

from credit_assets.methods.inputs import Floats
from credit_assets.methods.ridge import one_thread

_TREE_AXES = 7
_BLOCK_ROWS = 128
_TILE_ROWS = 4096
_SPARE_LANES = 2
_ROUNDING = 1e-12

Found = tuple[Floats, NDArray[np.intp]]


def nearest(points: Floats, queries: Floats, k: int) -> Found:
    """The distances and positions of each query's k nearest points, or of all if there are fewer.

    Trees only help with a few axes. Beyond that, the points are cut into tiles that fit the cache,
    and single-precision products give each query's least distance per *lane*: the points that hold
    one position in their tiles. The k nearest points lie in the k nearest lanes, and only those
    lanes, with a few to spare for rounding, are measured again in double precision.
    """
    points, k = np.ascontiguousarray(points), min(k, len(points))
    if points.shape[1] <= _TREE_AXES or not len(queries):
        return KDTree(points).query(queries, range(1, k + 1), workers=cpu_count())
    blocks = np.split(queries, range(_BLOCK_ROWS, len(queries), _BLOCK_ROWS))
    with one_thread(), ThreadPoolExecutor(cpu_count()) as pool:
        found = pool.map(partial(_search, points, _tiles(points), k), blocks)
        distances, positions = map(np.concatenate, zip(*found, strict=True))
    return distances, positions


def nearest_others(points: Floats, rows: NDArray[np.intp], k: int) -> NDArray[np.intp]:
    """The k nearest points to each of `rows`, apart from itself."""
    _, found = nearest(points, points[rows], k + 1)
    # Among exact copies a row need not come first, or be listed at all.
    others_first = np.argsort(found == rows[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, others_first[:, :k], axis=1)


def is_isolated(points: Floats, radii: Floats, k: int) -> NDArray[np.bool_]:
    """Which points have fewer than k others within their radius.

    Central points are most often others' neighbours, so they are tried first, and a point leaves
    the search once it has enough.
    """
    central_first = points[np.argsort(np.einsum("ij,ij->i", points, points))]
    within = np.zeros(len(points), dtype=np.intp)
    ends = _TILE_ROWS * 3 ** np.arange(12)
    for part in np.split(central_first, ends[ends < len(points)]):
        open_rows = np.flatnonzero(within <= k)  # each point also finds itself
        distances, _ = nearest(part, points[open_rows], k + 1)
        within[open_rows] += (distances <= radii[open_rows, None] + _ROUNDING).sum(axis=1)
    return within <= k


def _tiles(points: Floats) -> NDArray[np.float32]:
    """Matrices whose product with [q, 1] is |p|² − 2·q·p: the squared distance, less |q|²."""
    count, axes = points.shape
    width = -(-count // -(-count // _TILE_ROWS))  # equal tiles leave the least padding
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
    lanes = np.empty((len(queries), min(k + _SPARE_LANES, width)), dtype=np.intp)
    for nearest in lanes.T:  # a few passes of argmin beat one argpartition
        nearest[:] = least.argmin(axis=1)
        least[np.arange(len(queries)), nearest] = np.inf
    starts = np.arange(0, len(points), width)
    candidates = (starts[:, None] + np.sort(lanes)[:, None, :]).reshape(len(queries), -1)
    gaps = points.take(candidates, axis=0, mode="clip")
    gaps -= queries[:, None, :]
    squared = np.einsum("qca,qca->qc", gaps, gaps)
    squared[candidates >= len(points)] = np.inf
    best = np.argsort(squared, axis=1, kind="stable")[:, :k]
    return np.sqrt(np.take_along_axis(squared, best, 1)), np.take_along_axis(candidates, best, 1)
