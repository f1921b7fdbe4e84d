"""Which columns may be features, of what kind, and why the others are left out."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.intake.draft import vocabulary
from credit_assets.intake.draft.roles import Draft
from credit_assets.intake.draft.samples import Sampled
from credit_assets.intake.draft.vocabulary import says
from credit_assets.intake.formats.grid import header_key
from credit_assets.methods.metrics import auc
from credit_assets.project.columns import RESERVED

_MOST_LEVELS = 100
_TELLING_AUC = 0.92  # no one thing known on the day of an application ranks loans so well
_ALSO_FEATURES = ("amount", "old_score")
_BY_NAME = {
    vocabulary.PROTECTED: "a protected trait, which a credit decision may not rest on",
    vocabulary.LOCALITY: "a postcode can stand in for protected traits",
    vocabulary.IDENTIFIER: "an id",
    vocabulary.AFTER_THE_DECISION: "known only after the decision, so it gives away the outcome",
}


class Candidate(NamedTuple):
    name: str
    kind: str
    special: list[float]
    left_out: str | None  # the reason


def judge_features(draft: Draft) -> list[Candidate]:
    layouts = draft.applications
    approved, rejected = (
        np.concatenate([draft.is_decided(layout, decision) for layout in layouts])
        for decision in ("approved", "rejected")
    )
    bad = np.concatenate([draft.bad(layout) for layout in layouts])
    roles = {
        header_key(name): f"it is `columns.{role}`"
        for role, name in draft.columns.items()
        if role not in _ALSO_FEATURES
    }
    if isinstance(mobs := draft.labels.get("mob"), dict):
        roles |= dict.fromkeys(map(header_key, mobs), "days past due, from which the labels come")
    candidates = []
    for key in dict.fromkeys(key for layout in layouts for key in layout.columns):
        parts = [x.columns.get(key) or Sampled("", pa.nulls(len(x), pa.string())) for x in layouts]
        column = Sampled(
            next(part.name for part in parts if part.name),
            pa.concat_arrays([part.cells for part in parts]),
        )
        column.numbers = np.concatenate(
            [part.numbers for part in parts]
        )  # each by its own decimal mark
        kind = _kind(column)
        lacking = [x.paths[0].name for x in layouts if key not in x.columns]
        reason = (
            roles.get(key)
            or _unfit_by_name(column.name)
            or _only_for_loans(column, approved, rejected)
            or (f"{lacking[0]} lacks it" if lacking else None)
            or _unfit_by_content(column, kind)
            or _gives_away(column, kind, bad)
        )
        special = _special_codes(column.numbers) if kind == "number" else []
        candidates.append(Candidate(column.name, kind, special, reason))
    return candidates


def _kind(column: Sampled) -> str:
    if not column.is_number:
        return "category"
    distinct = len(np.unique(column.numbers[np.isfinite(column.numbers)]))
    padded = any(re.match(r"0\d+$", cell or "") for cell in column.cells[:1000].to_pylist())
    coded = distinct <= _MOST_LEVELS and says(vocabulary.CODE, column.name)
    return "category" if distinct <= 2 or padded or coded else "number"


def _unfit_by_name(name: str) -> str | None:
    reason = next((why for pattern, why in _BY_NAME.items() if says(pattern, name)), None)
    if not reason and header_key(name) in RESERVED:
        return "the tables use this name; `rename` the column to use it"
    return reason


def _only_for_loans(column: Sampled, approved: np.ndarray, rejected: np.ndarray) -> str | None:
    if approved.any() and rejected.any():
        among_rejects, among_loans = column.filled[rejected].mean(), column.filled[approved].mean()
        if among_rejects < min(0.15, among_loans / 4):
            return f"only approved loans have it (empty for {1 - among_rejects:.0%} of rejects)"
    return None


def _unfit_by_content(column: Sampled, kind: str) -> str | None:
    rows, distinct = column.filled.sum(), len(column.cells.filter(column.filled).unique())
    if distinct + (not column.filled.all()) < 2:
        return "it has the same value, or none, in every row"
    if column.is_date:
        return "a date; an age in months at the time of applying would be a feature"
    if kind == "number":
        steps = np.diff(np.sort(column.numbers[np.isfinite(column.numbers)]))
        counts_up = (
            rows > 50 and distinct == rows and (steps % 1 == 0).all() and np.median(steps) <= 1
        )
        return "an id: it numbers the rows" if counts_up else None
    if distinct > _MOST_LEVELS or distinct > max(20, rows / 2):
        text = column.cells.filter(column.filled & np.isnan(column.numbers))
        if 0 < len(text) < rows / 2:
            return f"numbers mixed with text, such as '{text[0].as_py()[:30]}'"
        return f"an id or free text, with {distinct:,} distinct values in {rows:,} rows"
    return None


def _gives_away(column: Sampled, kind: str, bad: np.ndarray) -> str | None:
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
        return f"it all but gives away the outcome (AUC {strength:.2f} on its own)"
    if (share := flags[rate > 0.98].sum() / flags.sum()) > 0.25:
        return f"it all but gives away the outcome (it marks out {share:.0%} of the bad loans)"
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
