"""Each vintage's final overdue rates, forecast with the model in force, and their history."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from credit_assets import __version__
from credit_assets.errors import InputError, counted
from credit_assets.methods.forecast.backtest import Replays, backtest_summary
from credit_assets.methods.forecast.book import Reports
from credit_assets.methods.forecast.loans import BookedLoans, Codes
from credit_assets.methods.forecast.portfolio import Portfolio
from credit_assets.methods.inputs import Floats, as_floats
from credit_assets.methods.labels import LoanHistories
from credit_assets.methods.months import first_days, month_number, month_numbers
from credit_assets.models.model import Model
from credit_assets.pipeline.applications import joined
from credit_assets.pipeline.coverage import past_the_data
from credit_assets.pipeline.labels import bad_rule, labelled
from credit_assets.pipeline.scoring import rows_for
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Staged, Table, records

CONFIDENCE = 0.9
# The replays that every refresh pays for, and those of a backtest that is asked for.
_QUICK_REPLAYS = {"count": 4, "every": 3}
_FULL_REPLAYS = {"count": 36, "every": 1}


def forecast_vintages(portfolio: Portfolio, model: Model, previous: Table) -> Staged:
    """The table `vintage_forecast`. Its notes hold a short backtest, where one is possible, and its
    document that backtest's forecasts, which the next month mostly needs again."""
    rows = portfolio.forecast(CONFIDENCE)
    rows.insert(rows.columns.get_loc("as_of"), "model_id", pd.Series(model.id, rows.index, "str"))
    messages = _messages(rows, model, portfolio.book is not None)
    notes: dict[str, Any] = {"messages": messages, "warnings": []}
    replays = Replays()
    with suppress(InputError, ValueError):  # there is no earlier document, or none that can be read
        replays.known = json.loads(previous.document()).get(__version__, {})
    if summary := _backtest(portfolio, replays, **_QUICK_REPLAYS).notes:
        notes["backtest"] = summary
    return Staged(rows, notes, json.dumps({__version__: replays.used}))


def backtest_forecasts(warehouse: Warehouse, model: Model, as_of: date) -> Staged:
    """Forecasts for up to 36 past months beside what happened, with the errors in the notes."""
    names = ("approved_applications", "loan_outcomes", "raw_performance", "scores")
    approved, outcomes, performance, scores = (warehouse[name] for name in names)
    settings = warehouse.project.settings
    portfolio = load_portfolio(approved, outcomes, performance, scores, model, settings, as_of)
    return _backtest(portfolio, Replays(), **_FULL_REPLAYS)


def load_portfolio(
    approved_applications: Table,
    loan_outcomes: Table,
    raw_performance: Table,
    scores: Table,
    model: Model,
    settings: Settings,
    as_of: date,
) -> Portfolio:
    mobs = settings.labels.mobs if settings.labels.dpd_columns else []
    dpd_columns = [c.dpd_at(mob) for mob in mobs]
    approved = rows_for(model, [approved_applications], dpd_columns, model.overdue.features)
    approved["points"] = joined(approved, scores, ["points"], "approved")["points"]
    labelling = labelled(loan_outcomes, settings, as_of, approved[c.ID])
    outcomes, labels = labelling.outcomes, labelling.labels
    booked, month = labels["booked"].to_numpy(), month_number(as_of)

    def numbers(column: pd.Series) -> Floats:
        return as_floats(column, str(column.name))[booked]

    vintage, months = pd.factorize(month_numbers(outcomes[c.VINTAGE])[booked], sort=True)
    layout = model.overdue.by_bin.layout
    bins = len(layout.names_by_code)
    loans = BookedLoans(
        months=months,
        vintage=vintage,
        start=month - labels["age"].to_numpy(np.int64)[booked],
        risk=-numbers(approved["points"]),
        bin=layout.codes(approved[model.overdue.feature], model.overdue.feature)[booked] % bins,
        bins=bins,
        weight=numbers(outcomes["weight"]),
        amount=numbers(outcomes["amount"]) if settings.columns.amount else None,
    )
    reports, histories = None, None
    if booked.any() and mobs:
        days = approved[dpd_columns].to_numpy(np.float64)[booked]
        loan, column = np.nonzero(~np.isnan(days) & (loans.start[:, None] + mobs <= month))
        reports = iter([Reports(loan, np.array(mobs)[column], days[loan, column])])
    elif booked.any() and settings.labels.from_closings:
        histories = labelling.histories.take(booked)
        reports = _reports_from_closings(histories, max(settings.labels.mobs))
    elif not settings.labels.from_outcome and outcomes["has_performance"].any():
        histories = labelling.histories.take(booked)
        ids = pa.array(approved[c.ID][booked])
        reports = _reports_in_panel(raw_performance, ids, loans, histories)
    known = [label for label in settings.labels.all if not labelling.is_past_the_data(label)]
    if not known:
        raise InputError(past_the_data(labelling, settings.labels.names))
    through = settings.labels.mature_through
    return Portfolio(
        loans,
        {
            name: (mob, None if mob is None else bad_rule(dpd, settings), numbers(labels[name]))
            for name, mob, dpd in known
        },
        lambda label: np.array([_bin_rates(model, label, basis) for basis in loans.bases]),
        reports,
        histories,
        month,
        month_number(through) if through else None,
        {name: each.take(booked) for name, each in labelling.stand_ins.items()},
    )


def _backtest(portfolio: Portfolio, replays: Replays, count: int, every: int) -> Staged:
    rows = portfolio.backtest(portfolio.replay_months(count, every), CONFIDENCE, replays)
    if rows.empty:
        return Staged(rows)
    dates = rows["as_of"].drop_duplicates().dt.strftime("%Y-%m-%d").tolist()
    labels = records(backtest_summary(rows))
    return Staged(rows, {"as_of_dates": dates, "labels": labels})


def _bin_rates(model: Model, label: str, basis: str) -> Floats:
    """A model that saw no amounts gives its rates by count, and one without the label gives NaN."""
    table = model.overdue.by_bin
    if label not in table.labels:
        return np.full(len(table.layout.names_by_code), np.nan)
    by_count = table.predicted(label)
    rates = table.predicted(label, basis) if basis in table.rates else by_count
    return np.where(np.isnan(rates), by_count, rates)


def panel_reports(
    performance: Table, loan_ids: pa.Array, vintage: Codes, balances: bool = False
) -> Iterator[Reports]:
    """The rows of these loans, one vintage at a time. `vintage` holds month numbers."""
    names = [c.ID, "mob", "dpd", "written_off", *["balance"] * balances]
    for month, loans in pd.Series(vintage).groupby(vintage).indices.items():
        rows = performance.only(str(first_days(month, "D"))).arrow(names, categories=[c.ID])
        for batch in rows.to_batches():
            ids, mob, dpd, written_off, *balance = batch.columns
            # Each id is looked up once, rather than once per row.
            found = pc.index_in(ids.dictionary, loan_ids.take(loans)).fill_null(-1).to_numpy()
            loan = np.append(loans, -1)[found][ids.indices.to_numpy()]
            figures = (pc.if_else(written_off, np.inf, dpd), *balance)
            reports = Reports(loan, mob.to_numpy(), *(f.to_numpy(False) for f in figures))
            yield reports.where(loan >= 0)


def _reports_in_panel(
    performance: Table, loan_ids: pa.Array, loans: BookedLoans, histories: LoanHistories
) -> Iterator[Reports]:
    yield from panel_reports(performance, loan_ids, loans.months[loans.vintage])
    # `vanished: bad` writes a loan off in the month after its last row.
    loan = np.flatnonzero(histories.written_off_mob > histories.last_mob)
    yield Reports(loan, histories.written_off_mob[loan].astype(int), np.full(len(loan), np.inf))


def _reports_from_closings(histories: LoanHistories, longest: int) -> Iterator[Reports]:
    for mob in range(longest + 1):
        loan = np.flatnonzero(histories.last_mob >= mob)
        days = np.where(histories.written_off_mob[loan] == mob, np.inf, 0.0)
        yield Reports(loan, np.full(len(loan), mob), days)


def _messages(rows: pd.DataFrame, model: Model, has_arrears: bool) -> list[str]:
    messages = []
    if plain := rows.loc[rows["method"] == "bin rates", c.VINTAGE].nunique():
        vintages = counted(plain, "vintage")
        why = "their arrears are not known" if has_arrears else "there are no performance rows"
        messages.append(f"The forecasts of {vintages} fall back to plain bin rates, since {why}.")
    if new := [name for name in rows["label"].unique() if name not in model.overdue.labels]:
        messages.append(
            f"The model in force has no bin rates for {', '.join(new)}, which can be forecast "
            "from arrears only. `credit-assets run` trains a model that has them."
        )
    return messages
