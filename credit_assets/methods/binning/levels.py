"""A category's levels as text, so that 1, 1.0 and "1" are one level in any dtype or database."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_WHOLE = re.compile(r"-?[0-9]+")
_TRUTH_SPELLINGS = (("True", "true", "TRUE", "1", "1.0"), ("False", "false", "FALSE", "0", "0.0"))
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


def holds_numbers(column: pd.Series) -> bool:
    """Whether a column is cut into intervals. Text, booleans and categoricals are grouped."""
    if column.dtype == object:
        return pd.api.types.infer_dtype(column, skipna=True) in _NUMBERS
    return pd.api.types.is_numeric_dtype(column.dtype) and column.dtype.kind != "b"


def level_text(level: object) -> str:
    """
    >>> [level_text(level) for level in (1, 1.0, "1", "1.0", "01", 1.5, True)]
    ['1', '1', '1', '1', '01', '1.5', 'True']
    """
    text = str(level)
    if text == "-0.0":
        return "0"
    return text[:-2] if text.endswith(".0") and _WHOLE.fullmatch(text[:-2]) else text


def factorize(column: pd.Series) -> tuple[NDArray[np.integer], list[object]]:
    """Each row's position among the column's values, -1 where missing, and those values."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.dtype.categories.tolist()
    positions, values = pd.factorize(column)
    return positions, values.tolist()


def as_categorical(column: pd.Series) -> pd.Series:
    """The same values, read once: looking up text is slow, and a fit does it several times."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    positions, values = factorize(column)
    coded = pd.Categorical.from_codes(positions, pd.Index(values, dtype=object), validate=False)
    return pd.Series(coded, column.index, name=column.name, copy=False)


def sorted_levels(column: pd.Series) -> tuple[NDArray[np.signedinteger], list[str]]:
    """Like `factorize`, but as text in alphabetical order, which no row order or dtype changes."""
    positions, values = factorize(column)
    texts = [level_text(value) for value in values]
    levels = sorted(set(texts))
    place = {level: index for index, level in enumerate(levels)}
    places = np.array([*(place[text] for text in texts), -1], np.min_scalar_type(-len(levels) - 1))
    return places.take(positions), levels


def with_other_spellings(groups: Iterable[Iterable[str]]) -> dict[str, int]:
    """Each level's group, also under the spellings that a database may give it as text."""
    group_of = {level: code for code, group in enumerate(groups) for level in group}
    for level, code in list(group_of.items()):
        if _WHOLE.fullmatch(level):
            group_of[f"{level}.0"] = code
    if "0" in group_of:
        group_of["-0.0"] = group_of["0"]
    # SQLite stores booleans as 1 and 0, and DuckDB writes them in lower case.
    for spellings in _TRUTH_SPELLINGS:
        if known := [group_of[text] for text in spellings if text in group_of]:
            for text in spellings:
                group_of.setdefault(text, known[0])
    return group_of
