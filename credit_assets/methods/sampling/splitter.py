"""Splits and samples that take the rows with the highest seeded draws in each class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from credit_assets.errors import InputError
from credit_assets.methods.division import ratio
from credit_assets.methods.feature_space import as_table
from credit_assets.methods.hashing import hash_keys, repeats_in, seeded_uniform
from credit_assets.methods.inputs import Flags, Floats, Positions, as_pandas, in_range, table_with
from credit_assets.methods.sampling.keys import Hashes, RandomState, as_seed, row_hashes, told_apart


@dataclass(eq=False, repr=False)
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

    test_size: float = 0.3
    stratify: bool = True
    random_state: RandomState = None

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
        df = table_with(df, [] if target is None else [target])
        y = None if target is None else df[target]
        return _parts(
            df,
            self._in_test(
                row_hashes(df, group_col, id_col), y, (group_col, id_col) != (None, None)
            ),
        )

    def _in_test(self, hashes: Hashes, y: ArrayLike | None, keyed: bool = False) -> Flags:
        in_range(self.test_size, "test_size", 0, 1, brackets="()")
        if self.stratify not in (True, False):
            raise InputError(f"stratify must be True or False, not {self.stratify!r}.")
        rows = len(hashes)
        classes = np.zeros(rows, np.intp) if y is None or not self.stratify else _classes(y)
        if y is not None and len(y) != rows:  # type: ignore[arg-type]
            raise InputError(f"y must hold one value for each of the {rows:,} rows.")
        unit: slice | Positions = slice(None)
        sizes = None
        if keyed and repeats_in(hashes).size:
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
    df = table_with(df, [target])
    if (n is None) == (frac is None):
        raise InputError("Give either n, a number of rows, or frac, a share of them.")
    if frac is None:
        in_range(n, "n", 1, len(df), whole=True)
    else:
        in_range(frac, "frac", 0, 1, brackets="(]")
    if df.empty:
        return df.copy()
    hashes = row_hashes(df) if id_col is None else told_apart(row_hashes(df, id_col))
    draws = seeded_uniform(hashes, as_seed(random_state))
    share = frac or n / len(df)  # type: ignore[operator]
    return df.take(np.flatnonzero(_highest(draws, _classes(df[target]), None, share)))


def _classes(y: ArrayLike) -> Positions:
    """Codes in the order of the values; the unlabelled are a class of their own, the first."""
    values = y if isinstance(y, pd.Series) else pd.Series(np.ravel(y))
    if values.dtype in (np.int64, np.int8, bool) and len(values):
        codes = np.asarray(values, np.intp)
        if codes.min() >= 0 and codes.max() < len(codes):  # such as bad flags
            return codes
    return pd.factorize(values, sort=True)[0] + 1


def _highest(draws: Floats, classes: Positions, sizes: Positions | None, share: float) -> Flags:
    """The units with the highest draws in each class, until their `sizes` fill its quota."""
    totals = np.bincount(classes, sizes)
    # Only high draws need ranking. By Hoeffding's bound, these fall short once in 10¹³ classes.
    spread = np.sqrt(totals if sizes is None else np.bincount(classes, sizes**2))
    least = 1 - share - ratio(1 + 4 * spread, totals, empty=-np.inf)
    order = np.flatnonzero(draws >= least.min())
    order = order[np.argsort(-draws[order])]
    narrow = classes[order].astype(np.min_scalar_type(len(totals)))  # a radix sort for few classes
    order = order[np.argsort(narrow, kind="stable")]
    ranked = classes[order]
    starts = ranked.searchsorted(np.arange(len(totals))).clip(max=len(order) - 1)

    # Largest remainders, with ties settled by the draws so that no class is favoured.
    exact = (totals * share).round(9)
    quotas = np.floor(exact)
    spare = round(totals.sum() * share) - int(quotas.sum())
    quotas[np.lexsort((-draws[order[starts]], quotas - exact))[:spare]] += 1

    size = np.ones(len(order)) if sizes is None else sizes[order]
    before = size.cumsum() - size
    chosen = np.zeros(len(draws), dtype=bool)
    chosen[order[before + size / 2 < (before[starts] + quotas)[ranked]]] = True
    return chosen


def _parts(values: Any, in_test: Flags) -> tuple[Any, ...]:
    values = as_pandas(values)
    rows = values if isinstance(values, pd.DataFrame | pd.Series) else np.asarray(values)
    return tuple(rows.take(np.flatnonzero(part), axis=0) for part in (~in_test, in_test))
