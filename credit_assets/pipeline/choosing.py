"""The tables `cutoffs` and `grades`."""

import math
import zlib
from typing import Any

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.inputs import Floats
from credit_assets.methods.strategy import (
    CutoffOutlook,
    LoanEconomics,
    grade_table,
    random_approval_plan,
)
from credit_assets.methods.strategy.outlook import pooled_forecast
from credit_assets.models.gate import in_vintages
from credit_assets.pipeline.forecast import CONFIDENCE
from credit_assets.pipeline.scored_book import ScoredBook, span
from credit_assets.project import columns as c
from credit_assets.warehouse.table import Staged, Table, records
from credit_assets.warehouse.vintages import kept_sums

GRADE_LUCK, GRADE_EXCESS = 0.01, 0.1
_STEPS, _TESTED_VINTAGES = 20, 12
_OFFER = {c.AMOUNT: "amount", c.TERM: "term", c.RATE: "rate"}
_LAG_WITHOUT_ARREARS = 4
_ALIKE = [
    *(c.VINTAGE, "rejected", "points", "weight"),
    *("random_approval", "knock_out", "held_out", "bad"),
]
_CUTOFF_COLUMNS = [
    *("cutoff", "approval_rate", "weight", "rejected_share"),
    *(f"{name}{end}" for name in ("bad_rate", "profit") for end in ("", "_low", "_high")),
]


def cutoff_outlook(book: ScoredBook, forecast: pd.DataFrame, lgd: float | None) -> Staged:
    """`lgd` is that of the loss forecast, so that one report holds one."""
    settings, messages = book.settings, []
    priced = all(getattr(settings.columns, role) for role in _OFFER.values())
    past = _past(book)
    loans = past[~past["rejected"]]
    if loans.empty:
        empty = pd.DataFrame(columns=_CUTOFF_COLUMNS, dtype=float)
        return Staged(_described(empty, book, pd.NaT, {}), {"messages": ["No loan has matured."]})
    if loans["held_out"].any():
        loans = loans[loans["held_out"] | loans["random_approval"]]
    else:
        messages.append("No loan was held out, so these figures flatter the model.")
    recent = book.applicants(book.recent, _OFFER if priced else {})

    forecast = forecast[in_vintages(forecast, book.recent) & forecast["forecast"].notna()]
    forecast = forecast[(forecast["label"] == book.target) & (forecast["basis"] == "count")]
    level = pooled_forecast(forecast, CONFIDENCE) if forecast["loans"].any() else None
    outlook = CutoffOutlook(
        loans,
        recent,
        forecast=level,
        reject_bad_rate=_inferred_rate(book),
        past_rejects=past[past["rejected"]],
    )

    notes: dict[str, Any] = {"vintages": span(recent), "applications": len(recent)}
    notes |= {"label": book.target, "loans": int(loans["repeats"].sum()), "forecast": level}
    notes |= {"odds_today": outlook.odds_today, "band": outlook.band and outlook.band._asdict()}
    profits, marks = None, {}
    if priced:
        try:
            profits, notes["profit"] = _profits(book, outlook, lgd)
        except InputError as error:
            messages.append(str(error))
        else:
            notes["profit"]["best_cutoff"] = marks["best low end"] = outlook.best_cutoff(profits)

    has_rejects, cutoff = bool(recent["rejected"].any()), settings.strategy.cutoff
    marks["yours"] = cutoff and math.ceil(cutoff)  # points are whole
    if has_rejects:
        marks["as many as were approved"] = outlook.matching_cutoff
    if has_rejects or cutoff is not None:
        at = outlook.matching_cutoff if cutoff is None else cutoff
        groups = records(outlook.swap_set(at, profits))
        notes["swap"] = {"cutoff": at, "own": cutoff is not None, "groups": groups}
    if (recent["rejected"] & ~recent["knock_out"]).any() and outlook.band:
        plan = random_approval_plan(outlook, profits)
        notes["plan"] = vars(plan) | {"table": records(plan.table)}

    marked = {name: points for name, points in marks.items() if points is not None}
    table = outlook.table([*outlook.spaced(_STEPS), *marked.values()], profits)
    table = table.reindex(columns=_CUTOFF_COLUMNS)
    table = _described(table, book, recent[c.VINTAGE].min(), marked)
    return Staged(table, notes | {"messages": messages})


def tested_grades(book: ScoredBook) -> Staged:
    """Tested on the latest vintages that the model has not seen, or else on its held-out loans."""
    grades = book.settings.strategy.grades
    if not grades:
        nobody = pd.DataFrame(columns=["points", "pd", "bad"], dtype=float)
        return Staged(grade_table({"A": 0}, nobody, nobody).iloc[:0])
    registry, model, recent = book.registry, book.model, book.applicants(book.recent)
    moved = registry.recalibrated_vintages(model.id)
    last_seen = max(*registry.fitted_vintages(model.id), *moved, "")
    months = [month for month in book.mature if month > last_seen] or ([] if moved else book.mature)
    if model.target != book.target:  # `pd` is the chance of the model's own label, and no other's
        months = []
    loans = book.loans(book.booked(book.latest(months, _TESTED_VINTAGES))).query("held_out")
    table = grade_table(grades, recent, loans)
    tested = span(loans) if len(loans) else None
    failing = (table["p_value"] < GRADE_LUCK / len(table)) & (
        table["observed_rate"] > table["loans_pd"] * (1 + GRADE_EXCESS)
    )
    alerts = [
        {
            "rule": "grade_understated",
            "subject": row.grade,
            "message": f"Grade {row.grade} is riskier than its `pd` says: {row.observed_rate:.1%} "
            f"of its loans of {tested} went bad, against {row.loans_pd:.1%}.",
        }
        for row in table[failing].itertuples()
    ]
    return Staged(table, {"vintages": span(recent), "tested": tested, "alerts": alerts})


def _past(book: ScoredBook) -> pd.DataFrame:
    """The matured loans and the rejects that training saw, with rows alike counted as `repeats`.

    A vintage is read again only when its applications, scores or labels change.
    """
    fitted, labels = book.registry.fitted_vintages(book.model.id), book.labelling.labels

    def add_up(approved: Table, *_: Table) -> pd.DataFrame:
        months = {key[:7] for key in approved.partitions()}
        loans = book.loans(book.booked(sorted(months.intersection(book.mature))))
        rejects = book.rejects(sorted(months.intersection(fitted))).assign(bad=0.0, held_out=False)
        parts = (rows.groupby(_ALIKE).size() for rows in (loans, rejects))
        return pd.concat(parts).reset_index(name="repeats")

    outcomes = [labels[name].to_numpy(float) for name in (book.target, c.stand_in(book.target))]
    digests = {}
    for month in pd.DatetimeIndex(book.mature):
        own = slice(*(labels[c.VINTAGE].searchsorted(month, side) for side in ("left", "right")))
        digests[f"{month:%Y-%m-%d}"] = [zlib.crc32(each[own].tobytes()) for each in outcomes]
    assert book.scores is not None
    tables = [book.approved, book.rejected, book.scores]
    version = book.model.id, book.settings.digest("columns", "features")
    return kept_sums(book.registry.project, "cutoffs", tables, version, add_up, digests)


def _inferred_rate(book: ScoredBook) -> float | None:
    """Of the held-out rejects that a cut-off could approve, as training inferred it."""
    rates = book.registry.evaluation(book.model.id).cutoffs["inferred_bad_rate"].dropna()
    return float(rates.iloc[-1]) if len(rates) and book.model.target == book.target else None


def _profits(
    book: ScoredBook, outlook: CutoffOutlook, lgd: float | None
) -> tuple[Floats, dict[str, Any]]:
    outcomes, labels, settings = book.labelling.outcomes, book.labelling.labels, book.settings
    loans = outcomes.reindex(columns=["amount", "term", "rate", "loss", "weight"])
    age, lag = labels["age"], _LAG_WITHOUT_ARREARS
    if settings.labels.from_outcome and settings.columns.closed:
        ended, outcome = outcomes["closed_mob"], outcomes["outcome"]
        written_off, repaid = outcome.isin(["bad"]), outcome.isin(["good"])
    elif settings.labels.from_panel and settings.labels.written_off:
        last, written_off = outcomes["last_mob"], outcomes["written_off_mob"].notna()
        age = age.clip(upper=last.max())
        ended = outcomes["written_off_mob"].fillna(last.where(last < age))
        lost = outcomes.reindex(columns=["ending"])["ending"].isin(["sold", "open"])
        repaid = ~written_off & ~lost & (outcomes["last_dpd"] == 0)
        late = outcomes.loc[written_off, "last_dpd"]
        lag = int(np.ceil(late[late > 0].median() / 30)) if (late > 0).any() else lag
    else:
        raise InputError(
            "Profit needs to know when loans were written off: set `columns.closed`, or "
            "`labels.written_off` for performance files."
        )
    loans = loans.assign(age=age, ended=ended, written_off=written_off, repaid=repaid)
    booked = book.booked(book.vintages)
    used = booked[(labels["booked"] & (loans["term"] >= 1)).to_numpy()[booked["place"]]]
    economics = LoanEconomics.fit(loans.iloc[used["place"]], outlook.log_odds_of(used), lgd, lag)
    funds = settings.strategy.cost_of_funds
    return outlook.profits(economics, funds), {"lgd": economics.lgd, "cost_of_funds": funds}


def _described(
    table: pd.DataFrame, book: ScoredBook, first: pd.Timestamp, marks: dict[str, float]
) -> pd.DataFrame:
    said = [", ".join(name for name in marks if marks[name] == at) for at in table["cutoff"]]
    return table.assign(
        mark=pd.Series(said, dtype="str"),
        first_vintage=pd.Series(first, table.index, "M8[s]"),
        model_id=pd.Series(book.model.id, table.index, "str"),
    )
