"""What the report and the summary tell of: the warehouse as it stands, and the model in force."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import pandas as pd

from credit_assets.errors import listed
from credit_assets.models.alerts import RULES, Alert
from credit_assets.models.evaluation import Evaluation
from credit_assets.models.model import Model
from credit_assets.models.registry import Registry
from credit_assets.project.folder import Project
from credit_assets.project.settings import Settings
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Staged, Table

# The order in which rows are shown, whichever of these columns a table has.
_ORDER = (
    *("kind", "file", "as_of", "vintage", "model_id", "label", "dpd", "mob", "from_rank"),
    *("to_rank", "seed", "sample", "scenario", "month", "segment", "value"),
)


@dataclass(frozen=True)
class Facts:
    """Training's figures come from the model's own folder, so they hold after a rollback."""

    project: Project
    tables: Mapping[str, Table]
    model_id: str | None
    _frames: dict[str, pd.DataFrame] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, warehouse: Warehouse) -> Self:
        tables = {name: warehouse[name] for name in warehouse.names()}
        return cls(warehouse.project, tables, Registry(warehouse.project).id_in_force())

    @property
    def settings(self) -> Settings:
        return self.project.settings

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.project)

    @cached_property
    def model(self) -> Model:
        assert self.model_id, "only a project with a model in force has a report"
        return self.registry.load(self.model_id)

    @cached_property
    def evaluation(self) -> Evaluation:
        return self.registry.evaluation(self.model.id)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return self.registry.provenance(self.model.id)

    @cached_property
    def training_notes(self) -> dict[str, dict[str, Any]]:
        return self.provenance["notes"]

    @cached_property
    def forecast(self) -> pd.DataFrame:
        return self.frame("vintage_forecast")

    @cached_property
    def label(self) -> str:
        return leading_label(self.forecast, self.model.target)

    @property
    def as_of(self) -> str:
        return str(self.notes("inbox_files")["as_of"])[:7]

    @property
    def trained_as_of(self) -> str:
        return str(self.provenance["as_of"])[:7]

    @property
    def has_performance_files(self) -> bool:
        return bool((self.frame("inbox_files")["kind"] == "performance").any())

    def frame(self, name: str) -> pd.DataFrame:
        if name not in self._frames:
            self._frames[name] = shown_rows(self.tables[name])
        return self._frames[name].copy(deep=False)

    def notes(self, name: str) -> dict[str, Any]:
        return self.tables[name].notes() if name in self.tables else {}

    def staged(self, name: str) -> Staged | None:
        return Staged(self.frame(name), self.notes(name)) if name in self.tables else None

    @cached_property
    def alerts(self) -> pd.DataFrame:
        """The gravest first."""
        if not self.model_id or "alerts" not in self.tables:
            return pd.DataFrame(columns=Alert._fields)
        rows = self.tables["alerts"].frame().sort_values("subject")
        return rows.sort_values(
            "rule", key=lambda rules: rules.map(list(RULES).index), kind="stable"
        )

    def raised(self, *rules: str) -> list[str]:
        return self.alerts.loc[self.alerts["rule"].isin(rules), "message"].tolist()

    def attention(self) -> list[str]:
        """A failed webhook, which only the summary can tell of; the alerts; other warnings."""
        undelivered = self.notes("notifications").get("warnings", [])
        found = [*undelivered, *self.raised(*RULES), *self._sentences("warnings")]
        if challenger := self.registry.challenger():
            found.append(f"Challenger {challenger.id} has been trained, but is not in force.")
        return list(dict.fromkeys(found))

    def remarks(self) -> list[str]:
        """What was skipped or assumed."""
        found = list(self._sentences("messages"))
        if self.model_id and not self.has_performance_files:
            marts = {"vintage_curves": "vintage curves", "roll_rates": "roll rates"}
            skipped = [words for name, words in marts.items() if not self._has_rows(name)]
            skipped += [] if self.settings.labels.mob else ["forecasts from arrears"]
            if skipped:
                found.append(f"There are no performance files, so {listed(skipped)} are skipped.")
        return list(dict.fromkeys(found))

    def _has_rows(self, name: str) -> bool:
        return name in self.tables and self.tables[name].footer().num_rows > 0

    def _sentences(self, kind: str) -> Iterator[str]:
        notes = [self.notes("inbox_files"), self.notes("label_coverage")]
        if self.model_id:
            notes += [*self.training_notes.values(), self.evaluation.notes]
            notes.append(self.notes("vintage_forecast"))
        for of_stage in notes:
            yield from of_stage.get(kind, [])


def shown_rows(table: Table) -> pd.DataFrame:
    """In order, with `mob3_dpd30` before `mob12_dpd30`, count before amount, and `base` first."""

    def rank(column: pd.Series) -> pd.Series:
        if column.name == "label":
            padded = {name: re.sub(r"\d+", lambda n: n[0].zfill(6), name) for name in set(column)}
            return column.astype("str").map(padded)
        if column.name == "scenario":
            return column.astype("str").replace({"base": "", "weighted": "\U0010ffff"})
        return column != "count" if column.name == "basis" else column

    rows = table.frame()
    keys = [name for name in (*_ORDER, "basis") if name in rows]
    return rows.sort_values(keys, key=rank, kind="stable", ignore_index=True)


def leading_label(forecast: pd.DataFrame, target: str) -> str:
    """The label whose forecasts come first: the target, unless it is no longer forecast."""
    labels = forecast["label"].unique().tolist() or [target]
    return target if target in labels else labels[-1]
