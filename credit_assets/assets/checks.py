"""Asset checks. They report; what must stop a run raises before anything is written."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dagster as dg
import pandas as pd

from credit_assets.engine.freshness import Freshness
from credit_assets.engine.run import Run
from credit_assets.intake import schemas
from credit_assets.models import alerts
from credit_assets.reports.markdown import markdown_table
from credit_assets.warehouse.table import Table


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    findings: Callable[[Table, Run], list[str]]
    details: Callable[[Run], pd.DataFrame] | None = None

    def spec(self, asset: str) -> dg.AssetCheckSpec:
        return dg.AssetCheckSpec(self.name, asset=asset, description=self.description)

    def result(self, table: Table, run: Run) -> dg.AssetCheckResult:
        findings = self.findings(table, run) if table.exists() else []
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


def _alert(name: str, description: str, rule: Callable[[pd.DataFrame], list[str]]) -> Check:
    return Check(name, description, lambda table, _: rule(table.frame()))


def _raised(rule: str, description: str) -> Check:
    def messages(rows: pd.DataFrame) -> list[str]:
        return rows.loc[rows["rule"] == rule, "message"].tolist()

    return _alert(f"no_{rule}".replace("no_not_", ""), f"Fails when: {description}", messages)


def _validation_check(decision: schemas.Decision) -> Check:
    def outdated(table: Table, run: Run) -> list[str]:
        months = set(table.partitions()).intersection(Freshness(run).outdated(table.name))
        return [
            f"{month} was validated against earlier files or settings." for month in sorted(months)
        ]

    return Check(
        "validation_is_current",
        "Every stored vintage was validated, by pandera, with today's files and credit.yaml.",
        outdated,
        lambda run: pd.DataFrame(schemas.describe(run.project.settings, decision)),
    )


def _quarantined(_: Table, run: Run) -> list[str]:
    return [
        f"{entry['file']}: {entry['quarantined']:,} of {entry['lines']:,} lines are quarantined."
        for entry in run.inbox.files
        if entry["quarantined"]
    ]


CHECKS = {
    "quarantine": [Check("nothing_quarantined", "Every line passed validation.", _quarantined)],
    "approved_applications": [_validation_check("approved")],
    "rejected_applications": [_validation_check("rejected")],
    "sample_assignment": [
        Check(
            "vintages_complete",
            "No vintage's volume collapses, as it does in files of finished loans only.",
            lambda table, _: table.notes()["warnings"],
        )
    ],
    "model_metrics": [
        _alert("auc_holds_out_of_time", "AUC does not drop from oos to oot.", alerts.auc_drop),
        _alert("discriminates", "The AUC interval lies above 0.5.", alerts.not_discriminating),
    ],
    "alerts": [_raised(rule, description) for rule, description in alerts.RULES.items()],
}
