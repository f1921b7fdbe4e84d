"""What the report and the summary tell of: the warehouse as it stands, and the model in force."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from credit_assets.pipeline import alerts
from credit_assets.pipeline.evaluation import Evaluation
from credit_assets.pipeline.model import Model
from credit_assets.pipeline.registry import Registry
from credit_assets.project.settings import Settings
from credit_assets.reports.formats import listed
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Staged


@dataclass(frozen=True)
class Facts:
    """Training's figures come from the model's own folder, so they hold after a rollback."""

    warehouse: Warehouse
    extras: Mapping[str, Staged] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return self.warehouse.project.settings

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.warehouse.project)

    @cached_property
    def model(self) -> Model:
        model = self.registry.in_force()
        assert model is not None, "only a project with a model in force has a report"
        return model

    @cached_property
    def evaluation(self) -> Evaluation:
        return self.registry.evaluation(self.model.id)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return self.registry.provenance(self.model.id)

    @cached_property
    def training_notes(self) -> dict[str, dict[str, Any]]:
        return self.registry.training_notes(self.model.id)

    @cached_property
    def forecast(self) -> pd.DataFrame:
        return self.frame("vintage_forecast")

    @property
    def label(self) -> str:
        return leading_label(self.forecast, self.model.target)

    @property
    def as_of(self) -> str:
        return str(self.notes("inbox_files")["as_of"])[:7]

    @property
    def has_performance_files(self) -> bool:
        return bool((self.frame("inbox_files")["kind"] == "performance").any())

    def frame(self, name: str) -> pd.DataFrame:
        return self.warehouse[name].frame()

    def notes(self, name: str) -> dict[str, Any]:
        return self.warehouse[name].notes() if self.warehouse[name].exists() else {}

    def attention(self) -> list[str]:
        """What needs attention, the gravest first."""
        found = []
        if self.registry.id_in_force():
            found += [
                *alerts.not_discriminating_in(self.evaluation.metrics),
                *alerts.vintages_above_expected(self.warehouse),
                *alerts.auc_drop_in(self.evaluation.metrics),
                *alerts.unstable_scores(self.warehouse),
            ]
        found += self._sentences("warnings")
        if challenger := self.registry.challenger():
            found.append(f"Challenger {challenger.id} has been trained, but is not in force.")
        return list(dict.fromkeys(found))

    def remarks(self) -> list[str]:
        """What was skipped or assumed."""
        found = list(self._sentences("messages"))
        if self.registry.id_in_force() and not self.has_performance_files:
            marts = {"vintage_curves": "vintage curves", "roll_rates": "roll rates"}
            skipped = [words for name, words in marts.items() if not self._has_rows(name)]
            skipped += [] if self.settings.labels.dpd_columns else ["forecasts from arrears"]
            if skipped:
                found.append(f"There are no performance files, so {listed(skipped)} are skipped.")
        return list(dict.fromkeys(found))

    def _has_rows(self, name: str) -> bool:
        return self.warehouse[name].exists() and self.warehouse[name].footer().num_rows > 0

    def _sentences(self, kind: str) -> Iterator[str]:
        notes = [self.notes("inbox_files")]
        if self.registry.id_in_force():
            notes += [*self.training_notes.values(), self.evaluation.notes]
            notes.append(self.notes("vintage_forecast"))
        for of_stage in notes:
            yield from of_stage.get(kind, [])


def leading_label(forecast: pd.DataFrame, target: str) -> str:
    """The label whose forecasts come first: the target, unless it is no longer forecast."""
    labels = forecast["label"].unique().tolist() or [target]
    return target if target in labels else labels[-1]
