"""Reads bins back from their names, as a person, this library or hscredit wrote them."""

import json
import re
import unicodedata
from collections.abc import Hashable, Sequence
from itertools import pairwise
from math import inf, isinf, nextafter
from typing import NamedTuple

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import MISSING, CategoryBins, NumberBins
from credit_assets.methods.overdue.layout import NO_BIN, WITH_MISSING, Layout

_MISSING_NAMES = {"missing", "nan", "缺失", "缺失值"}
_SPECIAL_NAMES = {"special", "特殊值"}
_NUMBER = r"[-+]?(?:inf(?:inity)?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
_INTERVAL = re.compile(rf"([\[(])({_NUMBER}),({_NUMBER})([\])])")
_VALUE = re.compile(rf"(?:special)?({_NUMBER})")
_SIGNS = {"−": "-", "∞": "inf", "正无穷": "inf", "负无穷": "-inf", " ": ""}
_LEVEL = re.compile(r'\s*(?:("(?:[^"\\]|\\.)*")\s*(?=,|$)|([^,]+))')
_SHORTENED = re.compile(r", and [\d,]+ more$")


class Interval(NamedTuple):
    """`[lower, upper)`. Other brackets are held exactly by moving an end to the next float."""

    lower: float
    upper: float


def meaning(name: object) -> Hashable:
    """What two spellings of one bin share.

    >>> meaning("[600.0, +inf)") == meaning("[600, inf)"), meaning("missing") == meaning("Missing")
    (True, True)
    """
    text = _plain(str(name).removesuffix(WITH_MISSING))
    if text in _MISSING_NAMES:
        return MISSING
    if value := _VALUE.fullmatch(text):
        return float(value[1])
    if not (interval := _INTERVAL.fullmatch(text)):
        return frozenset(_levels(str(name).removesuffix(WITH_MISSING).casefold()))
    opening, closing = interval[1], interval[4]
    lower, upper = float(interval[2]), float(interval[3])
    return Interval(
        nextafter(lower, inf) if opening == "(" and not isinf(lower) else lower,
        nextafter(upper, inf) if closing == "]" and not isinf(upper) else upper,
    )


def read_layout(names: Sequence[str], special_values: Sequence[float], feature: object) -> Layout:
    """Intervals if any name is one, else groups of levels.

    A bin named just `special` holds `special_values`.
    """
    if repeated := [name for place, name in enumerate(names) if name in names[:place]]:
        raise InputError(f"The bin '{repeated[0]}' is in the table twice. Keep one.")
    meanings = [meaning(name) for name in names]
    of_numbers = any(isinstance(meant, Interval) for meant in meanings)
    shared = [place for place, name in enumerate(names) if name.endswith(WITH_MISSING)]
    missing = [place for place, meant in enumerate(meanings) if meant == MISSING]
    if not of_numbers and (shared or MISSING in names):  # then `missing` is a level like any other
        missing = [place for place in missing if names[place] == MISSING]
    others = {place: name for place, name in enumerate(names) if place not in missing}
    missing += shared
    if len(missing) > 1:
        raise _overlap(*(names[place] for place in missing[:2]))
    if of_numbers:
        pieces, places = _number_pieces(others, special_values)
    else:
        pieces, places = _category_pieces(others, feature), list(others)
    return Layout(tuple(names), pieces, (*places, missing[0] if missing else NO_BIN))


def _number_pieces(
    names: dict[int, str], special_values: Sequence[float]
) -> tuple[NumberBins | CategoryBins, list[int]]:
    intervals: list[tuple[Interval, int]] = []
    special: dict[float, int] = {}
    for place, name in names.items():
        meant = meaning(name)
        if isinstance(meant, Interval):
            if meant.lower >= meant.upper:
                raise InputError(f"The bin '{name}' holds no number. Put its lower end first.")
            intervals.append((meant, place))
            continue
        for value in _special_values(name, special_values):
            if special.setdefault(value, place) != place:
                raise _overlap(names[special[value]], name)
    for (below, first), (above, second) in pairwise(sorted(intervals)):
        if above.lower < below.upper:
            raise _overlap(names[first], names[second])
    cuts = sorted({end for interval, _ in intervals for end in interval if not isinf(end)})
    starting_at = {interval.lower: place for interval, place in intervals}
    pieces = NumberBins.of(cuts, list(special))
    places = [starting_at.get(lower, NO_BIN) for lower in (-inf, *cuts)]
    return pieces, places + [special[value] for value in pieces.special_values]


def _special_values(name: str, given: Sequence[float]) -> Sequence[float]:
    if isinstance(value := meaning(name), float):
        return [value]
    if _plain(name) not in _SPECIAL_NAMES:
        raise InputError(
            f"The bin '{name}' is not an interval such as (400, 500], a single number or `missing`."
        )
    if not given:
        raise InputError(f"Say with special_values= which values the bin '{name}' holds.")
    return given


def _category_pieces(names: dict[int, str], feature: object) -> CategoryBins:
    groups = []
    for whole in names.values():
        name = whole.removesuffix(WITH_MISSING)
        if _SHORTENED.search(name):
            raise InputError(f"The bin '{name[:40]}…' does not list all its levels. Fit on rows.")
        # Others write a level that holds a comma without quotes, so the whole name may be one.
        groups.append(_levels(name) + [name] * ('"' not in name))
    return CategoryBins.of(groups, feature)


def _levels(name: str) -> list[str]:
    """
    >>> _levels('car,boat, "a, b"')
    ['car', 'boat', 'a, b']
    """
    return [_unquote(quoted) if quoted else bare.strip() for quoted, bare in _LEVEL.findall(name)]


def _unquote(quoted: str) -> str:
    try:
        return json.loads(quoted)
    except ValueError:
        return quoted[1:-1]


def _plain(name: str) -> str:
    """Lower case, without spaces or full-width brackets."""
    text = unicodedata.normalize("NFKC", name).lower()
    for sign, spelling in _SIGNS.items():
        text = text.replace(sign, spelling)
    return text


def _overlap(first: str, second: str) -> InputError:
    return InputError(f"The bins '{first}' and '{second}' overlap. A value may be in one bin only.")
