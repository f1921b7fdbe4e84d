"""What shows how the book and the model in force are doing."""

from datetime import date

import pandas as pd

from credit_assets.engine.stage import stage
from credit_assets.models.registry import Registry
from credit_assets.pipeline.applications import decided_rows, joined
from credit_assets.pipeline.predicting import model_of
from credit_assets.project import columns as c
from credit_assets.project.folder import Project
from credit_assets.project.settings import EVERY_SECTION, Settings
from credit_assets.warehouse.table import Table, to_frame
from credit_assets.warehouse.vintages import kept_sums

_REPORTS = ("report.html", "report.xlsx")


@stage("predicting", reads=("labels",), replaceable=True)
def vintage_curves(
    loan_outcomes: Table, raw_performance: Table, settings: Settings, as_of: date, project: Project
) -> pd.DataFrame:
    """The share of a vintage's loans that have passed a DPD threshold, by each month on book."""
    from credit_assets.pipeline import curves
    from credit_assets.pipeline.labels import labelled

    def mobs_of(performance: Table) -> pd.DataFrame:
        return to_frame(
            performance.arrow([c.VINTAGE, "mob"]).group_by([c.VINTAGE, "mob"]).aggregate([])
        )

    mobs = kept_sums(project, "mobs", [raw_performance], None, mobs_of)["mob"].unique().tolist()
    return curves.vintage_curves(labelled(loan_outcomes, settings, as_of), mobs)


@stage("predicting", reads=("split",), replaceable=True)
def score_stability(
    approved_applications: Table,
    rejected_applications: Table,
    scores: Table,
    model_in_force: Table,
    settings: Settings,
    project: Project,
    registry: Registry,
) -> pd.DataFrame:
    """Each vintage's mean score, and its PSI against the first twelve and the training ones."""
    from credit_assets.pipeline import stability

    def add_up(approved: Table, rejected: Table, scores: Table) -> pd.DataFrame:
        rows = decided_rows([approved, rejected], [c.SAMPLING_WEIGHT])
        scored = joined(rows, scores, [c.VINTAGE, c.DECISION, "points", "pd", "unseen"])
        return stability.score_sums(scored.assign(**{c.SAMPLING_WEIGHT: rows[c.SAMPLING_WEIGHT]}))

    tables = [approved_applications, rejected_applications, scores]
    sums = kept_sums(project, "points", tables, None, add_up)
    model_id = model_of(model_in_force, registry).id
    fitted = registry.fitted_vintages(model_id)
    return stability.score_stability(sums, model_id, settings.split.start, fitted)


@stage(
    "predicting",
    reads=EVERY_SECTION,
    source=lambda registry: registry.digest(),
    intact=lambda project: all((project.reports / name).exists() for name in _REPORTS),
)
def report(
    inbox_files: Table,
    quarantine: Table,
    label_coverage: Table,
    approval_rates: Table,
    vintage_curves: Table,
    roll_rates: Table,
    model_in_force: Table,
    score_stability: Table,
    vintage_forecast: Table,
    forecast_history: Table,
    live_metrics: Table,
    segment_forecast: Table,
    feature_stability: Table,
    segment_stability: Table,
    monthly_arrears: Table,
    alerts: Table,
    model_comparison: Table,
    cutoffs: Table,
    grades: Table,
    fairness: Table,
    expected_losses: Table,
    loss_forecast: Table,
    book_loss: Table,
    book_outlook: Table,
    segment_loss: Table,
    segment_outlook: Table,
    loss_change: Table,
    seed_summary: Table | None,
    inference_comparison: Table | None,
    project: Project,
    registry: Registry,
) -> pd.DataFrame:
    """reports/report.html and reports/report.xlsx, for the model in force."""
    tables = {name: table for name, table in locals().items() if isinstance(table, Table)}
    from credit_assets.reports.build import write_reports
    from credit_assets.reports.facts import Facts

    facts = Facts(project, tables, model_of(model_in_force, registry).id)
    write_reports(facts, *(project.reports / name for name in _REPORTS))
    return pd.DataFrame({"file": [f"{project.reports.name}/{name}" for name in _REPORTS]})
