"""Every decided application with a model's score, and the outcome where there is one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credit_assets.models.gate import held_out
from credit_assets.models.model import Model
from credit_assets.models.registry import Registry
from credit_assets.pipeline.applications import decided_rows, joined
from credit_assets.pipeline.labels import collapsed_vintages, loan_labels, mature_vintages
from credit_assets.pipeline.scoring import rows_for
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings
from credit_assets.warehouse.keys import matched
from credit_assets.warehouse.table import Table, to_frame

RECENT_VINTAGES = 6
_LIBRARY_NAMES = {
    c.SAMPLING_WEIGHT: "weight",
    c.RANDOM_APPROVAL: "random_approval",
    c.KNOCK_OUT: "knock_out",
}


@dataclass(frozen=True)
class ScoredBook:
    """Nothing is read until it is asked for. Without `scores`, the model scores the rows itself."""

    tables: Sequence[Table]
    loan_outcomes: Table
    scores: Table | None
    model: Model
    registry: Registry
    settings: Settings
    as_of: date

    @cached_property
    def trained_with(self) -> dict[str, Any]:
        return self.registry.provenance(self.model.id)["settings"]

    @property
    def target(self) -> str:
        return self.settings.labels.target_label.name

    @cached_property
    def scored(self) -> pd.DataFrame:
        if self.scores is not None:
            # With the approved first, the keys mostly match as they stand, which saves a lookup.
            stored = self.scores.arrow([c.ID, c.DECISION, "points", "pd"], [c.DECISION])
            approved = pc.equal(stored[c.DECISION], "approved")
            stored = pa.concat_tables(map(stored.filter, (approved, pc.invert(approved))))
            return to_frame(matched(stored, self._decided[c.ID], "scores").select(["points", "pd"]))
        inputs = rows_for(self.model, self.tables, [], self.model.scorecard.features_)
        return self.model.score_frame(inputs, feature_points=True)

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        """`loan_outcomes`, for the approved, who are the first of `rows`."""
        decided = self._decided
        return joined(decided.loc[decided[c.DECISION] == "approved", [c.ID]], self.loan_outcomes)

    @cached_property
    def labels(self) -> pd.DataFrame:
        return loan_labels(self.outcomes, self.settings, self.as_of)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Under the library's names. `bad`, `loan_weight` and `held_out` are of matured loans.

        What training leaves out is not `counted`.
        """
        decided, labels = self._decided, self.labels
        rows = decided[[c.VINTAGE, *_LIBRARY_NAMES]].rename(columns=_LIBRARY_NAMES)
        rows[["points", "pd"]] = self.scored[["points", "pd"]]
        rows["rejected"] = rejected = (decided[c.DECISION] == "rejected").to_numpy()
        first = pd.Timestamp(self.trained_with["split"]["start"] or pd.Timestamp.min)
        counted = ~decided[c.EXCLUDED] & (rows[c.VINTAGE] >= first) & (rows["weight"] > 0)
        rows["counted"] = counted = counted.to_numpy()

        mature = pd.DatetimeIndex(mature_vintages(labels, self.settings, self.as_of))
        bad, factor = np.full(len(rows), np.nan), np.zeros(len(rows))
        bad[: len(labels)] = labels[self.target].where(labels[c.VINTAGE].isin(mature))
        factor[: len(labels)] = labels[c.stand_in(self.target)]
        rows["bad"] = np.where(counted & (factor > 0), bad, np.nan)
        rows["loan_weight"] = rows["weight"] * factor
        known, unseen = rows["bad"].notna().to_numpy(), np.zeros(len(rows), bool)
        keys = decided.loc[known, [c.VINTAGE, c.SPLIT_KEY]]
        unseen[known] = held_out(keys, self.model.id, self.registry, self.settings)
        rows["held_out"] = unseen

        weight, share = rows["weight"] * counted, self.trained_with["reject_inference"]
        if share.get("reject_rate") and weight[rejected].any():
            odds = share["reject_rate"] / (1 - share["reject_rate"])
            rows.loc[rejected, "weight"] *= odds * weight[~rejected].sum() / weight[rejected].sum()
        return rows

    def loans(self, chosen: pd.Series) -> pd.DataFrame:
        """Those of the chosen that have an outcome."""
        rows = self.rows[chosen & self.rows["bad"].notna()]
        return rows.assign(weight=rows["loan_weight"])

    @cached_property
    def recent(self) -> pd.DataFrame:
        """Vintages that hold only the loans that ended early show neither approvals nor risk."""
        collapsed = self.in_vintages(collapsed_vintages(self.labels, self.settings))
        counted = self.rows["counted"]
        sound = counted & ~collapsed
        return latest(self.rows[sound if sound.any() else counted], RECENT_VINTAGES)

    def columns(self, names: Sequence[str], text: Sequence[str] = ()) -> pd.DataFrame:
        """More of the applications' columns, row for row."""
        return decided_rows(self.tables, names, text)

    def in_vintages(self, months: Sequence[str | date]) -> NDArray[np.bool_]:
        return self.rows[c.VINTAGE].isin(pd.DatetimeIndex(months)).to_numpy()

    @cached_property
    def _decided(self) -> pd.DataFrame:
        return self.columns([c.VINTAGE, c.DECISION, c.SPLIT_KEY, c.EXCLUDED, *_LIBRARY_NAMES])


def latest(rows: pd.DataFrame, vintages: int) -> pd.DataFrame:
    months = pd.Series(rows[c.VINTAGE].unique()).nlargest(vintages)
    return rows[rows[c.VINTAGE] >= months.min()]


def span(rows: pd.DataFrame) -> str:
    """The first and the last vintage, in words."""
    ends = rows[c.VINTAGE].min(), rows[c.VINTAGE].max()
    return " to ".join(dict.fromkeys(f"{month:%Y-%m}" for month in ends))
