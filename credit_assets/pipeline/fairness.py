"""The table `fairness`, with the features that stand in for a group in its notes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from credit_assets.methods.fairness import fairness_table, proxy_table
from credit_assets.methods.strategy.outlook import cutoff_for
from credit_assets.models.protected import protected_features
from credit_assets.pipeline.scored_book import ScoredBook, span
from credit_assets.warehouse.table import Staged, records

_KEPT_WITHOUT_REJECTS = 0.8


def measure_fairness(book: ScoredBook) -> Staged:
    """Approvals are those of the latest applications, and outcomes those of held-out loans."""
    model, columns = book.model, book.settings.group_columns
    notes: dict[str, Any] = {"model_id": model.id, "alerts": protected_features(model, columns)}
    months = book.enough_of(book.vintages) if columns else []
    if not months:
        empty = fairness_table(["nobody"], [0], 0, [np.nan], [0]).iloc[:0]
        return Staged(_named(empty, ""), notes)

    book, groups = replace(book, feature_points=True), {name: f"{name} group" for name in columns}
    applicants = book.applicants(months, groups)
    loans = book.loans(book.booked(book.enough_of(book.mature), groups)).query("held_out")
    rows = pd.concat([applicants, loans], ignore_index=True)
    rows["loan_weight"], rows["weight"] = rows["weight"], rows["weight"] * rows["bad"].isna()
    cutoff, basis = _cutoff(applicants, book.settings.strategy.cutoff)
    predicted = None
    if book.target in model.overdue.labels:
        predicted = model.overdue.rates(rows["binned"], book.target)
    names = {f"{name}_points": name for name in model.scorecard.features_}
    points, bad = rows[list(names)].rename(columns=names), rows["bad"]

    shared = {name: rows[name] for name in ("weight", "knock_out", "loan_weight")}
    tables, proxies = [], []
    for name, group in groups.items():
        table = fairness_table(rows[group], rows["points"], cutoff, bad, predicted, **shared)
        tables.append(_named(table, name))
        proxies.append(_named(proxy_table(rows[group], points, cutoff, bad, **shared), name))
    notes |= {"cutoff": cutoff, "basis": basis, "vintages": span(applicants), "label": book.target}
    notes |= {"tested": span(loans) if len(loans) else None, "proxies": records(pd.concat(proxies))}
    return Staged(pd.concat(tables, ignore_index=True), notes)


def _cutoff(applicants: pd.DataFrame, own: float | None) -> tuple[float, str]:
    if own is not None:
        return own, "`strategy.cutoff`"
    if applicants["rejected"].any():
        return cutoff_for(applicants), "which approves as many as were approved"
    kept = _KEPT_WITHOUT_REJECTS
    return cutoff_for(applicants, kept), f"which keeps about {kept:.0%}"


def _named(table: pd.DataFrame, column: str) -> pd.DataFrame:
    table.insert(0, "grouped_by", pd.Series(column, table.index, "str"))
    return table
