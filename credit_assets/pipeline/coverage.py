"""Why each approved loan has no label, and whether those loans would move the bad rate."""

from typing import Any

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.inputs import Floats, as_floats
from credit_assets.methods.labels import Flags
from credit_assets.methods.months import month_number, month_numbers
from credit_assets.pipeline.labels import Labelling, bad_rule, mature_vintages
from credit_assets.project.columns import VINTAGE, stand_in
from credit_assets.project.label_reasons import REASONS
from credit_assets.project.months import month_spans
from credit_assets.project.settings import Label, Settings
from credit_assets.warehouse.table import Staged

_CODE = {reason: code for code, reason in enumerate(REASONS)}
_MOST_CHANGE = 0.1  # of the bad rate
_LEAST_LOANS = 3  # a change worth fewer bad loans than this is chance
_MOST_NOT_BOOKED = 0.2
_MANY_LOST = 0.05
# The least chance of going bad from 0, 1–30, 31–60 and over 60 days past due. Where most defaulters
# vanish, the loans that are left show a chance that is far too low.
_LEAST_CHANCES = np.array([0, 0.05, 0.3, 0.6])
_DAYS_IN_A_MONTH, _MOST_CYCLES, _ENOUGH_LATE_LOANS = 31, 12, 20

_MENDS = {
    "vanished": "If they went to collections, add `vanished: bad` under `labels` in credit.yaml. "
    "If nothing is known of them, add `vanished: unknown`.",
    "sold_in_arrears": "If they were sold as bad debts, list their status under "
    "`labels.written_off` in credit.yaml. If nothing is known of them, add `vanished: unknown` "
    "under `labels`.",
    "blank_dpd": "If DPD is left empty while a loan is up to date, add `blank_dpd: current` under "
    "`labels` in credit.yaml. If it is not known, add `blank_dpd: unknown`.",
    "not_booked": "If the files list only loans that were ever late, add `no_rows: current` under "
    "`labels` in credit.yaml. If those loans were never taken up, add `no_rows: not_booked`.",
    "no_closing_date": "Fill in their dates in the column under `columns.closed`.",
    "starts_late": "If loans are booked months after they are approved, set `columns.booked`.",
    "stops_while_open": "List the statuses that end a loan under `labels.repaid`, `labels.sold` "
    "or `labels.written_off`.",
    "vintage_without_rows": "Add their performance files, or start later with `split.from`.",
}


def label_coverage(labelling: Labelling) -> Staged:
    """Raises if the target's bad rate can't be trusted."""
    outcomes, settings = labelling.outcomes, labelling.settings
    target = settings.labels.target_label
    _refuse_cycles(outcomes, target)
    _refuse_a_cap(outcomes, target, settings)
    reasons = {label: _reasons(labelling, label) for label in settings.labels.all}
    vintage, months = pd.factorize(outcomes[VINTAGE], sort=True)
    counts = [
        np.bincount(vintage * len(REASONS) + codes, minlength=len(months) * len(REASONS))
        for codes in reasons.values()
    ]
    keys = pd.MultiIndex.from_product(
        [settings.labels.names, months, list(REASONS)], names=["label", VINTAGE, "reason"]
    )
    table = pd.DataFrame({"loans": np.concatenate(counts)}, keys).query("loans > 0").reset_index()
    table = table.astype({"label": "str", "reason": "str"}).sort_values(VINTAGE, kind="stable")
    notes = _judge(labelling, target, reasons[target])
    if beyond := [x.name for x in settings.labels.all if labelling.is_past_the_data(x)]:
        notes["warnings"] = [past_the_data(labelling, beyond)]
    return Staged(table[[VINTAGE, "label", "reason", "loans"]], notes)


def past_the_data(labelling: Labelling, names: list[str]) -> str:
    return (
        f"The performance rows end at MOB {labelling.histories.horizon:.0f}, so no loan has a "
        f"label or a forecast for {', '.join(names)}. If the loans were repaid by then, say so "
        "with `columns.term` or `labels.repaid`."
    )


def _refuse_cycles(outcomes: pd.DataFrame, target: Label) -> None:
    """Cycles rise by one a month at most, and days by about thirty."""
    if target.mob is None or target.mob < 2 or (target.dpd or 0) <= _MOST_CYCLES:
        return
    worst = as_floats(outcomes[f"worst_dpd_mob{target.mob}"], target.name)
    late = worst[worst > 0]
    if len(late) < _ENOUGH_LATE_LOANS or np.median(late) > _MOST_CYCLES / 2:
        return
    if late.max() <= max(target.mob + 1, _MOST_CYCLES):
        raise InputError(
            f"No DPD comes near the threshold of {target.dpd} days: {len(late):,} loans are "
            f"late, by {late.max():g} at most. If the column counts cycles, give the days of "
            "each in its source in credit.yaml, as in `values: {COLUMN: {1: 30, 2: 60, 3: 90, "
            "4: 120}}` and so on, or give `labels.dpd` in cycles too."
        )


def _refuse_a_cap(outcomes: pd.DataFrame, target: Label, settings: Settings) -> None:
    """Where 90 stands for "90 or more", no loan is ever over 90."""
    days, column = target.dpd, settings.columns.dpd
    if not (settings.labels.from_panel and days and settings.labels.operator == ">"):
        return
    worst = as_floats(outcomes[f"worst_dpd_mob{target.mob}"], target.name)
    # A loan needs time to pass the threshold, and some lenders write it off as it does.
    had_time = np.fmin(as_floats(outcomes["last_mob"], "mob"), target.mob or 0) > days / 30 + 1
    written_off = outcomes["written_off_mob"].notna().to_numpy()[(worst == days) & had_time]
    if (
        len(written_off) >= _ENOUGH_LATE_LOANS
        and written_off.mean() < 0.5
        and np.nanmax(worst) == days
    ):
        raise InputError(
            f"{len(written_off):,} loans are exactly {days} days past due at their worst, and none "
            f"is more, so DPD makes no loan bad at `{target.name}`. If {days} stands for {days} "
            f"or more, add `values: {{{column}: {{{days}: {days + 1}}}}}` to the source in "
            'credit.yaml, or `operator: ">="` under `labels`.'
        )


def _reasons(labelling: Labelling, label: Label) -> np.ndarray:
    """Each loan's place in REASONS: the first that applies."""
    outcomes, loans, options = labelling.outcomes, labelling.histories, labelling.settings.labels
    sold = labelling.is_sold
    applies: dict[str, Any] = {"labelled": ~np.isnan(labelling.labels[label.name].to_numpy())}
    applies["too_young"] = loans.age < (label.mob or 0)
    if label.mob is None:
        applies |= {"sold": sold, "pending": True}
    elif options.dpd_columns:
        applies |= {"blank_dpd": outcomes[f"worst_dpd_mob{label.mob}"].isna().to_numpy()}
    else:
        stand_ins, silent = labelling.stand_ins[label.name], np.isnan(loans.first_mob)
        cut_short = loans.last_mob < label.mob
        if options.from_closings:
            applies["no_closing_date"] = silent
        applies |= {
            "not_booked": ~labelling.booked,
            "vintage_without_rows": ~labelling.has_rows,
            "blank_dpd": silent | (loans.starts_late & labelling.starts_blank),
            "starts_late": loans.starts_late,
            "past_end_of_data": labelling.is_past_the_data(label),
            "sold_in_arrears": stand_ins.stranded & (loans.last_dpd > 0) & ~_all_left(labelling),
            "sold": cut_short & sold,
            "stops_while_open": cut_short & labelling.departures.leaves,
            "vanished": cut_short & (loans.last_dpd > 0),
            "no_stand_ins": stand_ins.void,
        }
    codes = np.full(len(outcomes), _CODE["grey"])
    for reason, rows in reversed(applies.items()):
        codes[rows] = _CODE[reason]
    return codes


def _all_left(labelling: Labelling) -> Flags:
    """The loans of cohorts in which nobody reports after the last leaver."""
    loans = labelling.departures
    last_left, last_seen = np.full((2, loans.cohort.max(initial=0) + 1), -1.0)
    np.fmax.at(last_left, loans.cohort[loans.leaves], loans.last_mob[loans.leaves])
    np.fmax.at(last_seen, loans.cohort, loans.last_mob)
    return (last_left == last_seen)[loans.cohort]


def _judge(labelling: Labelling, target: Label, codes: np.ndarray) -> dict[str, Any]:
    outcomes, settings, labels = labelling.outcomes, labelling.settings, labelling.labels
    vintage = month_numbers(outcomes[VINTAGE])
    judged = np.isin(
        vintage, list(map(month_number, mature_vintages(labels, settings, labelling.as_of)))
    )
    judged &= ~labelling.optional("excluded", False).to_numpy(bool) & (codes != _CODE["too_young"])
    if settings.split.start:
        judged &= vintage >= month_number(settings.split.start)
    loans = int(judged.sum())
    lost = {r: judged & (codes == _CODE[r]) for r in _MENDS if r not in _declared(settings)}
    if "not_booked" in lost:
        lost["not_booked"] &= (labelling.ending != "not_booked").to_numpy()
        if lost["not_booked"].sum() <= _MOST_NOT_BOOKED * loans:
            del lost["not_booked"]
    lost = {reason: rows for reason, rows in lost.items() if rows.any()}
    weight = labelling.departures.weight * labels[stand_in(target.name)].to_numpy()
    _refuse_a_moved_rate(labelling, target, weight * judged, lost)

    counts = np.bincount(codes[judged], minlength=len(REASONS)).tolist()
    mature = {reason: count for reason, count in zip(REASONS, counts, strict=True) if count}
    notes: dict[str, Any] = {"target": target.name, "mature": mature, "labels_lost": []}
    if sum(mature[reason] for reason in lost) > _MANY_LOST * loans:
        reason = max(lost, key=mature.__getitem__)
        months = month_spans(outcomes[VINTAGE][lost[reason]].drop_duplicates())
        message = (
            f"{sum(map(mature.__getitem__, lost)):,} of the {loans:,} loans of mature vintages "
            f"have no `{target.name}` label: {mature[reason]:,} {REASONS[reason]}. {_MENDS[reason]}"
        )
        notes["labels_lost"] = [{"subject": months, "message": message}]
    return notes


def _declared(settings: Settings) -> set[str]:
    labels = settings.labels
    said = {
        "vanished": labels.vanished,
        "sold_in_arrears": labels.vanished,
        "blank_dpd": labels.blank_dpd,
        "not_booked": labels.no_rows,
    }
    return {reason for reason, meaning in said.items() if meaning}


def _refuse_a_moved_rate(
    labelling: Labelling, target: Label, weight: Floats, lost: dict[str, Flags]
) -> None:
    bad = labelling.labels[target.name].to_numpy()
    bads, known = (weight[bad >= least].sum() for least in (1, 0))
    if not known or not lost:
        return
    rate = bads / known
    chances: dict[str, Any] = {"not_booked": 0.0, "blank_dpd": 0.0, "no_closing_date": 1.0}
    if labelling.settings.labels.dpd_columns:
        # Empty cells beside plenty of zeros are loans that closed, and are like any other.
        zeros = (labelling.outcomes[f"worst_dpd_mob{target.mob}"] == 0) & (weight > 0)
        chances["blank_dpd"] = rate if zeros.sum() >= lost["blank_dpd"].sum() else 0.0
    if lost.keys() & {"vanished", "sold_in_arrears"}:
        chances["vanished"] = chances["sold_in_arrears"] = _last_chances(labelling, target, bad)
    if "stops_while_open" in lost:
        # A write-off under a status that is not listed often resets the DPD on its last row.
        loans, rows = labelling.departures, np.flatnonzero(lost["stops_while_open"])
        rows = rows[loans.last_mob[rows] > 0]
        before = loans.bucket(loans.last_mob[rows].astype(int) - 1, rows)
        chances["stops_while_open"] = np.full(len(bad), rate)
        chances["stops_while_open"][rows] = np.maximum(_LEAST_CHANCES[before], rate)
        weight = weight.copy()
        weight[rows[before > 1]] = loans.weight[rows[before > 1]]  # nobody stands for these
    excess = {
        reason: float((weight * (chances[reason] - rate))[rows].sum())
        for reason, rows in lost.items()
        if reason in chances
    }
    whole = known + sum(weight[lost[reason]].sum() for reason in excess)
    change, least = sum(excess.values()) / whole, _LEAST_LOANS * weight[bad >= 0].mean() / whole
    if abs(change) >= max(_MOST_CHANGE * rate, least):
        reason = max(excess, key=lambda each: excess[each] * change)
        raise InputError(
            f"{lost[reason].sum():,} loans of mature vintages {REASONS[reason]}, and have no "
            f"`{target.name}` label. Without them the bad rate is {rate:.1%}; with them it would "
            f"be about {rate + change:.1%}{' or more' if change > 0 else ''}. {_MENDS[reason]}"
        )


def _last_chances(labelling: Labelling, target: Label, bad: Floats) -> Floats:
    """For a loan lost in arrears: how often loans as late, at its last MOB, went bad in time."""
    loans, last_dpd = labelling.departures, labelling.histories.last_dpd
    assert target.mob is not None
    followed = np.flatnonzero(~np.isnan(bad) & (loans.arrears[0] != 0))
    final, buckets = labelling.final_mob(target.dpd)[followed], len(_LEAST_CHANCES)
    rule, chances = bad_rule(target.dpd, labelling.settings), np.zeros(len(bad))
    for mob in range(target.mob):
        rows = followed[~(final <= mob) & (loans.last_mob[followed] > mob)]
        bucket = loans.bucket(mob, rows)
        bads, seen = (np.bincount(bucket, w, buckets) for w in (bad[rows], None))
        lost = np.flatnonzero((loans.last_mob == mob) & (last_dpd > 0))
        own = np.minimum(np.ceil(last_dpd[lost] / 30), buckets - 1).astype(int)
        in_reach = rule.is_final(last_dpd[lost] + _DAYS_IN_A_MONTH * (target.mob - mob))
        chances[lost] = np.maximum(bads / np.maximum(seen, 1), _LEAST_CHANCES)[own] * in_reach
    return chances
