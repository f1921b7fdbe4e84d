"""The columns that could play a role: their names suggest it, and their values allow it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from credit_assets.intake.draft import vocabulary
from credit_assets.intake.draft.samples import Layout, Sampled
from credit_assets.intake.draft.vocabulary import NAMES, says, words
from credit_assets.intake.formats.grid import header_key
from credit_assets.intake.values.text import NO, YES, level_key

_FEW_LEVELS = 15


def candidates(role: str, layout: Layout, taken: Iterable[str] = ()) -> list[Sampled]:
    """Those that fit under the likeliest kind of name. More than one is a question to ask."""
    keys = set(map(header_key, taken))
    free = [column for key, column in layout.columns.items() if key not in keys]
    for pattern in NAMES[role]:
        if found := [c for c in free if says(pattern, c.name) and _FITS[role](c)]:
            return found
    return []


def decisions(name: str, levels: Sequence[str]) -> dict[str, list[str]]:
    if not _is_flag(levels):
        return _sorted_into(levels, vocabulary.DECISIONS)
    meaning = next(iter(_sorted_into([name], vocabulary.DECISIONS)))
    opposite = {"approved": "rejected", "rejected": "approved"}.get(meaning, "")
    return _sorted_into(
        levels, {meaning: "|".join(YES), opposite: "|".join(NO)} if opposite else {}
    )


def outcomes(column: Sampled, levels: Sequence[str]) -> dict[str, list[str]]:
    """A flag's name must say which value is bad; under `target`, 1 is bad only if it is rarer."""
    if not _is_flag(levels):
        return _sorted_into(levels, vocabulary.OUTCOMES)
    good, bad = (says(rf"(.* )?({w})( .*)?", column.name) for w in ("good", "bad|default.*|.*off"))
    rare = column.has_one_of(YES).sum() < column.has_one_of(NO).sum()
    if good == bad and (good or not rare or says(r"gb.*|.*(status|performance)", column.name)):
        return _sorted_into(levels, {})
    yes, no = ("good", "bad") if good or says("(not?|non) .*", column.name) else ("bad", "good")
    return _sorted_into(levels, {yes: "|".join(YES), no: "|".join(NO)})


def days_in_bands(column: Sampled) -> dict[str, int | None]:
    """The days past due that stand for each band, such as `30 - 60`; None where it is unclear."""

    def days(band: str) -> int | None:
        ends = [int(end) for end in re.findall(r"\d+", band)]
        if len(ends) == 2:
            return sum(ends) // 2
        if len(ends) == 1 and re.search(r"[+>]|over|more|plus", band, re.IGNORECASE):
            return ends[0] + 1
        return 0 if says(vocabulary.UP_TO_DATE, band) else None

    bands = column.cells.filter(column.filled & np.isnan(column.numbers)).unique()
    return {band: days(band) for band in sorted(bands[: _FEW_LEVELS + 1].to_pylist())}


def is_protected(column: Sampled) -> bool:
    levels = [words(level) for level in column.levels] if is_few(column) else []
    said = {word for level in levels for word in level.split()}
    return (
        says(vocabulary.PROTECTED, column.name)
        or any(pair <= said for pair in vocabulary.PROTECTED_LEVELS)
        or ({"m", "f"} <= set(levels) and len(levels) < 4)
    )


def could_be_outcome(column: Sampled) -> bool:
    """For when no name says so: any flag or status that is not plainly something else."""
    status = is_few(column) and says(r".*(status|result|performance)|(loan )?state", column.name)
    other = is_protected(column) or says(vocabulary.CALENDAR, column.name)
    return (column.distinct == 2 or status) and not other


def is_few(column: Sampled) -> bool:
    return column.distinct <= _FEW_LEVELS


def _sorted_into(values: Iterable[str], patterns: Mapping[str, str]) -> dict[str, list[str]]:
    """By the first pattern that each value fits, and under "" if none does."""
    lists: dict[str, list[str]] = {}
    for value in values:
        fits = (name for name, pattern in patterns.items() if says(pattern, value))
        lists.setdefault(next(fits, ""), []).append(value)
    return lists


def _is_flag(levels: Iterable[str]) -> bool:
    return all(level_key(value) in (*YES, *NO) for value in levels)


def _is_decision(column: Sampled) -> bool:
    """A flag such as `insurance_accepted` is some other decision."""
    if not is_few(column) or says(NAMES["decision"][0], column.name):
        return is_few(column)
    if _is_flag(column.levels):
        return says(NAMES["decision"][1], column.name)
    found = {"approved", "rejected"} & decisions(column.name, column.levels).keys()
    return len(found) >= (2 if says(".* status", column.name) else 1)


def _is_outcome(column: Sampled) -> bool:
    """Under a name such as `occupancy_status`, the values must speak of a default."""
    if not 1 < column.distinct <= _FEW_LEVELS:
        return False
    if says(NAMES["outcome"][0], column.name):
        return not column.is_number or (column.distinct <= 5 and not (column.numbers % 1 > 0).any())
    return not _is_flag(column.levels) and "bad" in outcomes(column, column.levels)


def _is_dpd(column: Sampled) -> bool:
    bands = days_in_bands(column)
    understood = [days for days in bands.values() if days is not None]
    return column.is_number or (len(bands) <= _FEW_LEVELS and len(understood) > len(bands) / 2)


_FITS: dict[str, Callable[[Sampled], bool]] = {
    "id": lambda c: c.is_unique and c.filled.mean() > 0.9,
    **dict.fromkeys(("link", "customer"), lambda c: not is_few(c) or len(c.cells) < 100),
    "date": lambda c: c.is_date and c.filled.mean() > 0.9,
    **dict.fromkeys(("booked", "snapshot", "closed"), lambda c: c.is_date),
    **dict.fromkeys(("amount", "old_score", "mob", "loss", "balance"), lambda c: c.is_number),
    **dict.fromkeys(("random_approval", "knock_out"), lambda c: is_few(c) and _is_flag(c.levels)),
    "weight": lambda c: c.is_number and not (c.numbers < 0).any(),
    "rate": lambda c: c.is_number and bool(1 < np.nanmedian(c.numbers) < 200),
    "term": lambda c: c.is_number or all(says(r"\d+ ?(months?|mths)", x) for x in c.levels[:50]),
    "status": is_few,
    "dpd": _is_dpd,
    "outcome": _is_outcome,
    "decision": _is_decision,
}
