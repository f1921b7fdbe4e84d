"""From a score to a decision, and the evidence that is kept with a model for its document."""

from datetime import date

import pandas as pd

from credit_assets.engine.stage import stage
from credit_assets.models.registry import Registry
from credit_assets.pipeline.predicting import model_of
from credit_assets.project.settings import CARRYING_SECTIONS, Settings
from credit_assets.warehouse.table import Staged, Table

_READS = ("strategy", "labels", "columns", "features")


@stage("predicting", reads=_READS)
def cutoffs(
    approved_applications: Table,
    rejected_applications: Table,
    loan_outcomes: Table,
    scores: Table,
    vintage_forecast: Table,
    expected_losses: Table,
    model_in_force: Table,
    settings: Settings,
    as_of: date,
    registry: Registry,
) -> Staged:
    """What each cut-off would make of the latest six vintages' applicants, at today's risk."""
    from credit_assets.pipeline.choosing import cutoff_outlook
    from credit_assets.pipeline.scored_book import ScoredBook

    model = model_of(model_in_force, registry)
    tables = (approved_applications, rejected_applications, loan_outcomes)
    book = ScoredBook(*tables, scores, model, registry, settings, as_of)
    forecast = vintage_forecast.frame(by=["vintage", "label", "basis"])
    return cutoff_outlook(book, forecast, expected_losses.notes().get("lgd"))


@stage("predicting", reads=_READS)
def grades(
    approved_applications: Table,
    rejected_applications: Table,
    loan_outcomes: Table,
    scores: Table,
    model_in_force: Table,
    settings: Settings,
    as_of: date,
    registry: Registry,
) -> Staged:
    """Each of `strategy.grades`: its share and pd, and the Jeffreys test on the latest outcomes."""
    from credit_assets.pipeline.choosing import tested_grades
    from credit_assets.pipeline.scored_book import ScoredBook

    model = model_of(model_in_force, registry)
    tables = (approved_applications, rejected_applications, loan_outcomes)
    return tested_grades(ScoredBook(*tables, scores, model, registry, settings, as_of))


@stage("predicting", reads=(*_READS, *CARRYING_SECTIONS))
def fairness(
    approved_applications: Table,
    rejected_applications: Table,
    loan_outcomes: Table,
    model_in_force: Table,
    settings: Settings,
    as_of: date,
    registry: Registry,
) -> Staged:
    """Approvals at the cut-off, calibration and AUC for each group of `fairness.groups`."""
    from credit_assets.pipeline.fairness import measure_fairness
    from credit_assets.pipeline.scored_book import ScoredBook

    model = model_of(model_in_force, registry)
    tables = (approved_applications, rejected_applications, loan_outcomes)
    return measure_fairness(ScoredBook(*tables, None, model, registry, settings, as_of))


@stage("predicting", reads=(*_READS, *CARRYING_SECTIONS))
def model_evidence(
    inbox_files: Table,
    quarantine: Table,
    approval_rates: Table,
    label_coverage: Table,
    vintage_curves: Table,
    roll_rates: Table,
    approved_applications: Table,
    rejected_applications: Table,
    loan_outcomes: Table,
    fairness: Table,
    saved_model: Table | None,
    seed_summary: Table | None,
    inference_comparison: Table | None,
    settings: Settings,
    as_of: date,
    registry: Registry,
) -> pd.DataFrame:
    """The tables kept in the latest trained model's folder, while the data is still its own."""
    tables = {name: table for name, table in locals().items() if isinstance(table, Table)}
    from credit_assets.pipeline.evidence import keep_evidence

    return keep_evidence(tables, settings, as_of, registry)
