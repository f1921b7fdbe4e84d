"""One spelling for each level, where a category's files differ in case or spacing."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from credit_assets.intake.values.text import level_key

# So many rows make a spelling the lender's own, rather than a slip.
_ESTABLISHED_ROWS = 20


def choose_spellings(levels: Sequence[str], rows: np.ndarray) -> list[str]:
    """The spelling that each level takes. `rows[v, l]` counts level `l` in vintage `v`.

    The first spelling to be established wins, so later vintages don't respell earlier ones. Only
    doubled or no-break spaces always yield to plain ones.

    >>> choose_spellings(["RENT", "Rent", "rent"], np.array([[0, 30, 1], [500, 0, 0]]))
    ['Rent', 'Rent', 'Rent']
    """
    so_far = rows.cumsum(axis=0)
    variants: dict[str, list[int]] = {}
    for place, text in enumerate(levels):
        variants.setdefault(level_key(text), []).append(place)

    def seniority(place: int) -> tuple[bool, bool, int, int, int, str]:
        counts, text = so_far[:, place], levels[place]
        oddly_spaced = text != " ".join(text.split())
        for rank, needed in enumerate((_ESTABLISHED_ROWS, 1)):
            if counts[-1] >= needed:
                vintage = int(np.searchsorted(counts, needed))
                return False, oddly_spaced, rank, vintage, -counts[vintage], text
        return True, True, 0, 0, 0, text  # in no row that was taken in

    chosen = list(levels)
    for places in variants.values():
        if len(places) > 1:
            senior = levels[min(places, key=seniority)]
            for place in places:
                chosen[place] = senior
    return chosen


def respell(levels: Iterable[str], known: Iterable[str]) -> list[str]:
    """Levels as a model spells them, where it knows them.

    >>> respell(["rent", "Boat", "1.50"], known=["OWN", "RENT", "1.5"])
    ['RENT', 'Boat', '1.5']
    """
    spellings = {level_key(text): text for text in known}
    numbers = {stem: text for key, text in spellings.items() if (stem := number_stem(key))}

    def spelled(text: str) -> str:
        key = level_key(text)
        return spellings.get(key, numbers.get(key.rstrip("0"), text))

    return [spelled(text) for text in levels]


def number_stem(key: str) -> str | None:
    """A level that is a number, as a DECIMAL of any scale reads once its last zeros are cut.

    >>> [number_stem(key) for key in ("360", "1.5", "1.50", "a.0")]
    ['360.', '1.5', '1.5', None]
    """
    number = re.fullmatch(r"(-?[0-9]+)(?:\.([0-9]*?)0*)?", key)
    return number and f"{number[1]}.{number[2] or ''}"
