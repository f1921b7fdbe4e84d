"""One spelling for each level, where a category's files differ in case or spacing."""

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

    >>> respell(["rent", "Boat"], known=["OWN", "RENT"])
    ['RENT', 'Boat']
    """
    spellings = {level_key(text): text for text in known}
    return [spellings.get(level_key(text), text) for text in levels]
