"""The applications of chosen vintages, with a model's score and the outcome where there is one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.models.gate import held_out, in_vintages
from credit_assets.models.model import Model
from credit_assets.models.registry import Registry
from credit_assets.pipeline.applications import decided_rows, joined
from credit_assets.pipeline.labels import Labelling, collapsed_vintages, labelled, mature_vintages
from credit_assets.pipeline.scoring import rows_for
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings
from credit_assets.warehouse.keys import positions, same_ids
from credit_assets.warehouse.table import Table

RECENT_VINTAGES = 6
ENOUGH_APPLICATIONS = 100_000
_LIBRARY_NAMES = {
    c.SAMPLING_WEIGHT: "weight",
    c.RANDOM_APPROVAL: "random_approval",
    c.KNOCK_OUT: "knock_out",
}


@dataclass(frozen=True)
class ScoredBook:
    """Only the vintages asked for are read, and they are named as YYYY-MM.

    Rows have the library's column names, and lack what training leaves out. Where more `columns`
    are asked for, each is mapped to the name it is to have. Without `scores`, the model scores the
    rows itself, as `scored_by` does.
    """

    approved: Table
    rejected: Table
    loan_outcomes: Table
    scores: Table | None
    model: Model
    registry: Registry
    settings: Settings
    as_of: date
    feature_points: bool = False

    @property
    def target(self) -> str:
        return self.settings.labels.target_label.name

    @cached_property
    def labelling(self) -> Labelling:
        return labelled(self.loan_outcomes, self.settings, self.as_of)

    @cached_property
    def vintages(self) -> list[str]:
        first = str(self._trained_with["split"]["start"] or "")[:7]
        return [key[:7] for key in self.approved.partitions() if key >= first]

    @cached_property
    def mature(self) -> list[str]:
        """Without any that only seem so, unless the settings vouch for them."""
        mature = self._among(mature_vintages(self.labelling.labels, self.settings, self.as_of))
        if self.settings.labels.mob or self.settings.labels.mature_through:
            return mature
        return [month for month in mature if month not in self._collapsed] or mature

    @cached_property
    def recent(self) -> list[str]:
        sound = [month for month in self.vintages if month not in self._collapsed]
        return self.latest(sound, RECENT_VINTAGES) or self.latest(self._collapsed, RECENT_VINTAGES)

    def latest(
        self, months: Sequence[str], vintages: float = np.inf, applications: float = np.inf
    ) -> list[str]:
        """The last of `months` that hold anyone, back until there are so many of either."""
        found: dict[str, int] = {}
        for month in reversed(months):
            if len(found) >= vintages or sum(found.values()) >= applications:
                break
            tables = (self.of(table, [month]) for table in (self.approved, self.rejected))
            rows = (table.arrow([c.EXCLUDED, c.SAMPLING_WEIGHT]) for table in tables)
            if count := sum(int(_counts(each).sum()) for each in rows):
                found[month] = count
        return sorted(found)

    def enough_of(self, months: Sequence[str]) -> list[str]:
        """Older vintages would add little to a measurement, and hide what has changed."""
        return self.latest(months, applications=ENOUGH_APPLICATIONS)

    def applicants(self, months: Sequence[str], columns: Mapping[str, str] = {}) -> pd.DataFrame:
        """The approved and the rejected, who weigh what any `reject_rate` says."""
        approved = self._read("approved", months, columns).pipe(_counted)
        rejects = self.rejects(months, columns)
        share = self._trained_with["reject_inference"].get("reject_rate")
        if share and len(rejects) and len(approved):
            rejects["weight"] *= (
                share / (1 - share) * approved["weight"].sum() / rejects["weight"].sum()
            )
        return pd.concat([approved, rejects], ignore_index=True)

    def rejects(self, months: Sequence[str], columns: Mapping[str, str] = {}) -> pd.DataFrame:
        return self._read("rejected", months, columns).pipe(_counted)

    def booked(self, months: Sequence[str], columns: Mapping[str, str] = {}) -> pd.DataFrame:
        """The approved, each with its `place` among the rows of `labelling`.

        The index is their place among the approved of `months`.
        """
        rows, outcomes = self._read("approved", months, columns), self.labelling.outcomes
        places = np.flatnonzero(in_vintages(outcomes, months))
        if not same_ids(outcomes[c.ID].iloc[places], rows[c.ID]):
            places = positions(rows[c.ID], outcomes[c.ID], self.loan_outcomes.name)
        return _counted(rows.assign(place=places))

    def loans(self, booked: pd.DataFrame) -> pd.DataFrame:
        """Those that have matured, with `bad` and `held_out`. A stand-in weighs for sold loans."""
        labels, places = self.labelling.labels, booked["place"].to_numpy()
        bad = labels[self.target].to_numpy(float)[places]
        factor = labels[c.stand_in(self.target)].to_numpy(float)[places]
        known = in_vintages(booked, self.mature) & ~np.isnan(bad) & (factor > 0)
        loans = booked.assign(bad=bad, weight=booked["weight"] * factor)[known]
        return loans.assign(held_out=held_out(loans, self.model.id, self.registry, self.settings))

    def of(self, table: Table, months: Sequence[str]) -> Table:
        """Those months' partitions; with none, any one, so that there are columns to read."""
        keys = [f"{month}-01" for month in self.vintages if month in months]
        return table.only(*keys or table.partitions()[:1])

    def _read(
        self, decision: str, months: Sequence[str], columns: Mapping[str, str]
    ) -> pd.DataFrame:
        table = self.of(self.approved if decision == "approved" else self.rejected, months)
        own = [c.ID, c.VINTAGE, *[c.SPLIT_KEY] * (decision == "approved")]
        found = decided_rows([table], [*own, c.EXCLUDED, *_LIBRARY_NAMES, *columns])
        rows = found[own].assign(counted=_counts(found), rejected=decision == "rejected")
        for name, alias in [*_LIBRARY_NAMES.items(), *columns.items()]:
            rows[alias] = found[name]
        if self.scores is None:
            scores = scored_by(self.model, [table], feature_points=self.feature_points)
        else:
            scores = joined(rows, self.of(self.scores, months), ["points", "pd"], decision)
            scores = scores[["points", "pd"]]
        rows = pd.concat([rows, scores], axis=1)
        return rows.iloc[:0] if set(months).isdisjoint(self.vintages) else rows

    def _among(self, months: Iterable[date]) -> list[str]:
        named = {f"{month:%Y-%m}" for month in months}
        return [month for month in self.vintages if month in named]

    @cached_property
    def _collapsed(self) -> list[str]:
        """Vintages that hold only the loans that ended early show neither approvals nor risk."""
        return self._among(collapsed_vintages(self.labelling.labels, self.settings))

    @cached_property
    def _trained_with(self) -> dict[str, Any]:
        return self.registry.provenance(self.model.id)["settings"]


def scored_by(
    model: Model,
    tables: Sequence[Table],
    chosen: NDArray[Any] | slice = slice(None),
    feature_points: bool = False,
) -> pd.DataFrame:
    """The `points` and `pd` of the chosen rows, and as `binned` what the overdue table reads."""
    inputs = rows_for(model, tables, [], list(model.needed_features)).iloc[chosen]
    card, feature = model.scorecard, model.overdue.feature
    if feature_points:
        wanted = ["points", *(f"{name}_points" for name in card.features_)]
        scores = card.score_frame(inputs, feature_points=True)[wanted]
    else:
        scores = pd.DataFrame({"points": np.asarray(card.points(inputs))}, inputs.index)
    binned = (scores if feature == "points" else inputs)[feature]
    return scores.assign(pd=card.card_.risk(scores["points"].to_numpy()), binned=binned)


def span(rows: pd.DataFrame) -> str:
    """The first and the last vintage, in words."""
    ends = rows[c.VINTAGE].min(), rows[c.VINTAGE].max()
    return " to ".join(dict.fromkeys(f"{month:%Y-%m}" for month in ends))


def _counts(rows: Any) -> NDArray[np.bool_]:
    return ~np.asarray(rows[c.EXCLUDED], bool) & (np.asarray(rows[c.SAMPLING_WEIGHT]) > 0)


def _counted(rows: pd.DataFrame) -> pd.DataFrame:
    counted = rows.pop("counted")
    return rows if counted.all() else rows[counted]
