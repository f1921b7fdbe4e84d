"""Exact nearest neighbours, fast enough to clean a hundred thousand rows."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray
from scipy.spatial import KDTree

from credit_assets.methods.inputs import Flags, Floats, Positions
from credit_assets.methods.ridge import one_thread

_TREE_AXES = 7
_QUERIES_A_THREAD = 1024
_BLOCK_ROWS = 128
_TILE_ROWS = 4096
_SPARE_LANES = 2
_BUNDLE = 8
_ROUNDING = 1e-12

_cores = cache(cpu_count)

Found = tuple[Floats, Positions]


def nearest(points: Floats, queries: Floats, k: int) -> Found:
    """The distances and positions of each query's k nearest points, or of all if there are fewer.

    Trees only help with a few axes. Beyond that, the points are cut into tiles that fit the cache,
    and single-precision products give each query's least distance per *lane*: the points that hold
    one position in their tiles. The k nearest points lie in the k nearest lanes, and only those
    lanes, with a few to spare for rounding, are measured again in double precision.
    """
    points, k = np.ascontiguousarray(points), min(k, len(points))
    if points.shape[1] <= _TREE_AXES or not len(queries):
        return KDTree(points).query(queries, range(1, k + 1), workers=_cores())
    parts = np.array_split(queries, min(_cores(), math.ceil(len(queries) / _QUERIES_A_THREAD)))
    with one_thread(), ThreadPoolExecutor(len(parts)) as pool:
        found = (pool.map if len(parts) > 1 else map)(
            partial(_search, points, _tiles(points), k), parts
        )
        distances, positions = map(np.concatenate, zip(*chain(*found), strict=True))
    return distances, positions


def nearest_others(points: Floats, rows: Positions, k: int) -> Positions:
    """The k nearest points to each of `rows`, apart from itself."""
    _, found = nearest(points, points[rows], k + 1)
    # Among exact copies a row need not come first, or be listed at all.
    others_first = np.argsort(found == rows[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, others_first[:, :k], axis=1)


def is_isolated(points: Floats, radii: Floats, k: int) -> Flags:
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
    width = math.ceil(count / math.ceil(count / _TILE_ROWS))  # equal tiles leave the least padding
    width += -width % _BUNDLE
    padded = np.zeros((math.ceil(count / width) * width, axes + 1), dtype=np.float32)
    padded[:count, :-1] = -2 * points
    padded[:count, -1] = np.einsum("ij,ij->i", points, points)
    padded[count:, -1] = 1e30
    return padded.reshape(-1, width, axes + 1).transpose(0, 2, 1).copy()


def _search(points: Floats, tiles: NDArray[np.float32], k: int, queries: Floats) -> list[Found]:
    # Fresh memory for each block would cost as much as its products.
    found, scratch = [], np.empty((2, _BLOCK_ROWS, tiles.shape[2]), np.float32)
    for block in np.split(queries, range(_BLOCK_ROWS, len(queries), _BLOCK_ROWS)):
        left = np.column_stack([block, np.ones(len(block))]).astype(np.float32)
        least, product = scratch[:, : len(block)]
        np.matmul(left, tiles[0], out=least)
        for tile in tiles[1:]:
            np.minimum(least, np.matmul(left, tile, out=product), out=least)
        found.append(_measure(points, block, _smallest(least, k + _SPARE_LANES), tiles.shape[2], k))
    return found


def _measure(points: Floats, queries: Floats, lanes: Positions, width: int, k: int) -> Found:
    starts = np.arange(0, len(points), width)
    candidates = (starts[:, None] + np.sort(lanes)[:, None, :]).reshape(len(queries), -1)
    gaps = points.take(candidates, axis=0, mode="clip")
    gaps -= queries[:, None, :]
    squared = np.einsum("qca,qca->qc", gaps, gaps)
    squared[candidates >= len(points)] = np.inf
    best = np.argsort(squared, axis=1, kind="stable")[:, :k]
    return np.sqrt(np.take_along_axis(squared, best, 1)), np.take_along_axis(candidates, best, 1)


def _smallest(values: NDArray[np.float32], count: int) -> Positions:
    """The columns of each row's `count` smallest values, in any order. It may spoil `values`."""
    rows, bundles = np.arange(len(values))[:, None], values.shape[1] // _BUNDLE
    if count > bundles:
        return np.argsort(values, kind="stable")[:, :count]
    if count <= _BUNDLE:  # a few passes of argmin beat a partition
        found = np.empty((len(values), count), dtype=np.intp)
        for column in found.T:
            values[rows[:, 0], values.argmin(axis=1, out=column)] = np.inf
        return found
    # They lie in the bundles of columns with the smallest minima, which are quick to find.
    minima = values.reshape(len(values), _BUNDLE, bundles).min(axis=1)
    best = _argpartition(minima, count)[:, None, :]
    columns = (best + bundles * np.arange(_BUNDLE)[:, None]).reshape(len(values), -1)
    candidates = values.take(columns + rows * values.shape[1])
    return columns[rows, _argpartition(candidates, count)]


def _argpartition(values: NDArray[np.float32], count: int) -> Positions:
    """Three times as fast as numpy's: each column's number rides in its double's unused bits."""
    doubles = values.astype(np.float64)
    bits = doubles.view(np.int64)
    bits |= np.arange(values.shape[1])
    doubles.partition(count - 1)
    return bits[:, :count] & (2**29 - 1)
