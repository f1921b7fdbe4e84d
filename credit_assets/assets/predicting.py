"""Assets that apply the model in force to every vintage."""

import pandas as pd
import pyarrow as pa

from credit_assets.assets.tables import table_by_vintage, whole_table
from credit_assets.pipeline import forecast, scoring
from credit_assets.pipeline.run import ProjectRun
from credit_assets.reports.build import write_reports
from credit_assets.warehouse.table import Staged


@whole_table
def model_in_force(run: ProjectRun) -> pd.DataFrame:
    """The model that scores every vintage. Any other is a challenger, until it is promoted."""
    model = run.model
    return pd.DataFrame({"model_id": [model.id], "target": [model.target]})


@table_by_vintage
def scores(run: ProjectRun, vintage: str) -> pd.DataFrame:
    """Points, probability of bad through the door, and reasons, for approved and rejected."""
    return scoring.score_vintage(run.warehouse, run.model, vintage)


@table_by_vintage
def overdue_predictions(run: ProjectRun, vintage: str) -> pa.Table:
    """An overdue rate per application and label. A reject's rate is marked `assumed`."""
    return scoring.predict_vintage(run.warehouse, run.model, vintage)


@whole_table
def vintage_forecast(run: ProjectRun) -> Staged:
    """Each vintage's final overdue rate per label, with a 90% interval, for its booked loans."""
    return forecast.forecast_vintages(run.warehouse, run.model, run.inbox.as_of)


@whole_table
def forecast_history(run: ProjectRun) -> pd.DataFrame:
    """Every `as_of`'s forecasts with their model id. This table alone can't be rebuilt."""
    history = run.warehouse["forecast_history"]
    earlier = history.frame() if history.exists() else None
    return forecast.extend_history(earlier, run.warehouse["vintage_forecast"].frame())


@whole_table
def report(run: ProjectRun) -> pd.DataFrame:
    """reports/report.html and reports/report.xlsx, for the model in force."""
    extras = {name: run.warehouse[name].staged() for name in run.freshness().current_extras()}
    written = write_reports(run.warehouse, extras)
    return pd.DataFrame(
        {"file": [path.relative_to(run.project.root).as_posix() for path in written]}
    )
