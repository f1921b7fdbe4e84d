"""Tests of the training choices. They run only when asked, and touch no training table."""

from collections.abc import Iterator, Sequence
from datetime import date

import pandas as pd

from credit_assets.engine.stage import stage
from credit_assets.models.registry import Registry
from credit_assets.pipeline.applications import ROLES, with_samples
from credit_assets.progress import Counted, Progress
from credit_assets.project.settings import Settings
from credit_assets.warehouse.table import Staged, Table

_INFERRING = ("columns", "features", "labels", "split", "reject_inference", "scorecard")


@stage(
    "on_demand", reads=(*_INFERRING, "adaptation", "balance"), partitioned_by="seed", resumable=True
)
def seed_scan(
    approved_applications: Table,
    rejected_applications: Table,
    loan_outcomes: Table,
    partitions: Sequence[str],
    settings: Settings,
    as_of: date,
    registry: Registry,
    progress: Progress,
) -> Iterator[tuple[str, pd.DataFrame]]:
    """AUC and KS per sample, with the inference and the scorecard refitted under another split."""
    from credit_assets.pipeline.seeds import scan_seeds_of

    rows = _sampled(approved_applications, rejected_applications, loan_outcomes, settings, as_of)
    bins_from = registry.scorecard_named(settings.scorecard.bins_from)
    scans = scan_seeds_of(rows, map(int, partitions), settings, bins_from)
    for done, (seed, metrics) in enumerate(scans, start=1):
        progress(Counted("Scanning seeds", done, len(partitions), str(seed)))
        yield str(seed), metrics


@stage("on_demand", reads=("seed_scan", "split"))
def seed_summary(seed_scan: Table, settings: Settings) -> Staged:
    """The seeds scanned so far, with the configured one marked. It shows luck; it picks no seed."""
    from credit_assets.pipeline.seeds import summarise_seeds

    return summarise_seeds(seed_scan.frame(), settings)


@stage("on_demand", reads=_INFERRING)
def inference_comparison(
    approved_applications: Table,
    rejected_applications: Table,
    loan_outcomes: Table,
    settings: Settings,
    as_of: date,
    progress: Progress,
) -> Staged:
    """How well each reject-inference method recovers hidden outcomes of this project's loans."""
    from credit_assets.pipeline.inference import compare_methods

    rows = _sampled(approved_applications, rejected_applications, loan_outcomes, settings, as_of)
    return compare_methods(rows, settings, progress)


def _sampled(
    approved: Table, rejected: Table, loan_outcomes: Table, settings: Settings, as_of: date
) -> pd.DataFrame:
    """Today's applications, in the samples that a training today would give them."""
    from credit_assets.models.leaks import refuse_leaks
    from credit_assets.pipeline.samples import assign_samples

    assignment = assign_samples(approved, rejected, loan_outcomes, settings, as_of).rows
    rows = with_samples([approved, rejected], assignment, [*ROLES, *settings.features], settings)
    refuse_leaks(rows, settings)
    return rows
