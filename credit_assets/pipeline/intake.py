"""From the inbox to validated applications and performance."""

from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow as pa

from credit_assets.engine.stage import stage
from credit_assets.intake.inbox import Inbox
from credit_assets.intake.schemas import split_decision
from credit_assets.project.columns import ID
from credit_assets.project.settings import CARRYING_SECTIONS, Settings
from credit_assets.warehouse.table import Staged, Table


@stage("intake", source=lambda inbox: inbox.digest)
def inbox_files(inbox: Inbox) -> Staged:
    """One row per file in the inbox: its hash, and where each of its lines went."""
    notes = {"as_of": inbox.as_of, "messages": inbox.messages, "warnings": inbox.warnings}
    return Staged(pd.DataFrame(inbox.files), notes)


@stage("intake", source=lambda inbox: inbox.quarantine.name)
def quarantine(inbox: Inbox) -> Path:
    """The lines that broke a rule, each with its file, line and reason. No model sees them."""
    return inbox.quarantine


@stage(
    "intake",
    partitioned_by="month",
    source=lambda inbox, partition: inbox.vintage_digests.get(date.fromisoformat(partition)),
)
def raw_applications(inbox: Inbox, partition: str) -> Path:
    """Every application of the vintage, typed, with repeats and corrections settled."""
    return inbox.applications(date.fromisoformat(partition))


@stage("intake", reads=("labels", *CARRYING_SECTIONS), partitioned_by="month")
def approved_applications(raw_applications: Table, settings: Settings) -> pa.Table:
    """The approved applications, validated by pandera. Only these have observed outcomes."""
    return split_decision(raw_applications.arrow(by=[ID]), "approved", settings)


@stage("intake", reads=("labels", *CARRYING_SECTIONS), partitioned_by="month")
def rejected_applications(raw_applications: Table, settings: Settings) -> pa.Table:
    """The rejected applications, validated by pandera. Their outcomes can only be inferred."""
    return split_decision(raw_applications.arrow(by=[ID]), "rejected", settings)


@stage(
    "intake",
    partitioned_by="month",
    source=lambda inbox, partition: inbox.performance_digests.get(date.fromisoformat(partition)),
)
def raw_performance(inbox: Inbox, partition: str) -> Path:
    """Days past due of the vintage's approved loans, by month on book, up to `as_of`."""
    return inbox.performance(date.fromisoformat(partition))


@stage("intake", reads=("labels", "split", "columns"))
def label_coverage(loan_outcomes: Table, settings: Settings, as_of: date) -> Staged:
    """How many approved loans have each label, by vintage, and why the others have none."""
    from credit_assets.pipeline import coverage
    from credit_assets.pipeline.labels import labelled

    return coverage.label_coverage(labelled(loan_outcomes, settings, as_of))
