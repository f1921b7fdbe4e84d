"""The draft's `labels`: from a panel, from DPD columns, or from an outcome column."""

import re
from typing import Any

import numpy as np
import pandas as pd

from credit_assets.intake.columns import Field
from credit_assets.intake.draft import fits, vocabulary
from credit_assets.intake.draft.roles import Draft
from credit_assets.intake.draft.samples import Layout, Sampled
from credit_assets.intake.draft.vocabulary import says, words
from credit_assets.intake.hashes import hash_ids
from credit_assets.intake.values.text import read_keys
from credit_assets.project.loading import FILL_IN
from credit_assets.project.months import add_months, parse_month

_ENOUGH_BADS = 300


def draft_labels(draft: Draft) -> np.ndarray | None:
    """Fill in `draft.labels`. Returns 1, 0 or NaN for each sampled row, if the files settle it."""
    if draft.performance:
        return _from_panel(draft)
    matches = {c.name: re.fullmatch(vocabulary.DPD_COLUMN, words(c.name)) for c in draft.sampled()}
    if mobs := {int(match[1]): name for name, match in matches.items() if match}:
        return _from_dpd_columns(draft, {name: mob for mob, name in mobs.items()})
    return _from_outcome(draft)


def _from_outcome(draft: Draft) -> np.ndarray | None:
    draft.labels = {"bad": [FILL_IN], "good": [FILL_IN]}
    if "outcome" not in draft.columns:
        free = [c for c in draft.sampled() if c.name not in draft.columns.values()]
        flags = [column.name for column in free if fits.could_be_outcome(column)]
        draft.ask("outcome", flags, "the column that tells how each loan ended")
    if "outcome" in draft.asked:
        return None
    name, approved = draft.columns["outcome"], draft.decisions.get("approved", [])
    column = draft.column(name)
    loans = [x for x in draft.applications if draft.is_decided(x, "approved").any()]
    values = draft.values(name, loans or draft.applications, approved if loans else None)
    lists = fits.outcomes(column, values)
    if unknown := lists.pop("", None):
        draft.notes["labels"] = f"list under bad, good or pending: {', '.join(unknown)}"
        lists = {"pending": [FILL_IN], **lists} if {"bad", "good"} <= lists.keys() else lists
    draft.labels |= lists
    for layout in loans:
        if not layout.get(name):
            layout.constants[name] = ""
    if [FILL_IN] in (draft.labels["bad"], draft.labels["good"]):
        return None
    bad, good = (column.has_one_of(draft.labels[key]) for key in ("bad", "good"))
    if "closed" in draft.columns and draft.column(draft.columns["closed"]).filled[bad].all():
        draft.labels["mob"] = [12]
    else:
        draft.columns.pop("closed", None)
    return np.select([bad, good], [1, 0], np.nan)


def _from_dpd_columns(draft: Draft, mobs: dict[str, int]) -> np.ndarray:
    worst, longest = (
        np.fmax.reduce([draft.column(name).numbers for name in mobs]),
        max(mobs.values()),
    )
    dpds = [days for days in (30, 90) if (worst > days).any()] or [0]
    draft.labels = {"mob": mobs, "dpd": dpds}
    target = _choose_target(draft, longest, worst[~np.isnan(worst)])
    if draft.undated:  # the window must have passed
        draft.as_of = draft.vintages["last"]
        month = f"{add_months(parse_month(draft.as_of), -longest):%Y-%m}"
        draft.date_everything(month)
    return np.where(np.isnan(worst), np.nan, worst > target)


def _from_panel(draft: Draft) -> np.ndarray | None:
    columns, mobs = draft.columns, [3, 6, 12]
    draft.labels = {"mob": mobs, "dpd": [30, 60, 90]}
    statuses = draft.values(columns.get("status", ""), draft.performance)
    for key, pattern in vocabulary.ENDINGS.items():
        if found := [value for value in statuses if says(pattern, value)]:
            draft.labels[key] = found
    for layout in draft.performance:
        _read_bands(layout, columns["dpd"])
    key = columns.get("loan_id", columns["id"])
    if key == FILL_IN:
        return None
    fields: dict[str, Field] = {
        role: Field(columns[role], "count", "columns") for role in ("dpd", "mob") if role in columns
    }
    fields["id"] = Field(key, "link", "columns")
    late, rows_at = [], np.zeros(max(mobs) + 1)
    for read in (read for layout in draft.performance for read in layout.read_whole(fields)):
        dpd = read["dpd"].per_row(read["dpd"].values)
        mob = read["mob"].per_row(read["mob"].values) if "mob" in read else np.zeros(len(dpd))
        rows_at += np.histogram(mob, np.arange(len(rows_at) + 1))[0]
        rows = dpd > 30
        late.append(
            pd.DataFrame({"id": read["id"].hashes[rows], "mob": mob[rows], "dpd": dpd[rows]})
        )
    if "mob" in columns:
        mobs[:] = [mob for mob in mobs if rows_at[mob] > 0.2 * rows_at.max()] or mobs[:1]
    worst = pd.concat(late).query(f"mob <= {mobs[-1]}").groupby("id")["dpd"].max()
    # Performance files may report on loans whose applications are not among the files.
    owners = [(layout, layout.get(key)) for layout in draft.applications if layout.owns(key)]
    if known := [layout.keys(column) for layout, column in owners if column]:
        worst = worst[worst.index.isin(np.concatenate(known))]
    bad_loans = worst.index[worst > _choose_target(draft, mobs[-1], worst)]
    return np.isin(hash_ids(read_keys(draft.column(key).cells)[0]), bad_loans).astype(float)


def _read_bands(layout: Layout, name: str) -> None:
    column: Sampled | None = layout.get(name)
    if column and not column.is_number:
        bands = fits.days_in_bands(column).items()
        layout.options["values"] = {name: {b: FILL_IN if d is None else d for b, d in bands}}
    elif column and _counts_months(column):
        most = int(np.nanmax(column.numbers))
        layout.options["values"] = {name: {str(n): 30 * n + 15 for n in range(1, most + 1)}}
        layout.unsure["values"] = (
            f"{name} seems to count months, not days. If 1 means 30 to 59 days past due, write"
        )


def _counts_months(column: Sampled) -> bool:
    """Loans pass through each month of arrears, so small counts are far commoner than large."""
    late = column.numbers[column.numbers > 0]
    return not says(".*(days|dpd|天).*", column.name) and len(late) > 0 and np.median(late) < 10


def _choose_target(draft: Draft, mob: int, worst: Any) -> int:
    """The highest threshold that enough loans pass."""
    dpds = draft.labels["dpd"]
    target = max((days for days in dpds if (worst > days).sum() >= _ENOUGH_BADS), default=dpds[0])
    draft.labels["target"] = f"mob{mob}_dpd{target}"
    bads = (worst > target).sum()
    draft.notes["labels.target"] = f"the label to train on; about {bads:,} loans are bad by it"
    return target
