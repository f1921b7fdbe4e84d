"""Asset checks. They report; what must stop a run raises before anything is written."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dagster as dg
import pandas as pd

from credit_assets.intake import schemas
from credit_assets.pipeline import alerts
from credit_assets.pipeline.run import ProjectRun
from credit_assets.reports.previews import markdown_table
from credit_assets.warehouse.store import Warehouse


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    findings: Callable[[ProjectRun], list[str]]
    details: Callable[[ProjectRun], pd.DataFrame] | None = None

    def spec(self, asset: str) -> dg.AssetCheckSpec:
        return dg.AssetCheckSpec(self.name, asset=asset, description=self.description)

    def result(self, run: ProjectRun) -> dg.AssetCheckResult:
        findings = self.findings(run)
        # As text, which the UI shows at once; Markdown hides behind a link.
        shown: dict[str, Any] = {"findings": " ".join(findings) or "None."}
        if self.details:
            shown["details"] = dg.MetadataValue.md(markdown_table(self.details(run)))
        return dg.AssetCheckResult(
            check_name=self.name,
            passed=not findings,
            severity=dg.AssetCheckSeverity.WARN,
            metadata=shown,
        )


def _alert(name: str, description: str, rule: Callable[[Warehouse], list[str]]) -> Check:
    return Check(name, description, lambda run: rule(run.warehouse))


def _schema_check(decision: schemas.Decision) -> Check:
    name = f"{decision}_applications"

    def unvalidated(run: ProjectRun) -> list[str]:
        stored = set(run.warehouse[name].partitions())
        return [
            f"{month} was validated against earlier files or settings."
            for month in run.freshness().outdated(name)
            if month in stored
        ]

    return Check(
        "pandera_schema",
        "Every stored vintage passed the pandera schema built from today's credit.yaml.",
        unvalidated,
        lambda run: pd.DataFrame(schemas.describe(run.settings, decision)),
    )


def _warnings_of(table: str) -> Callable[[Warehouse], list[str]]:
    return lambda warehouse: warehouse[table].notes().get("warnings", [])


def _quarantined(run: ProjectRun) -> list[str]:
    return [
        f"{entry['file']}: {entry['quarantined']:,} of {entry['lines']:,} lines are quarantined."
        for entry in run.inbox.files
        if entry["quarantined"]
    ]


CHECKS = {
    "quarantine": [Check("nothing_quarantined", "Every line passed validation.", _quarantined)],
    "approved_applications": [_schema_check("approved")],
    "rejected_applications": [_schema_check("rejected")],
    "sample_assignment": [
        _alert(
            "vintages_complete",
            "No vintage's volume collapses, as it does in files of finished loans only.",
            _warnings_of("sample_assignment"),
        )
    ],
    "model_metrics": [
        _alert("auc_holds_out_of_time", "AUC does not drop from oos to oot.", alerts.auc_drop),
        _alert("discriminates", "The AUC interval lies above 0.5.", alerts.not_discriminating),
    ],
    "score_stability": [
        _alert("psi_at_most_0_25", "No vintage's scores have drifted.", alerts.unstable_scores)
    ],
    "vintage_forecast": [
        _alert(
            "within_expected_rate",
            "No vintage is running above the rate that its scores led us to expect.",
            alerts.vintages_above_expected,
        )
    ],
}
