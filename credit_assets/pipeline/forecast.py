"""Each vintage's final overdue rates, forecast with the model in force, and their history."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.methods.forecast.backtest import backtest_summary, backtest_table, replay_months
from credit_assets.methods.forecast.book import Book, Reports, whole_histories
from credit_assets.methods.forecast.loans import (
    Loans,
    Outcome,
    as_dates,
    month_numbers,
)
from credit_assets.methods.forecast.tables import forecast_table
from credit_assets.methods.inputs import Floats, as_floats
from credit_assets.methods.labels import Flags
from credit_assets.pipeline.labels import bad_rule, loan_histories, loan_labels, mature_vintages
from credit_assets.pipeline.model import Model
from credit_assets.project import columns as c
from credit_assets.project.months import months_between
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Staged

CONFIDENCE = 0.9
# The replays that every refresh pays for, and those of a backtest that is asked for.
_QUICK_REPLAYS = {"count": 4, "every": 3}
_FULL_REPLAYS = {"count": 24, "every": 1}


def forecast_vintages(warehouse: Warehouse, model: Model, as_of: date) -> Staged:
    """The table `vintage_forecast`. Its notes hold a short backtest, where one is possible."""
    portfolio = _load(warehouse, model, as_of)
    rows = forecast_table(
        portfolio.loans, portfolio.outcomes, portfolio.book, portfolio.as_of, CONFIDENCE
    )
    rows.insert(rows.columns.get_loc("as_of"), "model_id", pd.Series(model.id, rows.index, "str"))
    notes: dict[str, Any] = {"messages": _messages(rows, portfolio), "warnings": []}
    if summary := portfolio.backtest(**_QUICK_REPLAYS).notes:
        notes["backtest"] = summary
    return Staged(rows, notes)


def backtest_forecasts(warehouse: Warehouse, model: Model, as_of: date) -> Staged:
    """Forecasts for up to 24 past months beside what happened, with the errors in the notes."""
    return _load(warehouse, model, as_of).backtest(**_FULL_REPLAYS)


def extend_history(previous: pd.DataFrame | None, forecast: pd.DataFrame) -> pd.DataFrame:
    """The table `forecast_history`. A repeated `as_of` and model replaces its earlier rows."""
    if previous is None:
        return forecast
    keys = ["as_of", "model_id"]
    repeated = pd.MultiIndex.from_frame(previous[keys]).isin(
        pd.MultiIndex.from_frame(forecast[keys])
    )
    return pd.concat([previous[~repeated], forecast]).sort_values(
        "as_of", kind="stable", ignore_index=True
    )


@dataclass(frozen=True)
class _Portfolio:
    loans: Loans
    outcomes: list[Outcome]
    book: Book | None  # None without arrears
    as_of: int

    def backtest(self, count: int, every: int) -> Staged:
        months = replay_months(self.book, self.as_of, count, every) if self.book else []
        rows = backtest_table(self.book, self.outcomes, months, CONFIDENCE)
        if rows.empty:
            return Staged(rows)
        dates = rows["as_of"].drop_duplicates().dt.strftime("%Y-%m-%d").tolist()
        labels = json.loads(backtest_summary(rows).to_json(orient="records"))
        return Staged(rows, {"as_of_dates": dates, "labels": labels})


def _load(warehouse: Warehouse, model: Model, as_of: date) -> _Portfolio:
    settings = warehouse.project.settings
    approved = warehouse["loan_outcomes"].frame()
    labels = loan_labels(approved, settings, as_of)
    booked = labels["booked"].to_numpy()
    month = months_between(date(1970, 1, 1), as_of)

    def numbers(column: pd.Series) -> Floats:
        return as_floats(column, str(column.name))[booked]

    scores = warehouse["scores"].frame([c.DECISION, "points"], categories=[c.DECISION])
    points = scores["points"][scores[c.DECISION] == "approved"]
    feature = model.overdue.feature
    values = (
        points
        if feature == "points"
        else warehouse["approved_applications"].frame([feature])[feature]
    )
    by_bin = model.overdue.by_bin
    bins = len(by_bin.layout.names_by_code)

    months, vintage = month_numbers(approved[c.VINTAGE][booked])
    loans = Loans(
        months=months,
        vintage=vintage,
        start=month - labels["age"].to_numpy(np.int64)[booked],
        risk=-numbers(points),
        bin=by_bin.layout.codes(values[booked], feature) % bins,
        bins=bins,
        weight=numbers(approved["weight"]),
        amount=numbers(approved["amount"]) if settings.columns.amount else None,
    )
    outcomes = []
    mature: dict[int | None, Flags] = {}
    for label in settings.labels.all:
        if label.name not in model.overdue.labels:
            continue
        if label.mob not in mature:
            dates = mature_vintages(labels, settings, as_of, label)
            mature[label.mob] = np.isin(as_dates(months), np.array(dates, dtype="datetime64[ms]"))
        rule = None if label.mob is None else bad_rule(label, settings)
        # A model that saw no amounts has rates by count only.
        rates = np.array(
            [by_bin.predicted(label.name, b if b in by_bin.rates else "count") for b in loans.bases]
        )
        rates = np.where(np.isnan(rates), rates[0], rates)
        observed = numbers(labels[label.name])
        outcomes.append(Outcome(label.name, label.mob, rule, observed, rates, mature[label.mob]))

    book = None
    if outcomes and settings.labels.dpd_columns:
        reports = _reports_in_columns(warehouse, loans, booked, month)
        book = Book(loans, reports, np.ones(len(vintage), dtype=bool), outcomes, columns=True)
    elif outcomes and not settings.labels.from_outcome and approved["has_performance"].any():
        reports = _reports_in_panel(warehouse, pa.array(approved[c.ID][booked]))
        followed = whole_histories(loan_histories(approved, as_of))[booked]
        book = Book(loans, reports, followed, outcomes)
    return _Portfolio(loans, outcomes, book, month)


def _reports_in_panel(warehouse: Warehouse, loan_ids: pa.Array) -> Reports:
    rows = warehouse["raw_performance"].arrow([c.ID, "mob", "dpd", "written_off"])
    # A loan's rows tend to lie together, and then its id is looked up once.
    runs = [pc.run_end_encode(chunk) for chunk in rows[c.ID].chunks]
    found = pc.index_in(pa.chunked_array([run.values for run in runs]), loan_ids).fill_null(-1)
    lengths = np.concatenate([np.diff(run.run_ends, prepend=0) for run in runs])
    dpd = pc.if_else(rows["written_off"], np.inf, rows["dpd"])
    reports = Reports(found.to_numpy().repeat(lengths), rows["mob"].to_numpy(), dpd.to_numpy())
    return reports.where(reports.loan >= 0)


def _reports_in_columns(warehouse: Warehouse, loans: Loans, booked: Flags, as_of: int) -> Reports:
    mobs = warehouse.project.settings.labels.mobs
    columns = warehouse["approved_applications"].frame([c.dpd_at(mob) for mob in mobs])
    days = columns.to_numpy(np.float64)[booked]
    loan, column = np.nonzero(~np.isnan(days) & (loans.start[:, None] + mobs <= as_of))
    return Reports(loan, np.array(mobs)[column], days[loan, column])


def _messages(rows: pd.DataFrame, portfolio: _Portfolio) -> list[str]:
    plain = rows.loc[rows["method"] == "bin rates", c.VINTAGE].nunique()
    if not plain:
        return []
    why = (
        "there are no performance rows" if portfolio.book is None else "their arrears are not known"
    )
    vintages = "1 vintage" if plain == 1 else f"{plain} vintages"
    return [f"The forecasts of {vintages} fall back to plain bin rates, since {why}."]
