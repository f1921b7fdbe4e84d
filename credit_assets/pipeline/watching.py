"""The stages that watch the model in force, and say what needs attention."""

from datetime import date

import pandas as pd

from credit_assets.engine.stage import stage
from credit_assets.models.registry import Registry
from credit_assets.pipeline.predicting import model_of
from credit_assets.project import columns as c
from credit_assets.project.folder import Project
from credit_assets.project.settings import CARRYING_SECTIONS, Settings
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Staged, Table
from credit_assets.warehouse.vintages import kept_sums

_READS = ("labels", "columns", *CARRYING_SECTIONS)


@stage("predicting")
def feature_stability(
    approved_applications: Table,
    rejected_applications: Table,
    model_in_force: Table,
    project: Project,
    registry: Registry,
) -> pd.DataFrame:
    """Each model feature's CSI against training, and its missing and unseen share, by vintage."""
    from credit_assets.models.monitoring import features
    from credit_assets.pipeline.watched import bin_sums

    model = model_of(model_in_force, registry)
    tables = [approved_applications, rejected_applications]
    sums = kept_sums(project, "bins", tables, model.id, lambda *some: bin_sums(some, model))
    return features.feature_stability(sums, model.scorecard, registry.fitted_vintages(model.id))


@stage("predicting", reads=_READS)
def segment_stability(
    approved_applications: Table,
    rejected_applications: Table,
    model_in_force: Table,
    settings: Settings,
    registry: Registry,
) -> pd.DataFrame:
    """`feature_stability` for each value of each of `segments`, against its own training rows."""
    from credit_assets.models.monitoring import features, loans
    from credit_assets.pipeline.watched import bin_sums, load_segments

    if not settings.segments:
        return loans.stacked([], features.SEGMENT_TYPES, "applications")
    model = model_of(model_in_force, registry)
    tables = [approved_applications, rejected_applications]
    sums = bin_sums(tables, model, load_segments(tables, settings))
    return features.segment_stability(sums, model.scorecard, registry.fitted_vintages(model.id))


@stage("predicting", reads=_READS)
def monthly_arrears(
    approved_applications: Table, raw_performance: Table, settings: Settings, project: Project
) -> pd.DataFrame:
    """The share of loans that are late, over 30 days late, or without a DPD, by calendar month."""
    from credit_assets.models.monitoring import arrears
    from credit_assets.pipeline.watched import load_segments, segments_of_panel

    segments = load_segments([approved_applications], settings) if settings.segments else {}

    def add_up(_: Table, performance: Table) -> pd.DataFrame:
        panel = performance.arrow([*arrears.COLUMNS, *([c.ID] if segments else [])])
        return arrears.arrears_sums(
            panel, segments_of_panel(panel, approved_applications, segments)
        )

    named = {name: list(values.categories) for name, values in segments.items()}
    tables = [approved_applications, raw_performance]
    return arrears.monthly_arrears(kept_sums(project, "arrears", tables, named, add_up))


@stage("predicting", reads=_READS)
def live_metrics(
    approved_applications: Table,
    loan_outcomes: Table,
    scores: Table,
    model_in_force: Table,
    settings: Settings,
    as_of: date,
    registry: Registry,
) -> Staged:
    """AUC, and predicted against observed rates, on the latest vintages new to the model."""
    from credit_assets.models.monitoring import live
    from credit_assets.pipeline.watched import load_watch

    model, tables = model_of(model_in_force, registry), (approved_applications, loan_outcomes)
    watch = load_watch(*tables, scores, model, registry, settings, as_of)
    return Staged(live.live_metrics(watch.loans, model.target), {"collapsed": watch.collapsed})


@stage("predicting", reads=_READS)
def segment_forecast(
    approved_applications: Table,
    loan_outcomes: Table,
    scores: Table,
    model_in_force: Table,
    vintage_forecast: Table,
    settings: Settings,
    as_of: date,
    registry: Registry,
) -> pd.DataFrame:
    """Each vintage's forecast for each value of each of `segments`. They add up to the book's."""
    from credit_assets.models.monitoring import loans, segments
    from credit_assets.pipeline.watched import load_watch

    if not settings.segments or not vintage_forecast.footer().num_rows:
        return loans.stacked([], segments.TYPES, "loans")
    model, tables = model_of(model_in_force, registry), (approved_applications, loan_outcomes)
    watch = load_watch(*tables, scores, model, registry, settings, as_of)
    return segments.segment_forecast(watch.loans, watch.standings(), vintage_forecast.frame())


@stage("predicting")
def alerts(
    inbox_files: Table,
    label_coverage: Table,
    model_in_force: Table,
    live_metrics: Table,
    feature_stability: Table,
    segment_stability: Table,
    score_stability: Table,
    monthly_arrears: Table,
    grades: Table,
    fairness: Table,
    registry: Registry,
) -> Staged:
    """What needs attention now. The report, the summary, the checks and the webhook all read it."""
    from credit_assets.models.alerts import Alert
    from credit_assets.models.monitoring.attention import alerts_table

    model = model_of(model_in_force, registry)
    noted = [
        *({"rule": "labels_lost"} | lost for lost in label_coverage.notes().get("labels_lost", [])),
        *(alert for table in (grades, fairness) for alert in table.notes().get("alerts", [])),
    ]
    others = [Alert(alert["rule"], alert["subject"], alert["message"]) for alert in noted]
    others += [Alert("input_warning", text, text) for text in inbox_files.notes()["warnings"]]
    return alerts_table(
        registry.evaluation(model.id).metrics,
        live_metrics.frame(by=["label", "vintages", "segment", "value"]),
        feature_stability.frame(by=[c.VINTAGE, "feature"]),
        segment_stability.frame(by=["segment", "value"]),
        score_stability.frame(),
        monthly_arrears.frame(by=["segment", "value"]),
        model.scorecard.get_params()["pdo"],
        others,
    )


def _all_delivered(project: Project) -> bool:
    return not Warehouse(project)["notifications"].notes().get("warnings")


@stage("predicting", reads=("notify", "name"), intact=_all_delivered)
def notifications(alerts: Table, previous: Table, settings: Settings, project: Project) -> Staged:
    """The open alerts that `notify.webhook` has been told of. Each is sent once, while it lasts."""
    from credit_assets.pipeline.webhook import notify

    told = previous.frame() if previous.exists() else None
    return notify(alerts.frame(), told, settings.notify, project.name)
