"""Applies the model in force to every vintage."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from credit_assets.engine.stage import stage
from credit_assets.intake.inbox import Inbox
from credit_assets.models.registry import Registry
from credit_assets.pipeline.trials import LIVE_SECTIONS, live_digest
from credit_assets.project.settings import Settings
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Staged, Table

if TYPE_CHECKING:
    from credit_assets.models.model import Model


@stage("predicting", after=("promotion",), source=lambda registry: registry.id_in_force())
def model_in_force(registry: Registry) -> pd.DataFrame:
    """The model that scores every vintage. Any other is a challenger, until it is promoted."""
    model = registry.load(str(registry.id_in_force()))
    return pd.DataFrame({"model_id": [model.id], "target": [model.target]})


@stage("predicting", partitioned_by="month")
def scores(
    approved_applications: Table,
    rejected_applications: Table,
    model_in_force: Table,
    registry: Registry,
) -> pd.DataFrame:
    """Points, probability of bad through the door, and reasons, for approved and rejected."""
    from credit_assets.pipeline.scoring import score_rows

    model = model_of(model_in_force, registry)
    return score_rows([approved_applications, rejected_applications], model)


def _seed_scores(warehouse: Warehouse) -> None:
    from credit_assets.pipeline.history import seed_scores

    seed_scores(warehouse)


@stage("predicting", reads=("columns",), partitioned_by="month", adopt=_seed_scores)
def score_history(
    approved_applications: Table,
    rejected_applications: Table,
    scores: Table,
    previous: Table,
    partition: str,
    settings: Settings,
    inbox: Inbox,
    registry: Registry,
) -> Staged | Path:
    """Each score as it was first given, and after each correction. It can't be rebuilt."""
    from credit_assets.pipeline.history import extend_scores

    applications, has_ids = (
        [approved_applications, rejected_applications],
        bool(settings.columns.id),
    )
    return extend_scores(previous, scores, applications, partition, has_ids, inbox, registry)


@stage("predicting", partitioned_by="month")
def overdue_predictions(
    approved_applications: Table,
    rejected_applications: Table,
    scores: Table,
    model_in_force: Table,
    registry: Registry,
) -> pa.Table:
    """An overdue rate per application and label. A reject's rate is marked `assumed`."""
    from credit_assets.pipeline.scoring import predict_rows

    applications = [approved_applications, rejected_applications]
    return predict_rows(applications, scores, model_of(model_in_force, registry))


@stage("predicting", reads=("labels", "columns"), after=("label_coverage",))
def vintage_forecast(
    approved_applications: Table,
    loan_outcomes: Table,
    raw_performance: Table,
    scores: Table,
    model_in_force: Table,
    settings: Settings,
    as_of: date,
    registry: Registry,
    previous: Table,
) -> Staged:
    """Each vintage's final overdue rate per label, with a 90% interval, for its booked loans."""
    from credit_assets.pipeline.forecast import forecast_vintages, load_portfolio

    model = model_of(model_in_force, registry)
    tables = (approved_applications, loan_outcomes, raw_performance, scores)
    return forecast_vintages(load_portfolio(*tables, model, settings, as_of), model, previous)


@stage("predicting")
def forecast_history(vintage_forecast: Table, previous: Table) -> pd.DataFrame:
    """Every `as_of`'s forecasts as first made, with their model id. It can't be rebuilt."""
    from credit_assets.pipeline.history import extend_history

    return extend_history(previous.frame() if previous.exists() else None, vintage_forecast.frame())


@stage("predicting", reads=LIVE_SECTIONS, source=lambda registry: registry.digest())
def model_comparison(
    approved_applications: Table,
    rejected_applications: Table,
    loan_outcomes: Table,
    model_in_force: Table,
    settings: Settings,
    as_of: date,
    registry: Registry,
) -> Staged:
    """Every saved model beside the one in force, on the loans that all of them held out."""
    from credit_assets.pipeline.judging import compare_models

    tables = (approved_applications, rejected_applications, loan_outcomes)
    in_force = model_of(model_in_force, registry).id
    compared = compare_models(*tables, in_force, settings, as_of, registry)
    # By this note, `train` tells whether credit.yaml still says what the live tables were built by.
    return Staged(compared.rows, compared.notes | {"settings": live_digest(settings)})


def model_of(model_in_force: Table, registry: Registry) -> "Model":
    return registry.load(model_in_force.arrow()["model_id"][0].as_py())
