"""Assets from the inbox to validated applications and performance."""

from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow as pa

from credit_assets.assets.tables import table_by_vintage, whole_table
from credit_assets.intake.schemas import split_decision
from credit_assets.pipeline.run import ProjectRun
from credit_assets.warehouse.table import Staged


@whole_table
def inbox_files(run: ProjectRun) -> Staged:
    """One row per file in the inbox: its hash, and where each of its lines went."""
    inbox = run.inbox
    notes = {"as_of": inbox.as_of, "messages": inbox.messages, "warnings": inbox.warnings}
    return Staged(pd.DataFrame(inbox.files), notes)


@whole_table
def quarantine(run: ProjectRun) -> Path:
    """The lines that broke a rule, each with its file, line and reason. No model sees them."""
    return run.inbox.quarantine


@table_by_vintage
def raw_applications(run: ProjectRun, vintage: str) -> Path:
    """Every application of the vintage, typed, with repeats and corrections settled."""
    return run.inbox.applications(date.fromisoformat(vintage))


@table_by_vintage
def approved_applications(run: ProjectRun, vintage: str) -> pa.Table:
    """The approved applications, validated by pandera. Only these have observed outcomes."""
    rows = run.warehouse["raw_applications"].arrow(partition=vintage)
    return split_decision(rows, "approved", run.settings)


@table_by_vintage
def rejected_applications(run: ProjectRun, vintage: str) -> pa.Table:
    """The rejected applications, validated by pandera. Their outcomes can only be inferred."""
    rows = run.warehouse["raw_applications"].arrow(partition=vintage)
    return split_decision(rows, "rejected", run.settings)


@whole_table
def raw_performance(run: ProjectRun) -> Path:
    """Days past due per approved loan and month on book, up to `as_of`."""
    return run.inbox.performance
