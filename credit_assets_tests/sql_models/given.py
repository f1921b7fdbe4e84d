"""Runs one SQL model on a few given rows."""

from datetime import date
from pathlib import Path

import pandas as pd

from credit_assets.project.columns import SQL_TYPES, dpd_at
from credit_assets.project.database import connect
from credit_assets.project.folder import Project
from credit_assets.project.settings import Settings
from credit_assets.warehouse.sql_models import sql_models
from credit_assets.warehouse.table import to_frame

JAN, FEB, MAR = (date(2024, month, 1) for month in (1, 2, 3))
AS_OF = date(2024, 12, 1)
WRITTEN_OFF = "written off"


def settings_with(labels=None, columns=None, **sections):
    return Settings.model_validate(
        {
            "vintages": {"first": "2020-01"},
            "applications": "inbox/*.csv",
            "columns": {"date": "date", "decision": "decision", "outcome": "end"} | (columns or {}),
            "features": {"income": "number"},
            "labels": labels or {"mob": [2], "dpd": [30]},
        }
        | sections
    )


def application(name, vintage=JAN, **columns):
    defaults = {"decision": "approved", "_weight": 1.0}
    return {"application_id": name, "vintage": vintage} | defaults | columns


def history(name, *states, first_mob=0):
    """A row for each state: a DPD, None for an empty one, or WRITTEN_OFF. `...` skips a month."""
    return [
        {
            "application_id": name,
            "mob": mob,
            "dpd": None if state == WRITTEN_OFF else state,
            "written_off": state == WRITTEN_OFF,
        }
        for mob, state in enumerate(states, first_mob)
        if state is not ...
    ]


def run(name, settings, applications=(), performance=(), as_of=AS_OF):
    """The model's rows, after running the models that it refers to."""
    models = sql_models(Project(Path(__file__).parent, settings))
    dpd_types = {dpd_at(mob): "DOUBLE" for mob in settings.labels.dpd_columns.values()}
    performance_types = {
        "application_id": "VARCHAR",
        "mob": "INTEGER",
        "dpd": "DOUBLE",
        "written_off": "BOOLEAN",
        "repaid": "BOOLEAN",
        "sold": "BOOLEAN",
    }
    with connect() as connection:
        connection.execute("SET VARIABLE as_of = ?", [as_of])
        _create(connection, "raw_applications", SQL_TYPES | dpd_types, applications)
        _create(connection, "raw_performance", performance_types, performance)
        connection.execute(
            "CREATE VIEW approved_applications AS FROM raw_applications WHERE decision = 'approved'"
        )
        return result_of(name, models, connection)


def result_of(name, models, connection):
    for needed in models.keys() & set(models[name].refs):
        result_of(needed, models, connection)
    connection.sql(models[name].sql).create(name)
    return to_frame(connection.table(name).to_arrow_table())


def rows_of(frame, *columns):
    """Rows as tuples, with None for null and dates for months."""
    cells = frame[list(columns or frame.columns)].astype(object)
    return [
        tuple(value.date() if isinstance(value, pd.Timestamp) else value for value in row)
        for row in cells.where(cells.notna(), None).itertuples(index=False)
    ]


def _create(connection, name, types, rows):
    columns = ", ".join(f"{column} {kind}" for column, kind in types.items())
    connection.execute(f"CREATE TABLE {name} ({columns})")
    if len(rows):
        connection.register("given", pd.DataFrame(rows))
        connection.execute(f"INSERT INTO {name} BY NAME FROM given")
