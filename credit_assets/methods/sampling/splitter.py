"""Splits and samples that take the rows with the highest seeded draws in each class."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from credit_assets.errors import InputError
from credit_assets.methods.feature_space import as_table
from credit_assets.methods.hashing import hash_keys, seeded_uniform
from credit_assets.methods.inputs import Floats, as_pandas, in_range, require_columns
from credit_assets.methods.sampling.keys import (
    Hashes,
    RandomState,
    as_seed,
    has_repeats,
    row_hashes,
    told_apart,
)

Mask = NDArray[np.bool_]
Codes = NDArray[np.intp]


class SampleSplitter(BaseEstimator):
    """Splits rows into a training and a test part, whatever their order.

    Each row draws a number from a hash of the seed and its key: its group, else its id, else its
    content. The test part is the round(n · `test_size`) highest draws. With `stratify`, each class
    gives its own share of them, to within a row. Rows that share a key stay together, and the
    shares are then as close as whole groups allow. Both parts keep the input's order.

    >>> loans = pd.DataFrame({"id": range(100), "bad": [1] * 20 + [0] * 80})
    >>> train, test = SampleSplitter(random_state=3000).split_df(loans, "bad", id_col="id")
    >>> len(test), int(test["bad"].sum())
    (30, 6)
    """

    def __init__(
        self, test_size: float = 0.3, stratify: bool = True, random_state: RandomState = None
    ) -> None:
        self.test_size = test_size
        self.stratify = stratify
        self.random_state = random_state

    def split(self, X: Any, y: ArrayLike | None = None) -> tuple[Any, ...]:
        """X_train, X_test, y_train, y_test; without `y`, the first two."""
        in_test = self._in_test(row_hashes(as_table(X)), y)
        return (*_parts(X, in_test), *(() if y is None else _parts(y, in_test)))

    def split_indices(self, index: ArrayLike, y: ArrayLike | None = None) -> tuple[Any, ...]:
        """The training and the test values of `index`, which serve as the keys."""
        values = index.to_numpy() if isinstance(index, pd.Index | pd.Series) else np.asarray(index)
        return _parts(values, self._in_test(told_apart(hash_keys(values)), y))

    def split_df(
        self, df: pd.DataFrame, target: Any = None, id_col: Any = None, group_col: Any = None
    ) -> tuple[pd.DataFrame, ...]:
        """The training and the test rows, with all their columns."""
        df = as_pandas(df)
        require_columns(df, [] if target is None else [target])
        y = None if target is None else df[target]
        return _parts(df, self._in_test(row_hashes(df, id_col, group_col), y))

    def _in_test(self, hashes: Hashes, y: ArrayLike | None) -> Mask:
        in_range(self.test_size, "test_size", 0, 1, brackets="()")
        if self.stratify not in (True, False):
            raise InputError(f"stratify must be True or False, not {self.stratify!r}.")
        rows = len(hashes)
        classes = np.zeros(rows, np.intp) if y is None or not self.stratify else _classes(y)
        if y is not None and len(y) != rows:  # type: ignore[arg-type]
            raise InputError(f"y must hold one value for each of the {rows:,} rows.")
        unit, sizes = np.arange(rows), np.ones(rows, np.intp)
        if has_repeats(hashes):
            hashes, unit, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
            # A group counts as its worst row.
            classes = pd.Series(classes).groupby(unit).max().to_numpy()
        if len(hashes) < 2:
            raise InputError(f"A split needs at least 2 rows or groups, not {len(hashes)}.")
        draws = seeded_uniform(hashes, as_seed(self.random_state))
        in_test = _highest(draws, classes, sizes, self.test_size)
        if not in_test.any():
            in_test[draws.argmax()] = True
        elif in_test.all():
            in_test[draws.argmin()] = False
        return in_test[unit]


def stratified_sample(
    df: pd.DataFrame,
    target: Any,
    n: int | None = None,
    frac: float | None = None,
    random_state: RandomState = None,
    id_col: Any = None,
) -> pd.DataFrame:
    """`n` rows, or the share `frac`, with each class of `target` at its share to within a row.

    >>> loans = pd.DataFrame({"bad": [1] * 20 + [0] * 80})
    >>> int(stratified_sample(loans, "bad", n=10)["bad"].sum())
    2
    """
    require_columns(df, [target])
    if (n is None) == (frac is None):
        raise InputError("Give either n, a number of rows, or frac, a share of them.")
    if frac is None:
        in_range(n, "n", 1, len(df), whole=True)
    else:
        in_range(frac, "frac", 0, 1, brackets="(]")
    if df.empty:
        return df.copy()
    draws = seeded_uniform(told_apart(row_hashes(df, id_col)), as_seed(random_state))
    share = frac or n / len(df)  # type: ignore[operator]
    return df[_highest(draws, _classes(df[target]), np.ones(len(df), np.intp), share)]


def _classes(y: ArrayLike) -> Codes:
    """Codes in the order of the values; the unlabelled are a class of their own, the first."""
    column = y.squeeze(axis=1) if isinstance(y, pd.DataFrame) else y
    codes = pd.factorize(column if isinstance(column, pd.Series) else np.ravel(column), sort=True)[
        0
    ]
    return codes - codes.min(initial=0)


def _highest(draws: Floats, classes: Codes, sizes: Codes, share: float) -> Mask:
    """The units with the highest draws in each class, until their `sizes` fill its quota."""
    order = np.argsort(-draws)
    narrow = classes.astype(np.min_scalar_type(classes.max()))  # a radix sort for few classes
    order = order[np.argsort(narrow[order], kind="stable")]
    ranked = classes[order]
    starts = np.flatnonzero(np.diff(ranked, prepend=-1))
    totals = np.add.reduceat(sizes[order], starts)

    # Largest remainders, with ties settled by the draws so that no class is favoured.
    exact = (totals * share).round(9)
    quotas = np.floor(exact)
    spare = round(totals.sum() * share) - int(quotas.sum())
    quotas[np.lexsort((-draws[order[starts]], quotas - exact))[:spare]] += 1

    limits = np.repeat(totals.cumsum() - totals + quotas, np.diff(starts, append=len(order)))
    chosen = np.empty(len(order), dtype=bool)
    chosen[order] = sizes[order].cumsum() - sizes[order] / 2 < limits
    return chosen


def _parts(values: Any, in_test: Mask) -> tuple[Any, ...]:
    values = as_pandas(values)
    rows = values if isinstance(values, pd.DataFrame | pd.Series) else np.asarray(values)
    return tuple(rows.take(np.flatnonzero(part), axis=0) for part in (~in_test, in_test))
