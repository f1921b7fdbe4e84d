"""A project's loans, handed to the loss forecast, and the record of its results."""

import json
from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.errors import InputError
from credit_assets.methods.forecast.book import Reports
from credit_assets.methods.inputs import Floats, as_floats
from credit_assets.methods.loss.contracts import contracts_of, ever_on_the_book
from credit_assets.methods.loss.movement import MOVEMENTS, loss_change
from credit_assets.methods.loss.run_off import Scenario
from credit_assets.methods.loss.severity import UnknownSeverityError
from credit_assets.methods.loss.tables import LossTables, forecast_losses
from credit_assets.methods.loss.valuation import OUTLOOK
from credit_assets.methods.months import month_number, month_numbers
from credit_assets.models.monitoring.loans import segment_values
from credit_assets.pipeline.applications import decided_rows, joined
from credit_assets.pipeline.forecast import CONFIDENCE, panel_reports
from credit_assets.pipeline.labels import labelled
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings
from credit_assets.warehouse.table import Staged, Table

_SEGMENT = ("segment", "value")
_LOSS = ("scenario", "lent", "lost_so_far", "forecast", "lower", "upper", "balance")
_BY_LOAN = (
    *(c.ID, c.VINTAGE, "balance", "stage", "pd_12m", "pd_lifetime", "loss_remaining"),
    *("ecl_12m", "ecl_lifetime", "ecl", "weight"),
)
_TOTALS = {
    "loss_forecast": (c.VINTAGE, *_LOSS),
    "book_loss": _LOSS,
    "book_outlook": ("month", "scenario", *OUTLOOK),
    "segment_loss": (*_SEGMENT, c.VINTAGE, *_LOSS),
    "segment_outlook": (*_SEGMENT, "month", "scenario", *OUTLOOK),
}
_TYPES = {
    **dict.fromkeys((c.ID, *_SEGMENT, "scenario", "model_id"), "str"),
    **dict.fromkeys((c.VINTAGE, "month", "as_of", "since"), "datetime64[ms]"),
    **dict.fromkeys(("stage", "revision"), "int32"),
}
_FACTS = [
    *(c.VINTAGE, "age", "points", "weight", "amount", "term", "rate", "loss"),
    *("outcome", "ending", "closed_mob", "last_mob", "written_off_mob"),
]
_NO_LGD = (
    "No written-off loan has a recorded loss, and a loss given default is never assumed. Name the "
    "column of money lost as `columns.loss`, or state a share, as in `loss: {lgd: 0.65}`."
)


def value_book(
    approved: Table,
    outcomes: Table,
    performance: Table,
    scores: Table,
    settings: Settings,
    as_of: date,
) -> Staged:
    """The table `expected_losses`, with the other tables' rows as its document."""
    if lacking := _lacking(settings):
        return _no_forecast(f"They need {' and '.join(lacking)}.", settings)
    loans = decided_rows([approved], settings.segment_columns, settings.segment_columns)
    labelling = labelled(outcomes, settings, as_of, loans[c.ID])
    facts = labelling.outcomes
    kept = ever_on_the_book(labelling.histories, labelling.booked)
    if not kept.any() or not (settings.labels.from_closings or facts["has_performance"].any()):
        return _no_forecast("No booked loan has been reported on.", settings)
    points = joined(loans, scores, ["points"], "approved")["points"]
    ids, vintage = pa.array(loans[c.ID][kept]), month_numbers(facts[c.VINTAGE])[kept]
    reports = panel_reports(performance, ids, vintage, balances=bool(settings.columns.balance))
    values = {name: segment_values(loans[name])[kept] for name in settings.segment_columns}
    try:
        tables = _forecast(
            facts.assign(points=points, age=labelling.histories.age).loc[kept, _FACTS],
            None if settings.labels.from_closings else reports,
            pd.DataFrame(values),
            settings,
            month_number(as_of),
        )
    except UnknownSeverityError:
        return _no_forecast(_NO_LGD, settings)
    except InputError as error:
        return _no_forecast(str(error), settings)
    rows = tables.expected_losses
    rows.insert(0, c.ID, ids.take(rows.index.to_numpy()).to_pandas().array)
    document = {name: getattr(tables, name).to_dict("list") for name in _TOTALS}
    notes = {"lgd": tables.lgd, "assumptions": tables.assumptions}
    return Staged(_typed(rows), notes, json.dumps(document, default=str))


def totals(document: str, name: str) -> pd.DataFrame:
    return _typed(pd.DataFrame(json.loads(document).get(name), columns=_TOTALS[name]))


def by_vintage(book: pd.DataFrame, segments: pd.DataFrame) -> pd.DataFrame:
    """The book's rows, which have no segment, and the segments', in one order."""
    rows = pd.concat([segments.dropna(subset=c.VINTAGE), book])[list(_TOTALS["segment_loss"])]
    return _in_order(_typed(rows))


def extend_history(
    previous: pd.DataFrame | None, now: pd.DataFrame, model_id: str, as_of: date
) -> pd.DataFrame:
    """A month's forecast that has changed is added as its next `revision`. One that is made with
    hindsight is not added."""
    month, revision = pd.Timestamp(as_of), 1
    if previous is not None and len(previous):
        latest = _last_said(previous)
        if latest["as_of"].iloc[0] > month:
            return previous
        if latest["as_of"].iloc[0] == month:
            cents = dict.fromkeys(_LOSS[1:], 2)
            if _in_order(_typed(latest[now.columns])).round(cents).equals(now.round(cents)):
                return previous
            revision = latest["revision"].iloc[0] + 1
    added = _typed(now.assign(as_of=month, revision=revision, model_id=model_id))
    return added if previous is None else pd.concat([_typed(previous), added], ignore_index=True)


def change_since_last(history: pd.DataFrame, now: pd.DataFrame, as_of: date) -> pd.DataFrame:
    columns = ["since", *_SEGMENT, "scenario", *MOVEMENTS]
    earlier = history[history["as_of"] < pd.Timestamp(as_of)]
    if earlier.empty or now.empty:
        return _typed(pd.DataFrame(columns=columns))
    before, after = (
        _typed(rows).fillna(dict.fromkeys(_SEGMENT, "")) for rows in (_last_said(earlier), now)
    )
    # A segment that only one of the two months has would seem to be all new, or all gone.
    shared = set(before["segment"]) & set(after["segment"])
    change = loss_change(*(rows[rows["segment"].isin(shared)] for rows in (before, after)))
    change.loc[change["segment"] == "", list(_SEGMENT)] = None
    return _typed(change.assign(since=earlier["as_of"].max())[columns])


def _last_said(history: pd.DataFrame) -> pd.DataFrame:
    rows = history[history["as_of"] == history["as_of"].max()]
    return rows[rows["revision"] == rows["revision"].max()]


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values([*_SEGMENT, c.VINTAGE, "scenario"], ignore_index=True)


def _typed(rows: pd.DataFrame) -> pd.DataFrame:
    """So that a table without rows has the same columns' types as one with them."""
    return rows.astype({name: _TYPES.get(name, "float64") for name in rows})


def _lacking(settings: Settings) -> list[str]:
    labels = settings.labels
    needs = {
        "`columns.amount`": settings.columns.amount,
        "`columns.term`": settings.columns.term,
        "performance files or `columns.closed`": labels.from_panel or labels.from_closings,
    }
    return [name for name, given in needs.items() if not given]


def _no_forecast(why: str, settings: Settings) -> Staged:
    """It is a warning only where credit.yaml shows that losses are wanted."""
    sentence, loss = f"Losses in money are not forecast. {why}", settings.loss
    wanted = loss.lgd or loss.scenarios or settings.columns.loss
    notes = {"skipped": sentence, "warnings": [sentence] if wanted else []}
    return Staged(_typed(pd.DataFrame(columns=_BY_LOAN)), notes, "{}")


def _forecast(
    facts: pd.DataFrame,
    reports: Iterator[Reports] | None,
    segments: pd.DataFrame,
    settings: Settings,
    as_of: int,
) -> LossTables:
    def numbers(name: str) -> Floats:
        return as_floats(facts[name], name)

    sold = (facts["outcome"].isin(["sold"]) | facts["ending"].isin(["sold"])).to_numpy()
    ended, written_off = numbers("closed_mob"), facts["outcome"].isin(["bad"]).to_numpy()
    if reports is not None:
        by_status = np.where(sold | facts["ending"].isin(["repaid"]), numbers("last_mob"), np.nan)
        ended = np.fmin(np.fmin(ended, by_status), numbers("written_off_mob"))
        written_off = facts["written_off_mob"].notna().to_numpy()
    contracts = contracts_of(
        vintage=month_numbers(facts[c.VINTAGE]),
        start=as_of - facts["age"].to_numpy(np.int64),
        risk=-numbers("points"),
        **{name: numbers(name) for name in ("weight", "amount", "term", "rate", "loss")},
        ended=ended,
        written_off=written_off & ~np.isnan(ended),
        sold=sold & ~written_off,
    )
    scenarios = [Scenario(name, **dict(each)) for name, each in settings.loss.scenarios.items()]
    return forecast_losses(
        contracts,
        reports,
        segments,
        as_of,
        lgd=settings.loss.lgd,
        scenarios=scenarios,
        confidence=CONFIDENCE,
    )
