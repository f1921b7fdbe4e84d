"""The table `fairness`, with the features that stand in for a group in its notes."""

import json
from typing import Any

import numpy as np
import pandas as pd

from credit_assets.methods.fairness import fairness_table, proxy_table
from credit_assets.methods.metrics import cutoff_table
from credit_assets.models.protected import protected_features
from credit_assets.pipeline.scored_book import ScoredBook, span
from credit_assets.pipeline.scoring import rows_for
from credit_assets.warehouse.table import Staged

_KEPT_WITHOUT_REJECTS = 0.8


def measure_fairness(book: ScoredBook) -> Staged:
    """Approvals are those of all applications, and outcomes those of the held-out loans."""
    model, columns = book.model, book.settings.group_columns
    notes: dict[str, Any] = {"model_id": model.id, "alerts": protected_features(model, columns)}
    if not columns:
        empty = fairness_table(["nobody"], [0], 0, [np.nan], [0]).iloc[:0]
        return Staged(_named(empty, ""), notes)

    counted = book.rows["counted"]
    rows, groups = book.rows[counted], book.columns(columns)[counted]
    bad = rows["bad"].where(rows["held_out"])
    cutoff, basis = _cutoff(rows, book.settings.strategy.cutoff)
    predicted = None
    if book.target in model.overdue.labels:
        binned = rows["points"]
        if features := model.overdue.features:
            binned = rows_for(model, book.tables, [], features).loc[counted, features[0]]
        predicted = model.overdue.rates(binned, book.target)
    names = {f"{name}_points": name for name in model.scorecard.features_}
    points = book.scored.loc[counted, list(names)].rename(columns=names)

    shared = {"weight": rows["weight"], "knock_out": rows["knock_out"]}
    shared["loan_weight"] = rows["loan_weight"]
    tables, proxies = [], []
    for name in columns:
        table = fairness_table(groups[name], rows["points"], cutoff, bad, predicted, **shared)
        tables.append(_named(table, name))
        proxies.append(_named(proxy_table(groups[name], points, cutoff, bad, **shared), name))
    notes |= {"cutoff": cutoff, "basis": basis, "vintages": span(rows), "label": book.target}
    notes["proxies"] = json.loads(pd.concat(proxies).to_json(orient="records"))
    return Staged(pd.concat(tables, ignore_index=True), notes)


def _cutoff(rows: pd.DataFrame, own: float | None) -> tuple[float, str]:
    if own is not None:
        return own, "`strategy.cutoff`"
    wanted, basis = _KEPT_WITHOUT_REJECTS, f"which keeps about {_KEPT_WITHOUT_REJECTS:.0%}"
    if rows["rejected"].any():
        wanted = np.average(~rows["rejected"], weights=rows["weight"])
        basis = "which approves as many as were approved"
    table = cutoff_table(
        np.zeros(len(rows)),
        rows["points"],
        rows["weight"],
        knock_out=rows["knock_out"],
        cutoffs=rows["points"].unique(),
        sampling_error=False,
    )
    return float(table.loc[(table["approval_rate"] - wanted).abs().idxmin(), "cutoff"]), basis


def _named(table: pd.DataFrame, column: str) -> pd.DataFrame:
    table.insert(0, "grouped_by", pd.Series(column, table.index, "str"))
    return table
