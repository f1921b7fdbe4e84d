"""`recalibrate`: a challenger that is the model in force, moved to the level of recent outcomes."""

from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.errors import InputError
from credit_assets.models.gate import FEWEST_BADS, in_vintages
from credit_assets.models.model import Model
from credit_assets.models.recalibration import (
    offset,
    shifted_evaluation,
    shifted_model,
    whole_points,
)
from credit_assets.models.registry import Registry
from credit_assets.pipeline.applications import decided_rows, joined
from credit_assets.pipeline.judging import Applicants
from credit_assets.pipeline.labels import loan_labels
from credit_assets.pipeline.samples import assign_samples
from credit_assets.project import columns as c
from credit_assets.project.months import month_spans, parse_month
from credit_assets.warehouse.store import Warehouse

_USUAL_VINTAGES = 6
_LATEST_APPLICANTS = 3  # vintages


def recalibrate(
    warehouse: Warehouse, registry: Registry, as_of: date, start: date | None, name: str | None
) -> tuple[str | None, list[str]]:
    """The challenger's id, unless nothing has moved, and what there is to say.

    `pd` is through the door and outcomes are of approved loans, so the two never agreed. The shift
    is the change in their gap since training, which leaves the reject inference in the model.
    """
    settings, in_force = warehouse.project.settings, registry.load(str(registry.id_in_force()))
    model = registry.load(registry.origin(in_force.id))
    if model.target != settings.labels.target_label.name:
        raise InputError(
            f"The model in force predicts {model.target}, which is no longer the target. Set "
            "`labels` in credit.yaml back, or train a model for the new one."
        )
    approved, rejected = warehouse["approved_applications"], warehouse["rejected_applications"]
    assigned = assign_samples(approved, rejected, warehouse["loan_outcomes"], settings, as_of)
    applicants = Applicants.of([approved, rejected], assigned.rows, settings, registry)
    months = _vintages(assigned.notes["mature_vintages"], registry.fitted_vintages(model.id), start)
    span = month_spans(map(parse_month, months))
    recent = applicants.labelled & in_vintages(applicants.rows, months)
    trained = applicants.labelled & ~applicants.held_out_by([model.id])
    bad, weight = applicants.bad, applicants.weight
    if not _are_enough(bad[recent]):
        raise InputError(
            f"The loans of {span} are too few to recalibrate on: {bad[recent].sum():,.0f} of "
            f"{recent.sum():,} went bad, and it takes {FEWEST_BADS} bad and {FEWEST_BADS} good. "
            "Give an earlier --from, or wait for more to mature."
        )
    if len(set(bad[trained])) < 2:
        raise InputError(
            "The loans that the model in force was trained on are no longer in the project, so "
            "there is no telling what has changed since. Bring them back with `vintages` and "
            "`split.from` in credit.yaml, or train a new model."
        )

    scored = applicants.scored(model, np.arange(len(bad)))
    then, now = (
        offset(bad[at], scored["pd"].to_numpy()[at], weight[at]) for at in (trained, recent)
    )
    points = whole_points(model.scorecard, now - then)
    change = points - registry.provenance(in_force.id).get("recalibration", {}).get("points", 0)
    loans = f"the {recent.sum():,} approved loans of {span}"
    if not change:
        return None, [f"Nothing to recalibrate: on {loans}, `pd` has moved by under half a point."]

    is_approved = (applicants.rows[c.DECISION] == "approved").to_numpy()
    outcomes = joined(applicants.rows[is_approved], warehouse["loan_outcomes"])
    # A loan that was sold before the target could be known still has its earlier labels.
    is_sampled = applicants.rows[c.SAMPLE].isin(["ins", "oos", "oot"]).to_numpy()
    booked = is_approved & is_sampled & in_vintages(applicants.rows, months)
    labels = loan_labels(outcomes, settings, as_of)[booked[is_approved]]
    own_weight = decided_rows(applicants.tables, [c.SAMPLING_WEIGHT])[c.SAMPLING_WEIGHT].to_numpy()
    offsets = _overdue_offsets(model, scored["binned"][booked], labels, own_weight[booked])
    moved = shifted_model(model, points, offsets)
    before, after = (
        np.average(
            each.scorecard.card_.risk(scored["points"].to_numpy()[recent] + by),
            weights=weight[recent],
        )
        for each, by in ((in_force, points - change), (moved, points))
    )
    said = (
        f"It is model {model.id}, recalibrated by {points:+} points on {span}. "
        "Its `pd` and overdue rates are not tested on those vintages."
    )
    evaluation = shifted_evaluation(registry.evaluation(model.id), moved.id, points, said)
    record = {"of": model.id, "points": points, "vintages": months, "as_of": as_of}
    provenance = registry.provenance(model.id) | {"recalibration": record}
    registry.add(moved, evaluation.to_json(), provenance, name)
    observed = np.average(bad[recent], weights=weight[recent])
    return moved.id, [
        f"Every score moves by {change:+} points. Of {loans}, {observed:.1%} went bad. Their mean "
        f"`pd`, which also allows for rejects, moves from {before:.1%} to {after:.1%}.",
        _effect_on_approvals(
            applicants, scored["points"].to_numpy() + points - change, own_weight, change
        ),
        said,
    ]


def _vintages(mature: list[str], fitted: list[str], start: date | None) -> list[str]:
    if start:
        months = [month for month in mature if month >= f"{start:%Y-%m}"]
    else:
        months = [month for month in mature if month > fitted[-1]][-_USUAL_VINTAGES:]
    if not months:
        since = f"from {start:%Y-%m} on" if start else "later than those that it was trained on"
        raise InputError(
            f"There is nothing to recalibrate the model on: no vintage {since} is mature. The "
            f"latest that is mature is {mature[-1]}, and --from chooses the first to use."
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


def _effect_on_approvals(
    applicants: Applicants, points: NDArray[np.int64], weight: np.ndarray, change: int
) -> str:
    rows, cutoff = applicants.rows, applicants.settings.strategy.cutoff
    months = rows.loc[weight > 0, c.VINTAGE].drop_duplicates().nlargest(_LATEST_APPLICANTS)
    latest = rows[c.VINTAGE].isin(months).to_numpy()
    points, weight = points[latest], weight[latest]
    which, like = "Your", ""
    if cutoff is None:
        refused = np.average(rows[c.DECISION][latest] == "rejected", weights=weight)
        cutoff = int(np.quantile(points, refused, weights=weight, method="inverted_cdf"))
        which, like = "A", ", about as you did"
    before, after = (np.average(points + by >= cutoff, weights=weight) for by in (0, change))
    return (
        f"{which} cut-off of {cutoff:g} passes {before:.1%} of the applicants of "
        f"{month_spans(months)}{like}. It would pass {after:.1%}; one of {cutoff + change:g} "
        "keeps the approval rate."
    )
