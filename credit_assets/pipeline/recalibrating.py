"""`recalibrate`: a challenger that is the model in force, moved to the level of recent outcomes."""

from datetime import date

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.strategy.outlook import cutoff_for
from credit_assets.models.evidence import pass_on_evidence
from credit_assets.models.gate import FEWEST_BADS
from credit_assets.models.model import Model
from credit_assets.models.recalibration import (
    offset,
    shifted_evaluation,
    shifted_model,
    whole_points,
)
from credit_assets.models.registry import Registry
from credit_assets.pipeline.scored_book import ScoredBook, span
from credit_assets.project import columns as c
from credit_assets.project.months import month_spans, parse_month
from credit_assets.warehouse.store import Warehouse

_USUAL_VINTAGES = 6


def recalibrate(
    warehouse: Warehouse, registry: Registry, as_of: date, start: date | None, name: str | None
) -> tuple[str | None, list[str]]:
    """The challenger's id, unless nothing has moved, and what there is to say.

    `pd` is through the door and outcomes are of approved loans, so the two never agreed. The shift
    is the change in their gap since training, which leaves the reject inference in the model.
    """
    in_force = registry.load(str(registry.id_in_force()))
    book = _book_of_origin(warehouse, registry, in_force, as_of)
    model, fitted = book.model, registry.fitted_vintages(in_force.id)
    months = _vintages(book.latest(book.mature), fitted, start)
    used = month_spans(map(parse_month, months))
    booked = book.booked(months)
    recent, trained = book.loans(booked), book.loans(book.booked(fitted)).query("not held_out")
    if not _are_enough(recent["bad"].to_numpy()):
        raise InputError(
            f"The loans of {used} are too few to recalibrate on: {recent['bad'].sum():,.0f} of "
            f"{len(recent):,} went bad, and it takes {FEWEST_BADS} bad and {FEWEST_BADS} good. "
            "Give an earlier --from, or wait for more to mature."
        )
    if trained["bad"].nunique() < 2:
        raise InputError(
            "The loans that the model in force was trained on are no longer in the project, so "
            "there is no telling what has changed since. Bring them back with `vintages` and "
            "`split.from` in credit.yaml, or train a new model."
        )

    then, now = (offset(*rows[["bad", "pd", "weight"]].to_numpy().T) for rows in (trained, recent))
    points = whole_points(model.scorecard, now - then)
    so_far = registry.provenance(in_force.id).get("recalibration", {}).get("points", 0)
    loans = f"the {len(recent):,} approved loans of {used}"
    if points == so_far:
        return None, [f"Nothing to recalibrate: on {loans}, `pd` has moved by under half a point."]

    # A loan that was sold before the target could be known still has its earlier labels.
    labels = book.labelling.labels.iloc[booked["place"]]
    offsets = _overdue_offsets(model, booked["binned"], labels, booked["weight"].to_numpy())
    moved = shifted_model(model, points, offsets)
    said = (
        f"It is model {model.id}, recalibrated by {points:+} points on {used}. "
        "Its `pd` and overdue rates are not tested on those vintages."
    )
    evaluation = shifted_evaluation(registry.evaluation(model.id), moved.id, points, said)
    record = {"of": model.id, "points": points, "vintages": months, "as_of": as_of}
    provenance = registry.provenance(model.id) | {"recalibration": record}
    pass_on_evidence(registry, model.id, moved.id)
    registry.add(moved, evaluation.to_json(), provenance, name)

    scores, risk = recent["points"].to_numpy(), model.scorecard.card_.risk
    observed, before, after = (
        np.average(each, weights=recent["weight"])
        for each in (recent["bad"], risk(scores + so_far), risk(scores + points))
    )
    return moved.id, [
        f"Every score moves by {points - so_far:+} points. Of {loans}, {observed:.1%} went bad. "
        f"Their mean `pd`, which also allows for rejects, moves from {before:.1%} to {after:.1%}.",
        _effect_on_approvals(book, so_far, points - so_far),
        said,
    ]


def _book_of_origin(
    warehouse: Warehouse, registry: Registry, in_force: Model, as_of: date
) -> ScoredBook:
    """Scored by the model as it was trained, so that shifts do not pile up their rounding."""
    settings, origin = warehouse.project.settings, registry.origin(in_force.id)
    if origin not in registry.ids():
        raise InputError(
            f"The model in force was recalibrated from model {origin}, whose folder is gone. "
            f"Restore {registry.folder(origin)} from a backup, or train a new model."
        )
    if in_force.target != settings.labels.target_label.name:
        raise InputError(
            f"The model in force predicts {in_force.target}, which is no longer the target. Set "
            "`labels` in credit.yaml back, or train a model for the new one."
        )
    approved, rejected = warehouse["approved_applications"], warehouse["rejected_applications"]
    context = (registry.load(origin), registry, settings, as_of)
    return ScoredBook(approved, rejected, warehouse["loan_outcomes"], None, *context)


def _vintages(mature: list[str], fitted: list[str], start: date | None) -> list[str]:
    if start:
        months = [month for month in mature if month >= f"{start:%Y-%m}"]
    else:
        months = [month for month in mature if month > fitted[-1]][-_USUAL_VINTAGES:]
    if not months:
        since = f"from {start:%Y-%m} on" if start else "later than those that it was trained on"
        advice = "".join(
            f" The latest that is mature is {month}, and --from chooses the first to use."
            for month in mature[-1:]
        )
        raise InputError(
            f"There is nothing to recalibrate the model on: no vintage {since} is mature.{advice}"
        )
    return months


def _are_enough(bad: np.ndarray) -> bool:
    return min((bad == 1).sum(), (bad == 0).sum()) >= FEWEST_BADS


def _overdue_offsets(
    model: Model, binned: pd.Series, labels: pd.DataFrame, weight: np.ndarray
) -> dict[str, float]:
    """Each label's own, or the target's where its outcomes are too few or not all in.

    `weight` is the sampling weight. Which loans stand for sold ones differs from label to label.
    """
    table, offsets = model.overdue.by_bin, {}
    codes = table.layout.codes(binned, model.overdue.feature)
    has_target = labels[model.target].notna().to_numpy()
    for label in set(table.labels).intersection(labels):
        bad = labels[label].to_numpy(float, na_value=np.nan)
        predicted = table.rates["count"][label].base_rate.take(codes)
        stands_for = weight * labels[c.stand_in(label)].to_numpy(float)
        known = ~np.isnan(bad + predicted)
        if label == model.target or (known[has_target].mean() > 0.9 and _are_enough(bad[known])):
            offsets[label] = offset(bad[known], predicted[known], stands_for[known])
    return dict.fromkeys(table.labels, offsets[model.target]) | offsets


def _effect_on_approvals(book: ScoredBook, so_far: int, change: int) -> str:
    """On the applicants of the cut-off table, and by its rules."""
    applicants, cutoff = book.applicants(book.recent), book.settings.strategy.cutoff
    applicants["points"] += so_far
    which, like = "Your", ""
    if cutoff is None:
        cutoff, which, like = cutoff_for(applicants), "A", ", about as you did"
    before, after = (
        np.average(
            (applicants["points"] + by >= cutoff) & ~applicants["knock_out"],
            weights=applicants["weight"],
        )
        for by in (0, change)
    )
    return (
        f"{which} cut-off of {cutoff:g} passes {before:.1%} of the applicants of "
        f"{span(applicants)}{like}. It would pass {after:.1%}; one of {cutoff + change:g} "
        "keeps the approval rate."
    )
