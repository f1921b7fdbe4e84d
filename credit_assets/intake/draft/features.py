"""Which columns may be features, of what kind, and why the others are left out."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from credit_assets.intake.draft import fits, vocabulary
from credit_assets.intake.draft.labels import draft_labels
from credit_assets.intake.draft.roles import Draft
from credit_assets.intake.draft.samples import Sampled
from credit_assets.intake.draft.vocabulary import says
from credit_assets.intake.formats.grid import header_key
from credit_assets.methods.metrics import auc
from credit_assets.project.columns import RESERVED
from credit_assets.project.loading import FILL_IN

_MOST_CODES, _MOST_LEVELS = 100, 1000
_TELLING_AUC = 0.92  # no one thing known on the day of an application ranks loans so well
_ALSO_FEATURES = ("amount", "old_score", "term")
_BY_NAME = {
    vocabulary.LOCALITY: "a small area can stand in for protected traits",
    vocabulary.IDENTIFIER: "an id",
    vocabulary.NAMES["link"][0]: "by its name, an id",
    vocabulary.AFTER_THE_DECISION: "by its name, known only after the decision",
}


class Candidate(NamedTuple):
    name: str
    kind: str
    special: list[float]
    left_out: str | None  # the reason
    doubt: str | None = None  # why the user is asked about it


def judge_features(draft: Draft) -> list[Candidate]:
    layouts, bad = draft.applications, draft_labels(draft)
    approved, rejected = (
        np.concatenate([draft.is_decided(layout, decision) for layout in layouts])
        for decision in ("approved", "rejected")
    )
    outcome, others = draft.columns.get("outcome"), "rejects"
    if outcome and "outcome" not in draft.asked and not rejected.any():
        # While the decisions are open, rows without an outcome may be rejects.
        open_rows = [np.full(len(x), FILL_IN in x.constants.values()) for x in layouts]
        rejected = np.concatenate(open_rows) & ~draft.column(outcome).filled
        others = "those without an outcome"
    roles = {header_key(join.options["key"]): "it is the key of a join" for join in draft.joins}
    for role, name in draft.columns.items():
        if role in draft.asked and role not in _ALSO_FEATURES:
            roles |= dict.fromkeys(
                map(header_key, draft.asked[role]), f"it may be `columns.{role}`"
            )
        elif role not in _ALSO_FEATURES:
            roles[header_key(name)] = f"it is `columns.{role}`"
    if isinstance(mobs := draft.labels.get("mob"), dict):
        roles |= dict.fromkeys(map(header_key, mobs), "days past due, from which the labels come")
    plausible = [] if bad is not None else _plausible_outcomes(draft)
    candidates = []
    for key in dict.fromkeys(key for layout in layouts for key in layout.columns):
        column = draft.column(key)
        kind = _kind(column)
        lacking = [x.paths[0].name for x in layouts if key not in x.columns]
        reason = (
            roles.get(key)
            or _unfit_by_name(column)
            or _only_for_loans(column, approved, rejected, others)
            or (f"{lacking[0]} lacks it" if lacking else None)
            or _unfit_by_content(column, kind)
            or (None if bad is None else _gives_away(column, kind, np.where(rejected, np.nan, bad)))
        )
        doubts = (_gives_away(column, kind, flags, name) for name, flags in plausible if not reason)
        special = _special_codes(column.numbers) if kind == "number" else []
        candidates.append(
            Candidate(column.name, kind, special, reason, next(filter(None, doubts), None))
        )
    return candidates


def _plausible_outcomes(draft: Draft) -> list[tuple[str, np.ndarray]]:
    """While the labels are open, bad may be the values that say so, any one value of any
    candidate but its commonest, or all of those."""
    plausible = []
    for name in filter(None, draft.asked.get("outcome", [draft.columns.get("outcome", "")])):
        column = draft.column(name)
        rarer = list(column.cells.filter(column.filled).to_pandas().value_counts().index[1:])
        lists = fits.outcomes(column, column.levels)
        ended = column.filled & ~column.has_one_of(lists.get("pending", []))
        readings = [(lists.get("bad", []), ended), *(([value], column.filled) for value in rarer)]
        if len(rarer) > 1:
            readings.append((rarer, column.filled))
        plausible += [(name, np.where(on, column.has_one_of(bad), np.nan)) for bad, on in readings]
    return plausible


def _kind(column: Sampled) -> str:
    if not column.is_number:
        return "category"
    distinct = len(np.unique(column.numbers[np.isfinite(column.numbers)]))
    padded = any(re.match(r"0\d+$", cell or "") for cell in column.cells[:1000].to_pylist())
    coded = distinct <= _MOST_CODES and says(vocabulary.CODE, column.name)
    return "category" if distinct <= 2 or padded or coded else "number"


def _unfit_by_name(column: Sampled) -> str | None:
    name = column.name
    reason = next((why for pattern, why in _BY_NAME.items() if says(pattern, name)), None)
    if fits.is_protected(column):
        return "a protected trait, which a credit decision may not rest on"
    if says(vocabulary.KEYED, name) and not fits.is_few(column):
        return "by its name, an id"
    if says(vocabulary.NAMES["outcome"][0], name) and column.distinct <= 5:
        return "by its name, an outcome"
    if not reason and header_key(name) in RESERVED:
        return "the tables use this name; `rename` the column to use it"
    return reason


def _only_for_loans(
    column: Sampled, approved: np.ndarray, rejected: np.ndarray, others: str
) -> str | None:
    if approved.any() and rejected.any():
        among_rejects, among_loans = column.filled[rejected].mean(), column.filled[approved].mean()
        if among_rejects < min(0.15, among_loans / 4):
            return f"only approved loans have it (empty for {1 - among_rejects:.0%} of {others})"
    return None


def _unfit_by_content(column: Sampled, kind: str) -> str | None:
    rows, distinct = column.filled.sum(), column.distinct
    if distinct + (not column.filled.all()) < 2:
        return "it has the same value, or none, in every row"
    if column.is_date or says(vocabulary.CALENDAR, column.name):
        return "a date; an age in months at the time of applying would be a feature"
    cells = column.cells.filter(column.filled)[:200].to_pylist()
    if sum(bool(re.fullmatch(vocabulary.CONTACT, cell)) for cell in cells) > 0.9 * len(cells):
        return "an e-mail or IP address, or a phone number"
    if kind == "number":
        return "an id, or a phone or row number" if rows > 50 and _identifies(column) else None
    counts = column.cells.filter(column.filled).to_pandas().value_counts()
    if (
        distinct > _MOST_LEVELS
        or (distinct > 20 and counts[counts < 3].sum() > 0.2 * rows)
        or (distinct > _MOST_CODES and np.isfinite(column.numbers).sum() > rows / 2)
    ):
        if 0 < np.isnan(column.numbers[column.filled]).sum() < rows / 2:
            return "numbers mixed with text; say what the text means under `values` or `missing`"
        return f"an id or free text, with {distinct:,} distinct values in {rows:,} rows"
    return None


def _identifies(column: Sampled) -> bool:
    """Whole numbers that seldom repeat, and count up, are all as long, or are named as ids."""
    numbers = column.numbers[np.isfinite(column.numbers)]
    if (numbers % 1 != 0).any() or column.distinct < len(numbers) / 2:
        return False
    counts_up = (np.diff(numbers) > 0).all() or np.median(np.diff(np.unique(numbers))) <= 1
    long = numbers.min() >= 1e7 and numbers.max() < 10 * numbers.min() and column.is_unique
    return bool(column.is_unique and counts_up) or long or says(vocabulary.IDENTIFYING, column.name)


def _gives_away(
    column: Sampled, kind: str, bad: np.ndarray, outcome: str = "the outcome"
) -> str | None:
    known = ~np.isnan(bad)
    flags = pd.Series(bad[known])
    if min(flags.sum(), (1 - flags).sum()) < 20:
        return None
    if kind == "number":
        ranks = pd.Series(column.numbers[known]).rank(method="max", pct=True)
        bins = np.ceil(ranks * min(50, len(flags) // 20)).fillna(-1)
    else:
        bins = column.cells.filter(known).fill_null("").to_pandas()
    groups = flags.groupby(bins)
    rate = groups.transform("mean").where(groups.transform("size") >= 10, flags.mean())
    if (strength := auc(flags, rate)) > _TELLING_AUC:
        return f"it all but gives away {outcome} (AUC {strength:.2f} on its own)"
    if (share := flags[rate > 0.98].sum() / flags.sum()) > 0.25:
        return f"it all but gives away {outcome} (it marks out {share:.0%} of the bad loans)"
    spotless = groups.size()[groups.sum() == 0].max()  # NaN if every group has a bad loan
    if (share := spotless / (1 - flags).sum()) > 0.4 and spotless * flags.mean() > 30:
        return (
            f"it all but gives away {outcome} (one value has {share:.0%} of the good, and no bad)"
        )
    return None


def _special_codes(numbers: np.ndarray) -> list[float]:
    """Values such as -1 and 9999: repeated, and apart from the measurements."""
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    whole = (values % 1 == 0) & (counts >= 3)
    negative = values < 0
    codes = negative & (negative.sum() <= 4) & whole[negative].all() & ((~negative).sum() > 10)
    nines = np.array(
        [bool(re.fullmatch(r"-?9+[5-9]", f"{value:.0f}")) for value in values[whole]], dtype=bool
    )
    suspects = np.zeros(len(values), dtype=bool)
    suspects[whole] = nines
    rest = np.abs(values[~suspects & ~codes])
    codes |= suspects & (np.abs(values) > 1.2 * rest.max(initial=0))
    if len(values) > 10 and counts[-1] > 0.01 * counts.sum():
        codes[-1] |= values[-1] > 10 * np.abs(values[:-1]).max()
    return values[codes].tolist()
