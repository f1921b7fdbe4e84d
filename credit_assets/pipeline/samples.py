"""Who goes into which sample. It is settled before anything is fitted, and reads no outcome."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from credit_assets.errors import InputError, setting_error
from credit_assets.methods.hashing import hash_keys, seeded_uniform
from credit_assets.pipeline.applications import SAMPLES, decided_rows
from credit_assets.pipeline.coverage import past_the_data
from credit_assets.pipeline.labels import collapsed_vintages, labelled, mature_vintages
from credit_assets.project import columns as c
from credit_assets.project.months import month_spans
from credit_assets.project.settings import Settings
from credit_assets.warehouse.table import Staged, Table

_INS, _OOS, _OOT, _RECENT, _EXCLUDED = range(5)
_OOT_SHARE = 0.2


def assign_samples(
    approved: Table, rejected: Table, loan_outcomes: Table, settings: Settings, as_of: date
) -> Staged:
    columns = [c.VINTAGE, c.DECISION, c.SPLIT_KEY, c.SAMPLING_WEIGHT, c.EXCLUDED]
    rows = decided_rows([approved, rejected], columns)
    loans = slice(int((rows[c.DECISION] == "approved").sum()))
    labelling = labelled(loan_outcomes, settings, as_of, rows[c.ID][loans])
    labels = labelling.labels
    vintage = rows[c.VINTAGE].to_numpy("datetime64[D]")
    excluded = rows[c.EXCLUDED].to_numpy(bool) | (
        vintage < np.datetime64(settings.split.start or date.min)
    )

    weights = rows[c.SAMPLING_WEIGHT].to_numpy()[loans] * ~excluded[loans]
    volume = pd.Series(weights).groupby(vintage[loans]).sum()
    volume_by_month = {month.date(): total for month, total in volume.items() if total > 0}
    target = labels[settings.labels.target_label.name].to_numpy(float, na_value=np.nan)
    known = set(np.unique(vintage[loans][~np.isnan(target) & (weights > 0)]).tolist())
    mature = [month for month in mature_vintages(labels, settings, as_of) if month in known]
    if not mature and labelling.is_past_the_data(settings.labels.target_label):
        raise InputError(
            past_the_data(labelling, [settings.labels.target_label.name])
            + " Otherwise choose a shorter `labels.target`."
        )
    if not mature:
        raise _nothing_mature(settings, as_of, len(labels))
    oot = _oot_vintages(mature, volume_by_month, settings.split.oot_vintages)
    unusable = np.array([month for month in volume_by_month if month not in mature], "M8[D]")

    sample = np.full(len(rows), _INS, np.int8)
    if oot:
        sample[vintage >= np.datetime64(oot[0])] = _OOT
    # An old vintage without outcomes can neither be trained on nor stand for today's applicants.
    sample[np.isin(vintage, unusable)] = _EXCLUDED
    sample[vintage > np.datetime64(mature[-1])] = _RECENT
    sample[excluded] = _EXCLUDED
    hashes = hash_keys(rows[c.SPLIT_KEY][drawn := sample == _INS])
    sample[drawn] = _draw(hashes, settings.split.seed, settings.split.ins_share)

    bad = np.full(len(rows), np.nan)
    bad[loans] = target
    bad[sample >= _RECENT] = np.nan
    factor = np.ones(len(rows))
    factor[loans] = labels[c.stand_in(settings.labels.target_label.name)]
    factor[sample >= _RECENT] = 1
    named = pd.Categorical.from_codes(sample, dtype=SAMPLES)
    added = {c.SAMPLE: named, c.BAD: bad, c.STAND_IN: factor}
    assigned = rows[[c.ID, c.VINTAGE, c.DECISION]].assign(**added)
    collapsed = collapsed_vintages(labels, settings)
    return Staged(
        pa.Table.from_pandas(assigned, preserve_index=False),
        _notes(sample, mature, oot, collapsed, unusable.tolist()),
    )


def resplit(
    applications: pd.DataFrame, hashes: NDArray[np.uint64], seed: int, ins_share: float
) -> pd.DataFrame:
    """The applications with `ins` and `oos` drawn again under another seed."""
    codes = pd.Categorical(applications[c.SAMPLE], categories=SAMPLES.categories).codes
    redrawn = np.where(codes <= _OOS, _draw(hashes, seed, ins_share), codes)
    return applications.assign(**{c.SAMPLE: pd.Categorical.from_codes(redrawn, dtype=SAMPLES)})


def _draw(hashes: NDArray[np.uint64], seed: int, ins_share: float) -> NDArray[np.int8]:
    return np.where(seeded_uniform(hashes, seed) < ins_share, _INS, _OOS).astype(np.int8)


def _oot_vintages(mature: list[date], volume: dict[date, float], count: int | None) -> list[date]:
    if len(mature) == 1:
        return []
    if count is None:
        newest_first = np.cumsum([volume[month] for month in reversed(mature)])
        short = np.round(newest_first / newest_first[-1], 9) < _OOT_SHARE
        count = min(int(short.sum()) + 1, len(mature) - 1)
    if count >= len(mature):
        raise setting_error(
            "split.oot_vintages",
            f"{count} leaves nothing to train on, as only "
            f"{len(mature)} vintages are mature ({mature[0]:%Y-%m} to {mature[-1]:%Y-%m}). "
            "Lower it, or remove it.",
        )
    return mature[len(mature) - count :]


def _nothing_mature(settings: Settings, as_of: date, approved: int) -> InputError:
    target = settings.labels.target_label
    if not approved:
        return InputError(
            "There is no approved application to train on. Check `vintages` and "
            "`decisions.approved` in credit.yaml."
        )
    if settings.labels.from_outcome:
        cause = "in each, over a tenth of the loans are pending. Set `labels.mature_through`"
    else:
        cause = (
            f"none has outcomes for {target.mob} months on book by {as_of:%Y-%m}. Add performance "
            "data, set a later `as_of` if the files report beyond that month, or choose a shorter "
            "`labels.target`"
        )
    return InputError(
        f"No vintage is mature enough to train on: {cause}. Check too that `split.from` and "
        "`exclude` leave some loans."
    )


def _notes(
    sample: NDArray[np.int8],
    mature: list[date],
    oot: list[date],
    collapsed: list[date],
    unusable: list[date],
) -> dict[str, object]:
    messages, warnings = [], []
    if len(mature) == 1:
        messages.append("Only one vintage is mature, so the out-of-time (oot) sample is skipped.")
    if left_out := [month for month in unusable if month < mature[-1]]:
        months = month_spans(left_out)
        messages.append(
            f"Left out of training, as their outcomes are missing or pending: {months}."
        )
    if collapsed:
        months = month_spans(collapsed)
        warnings.append(
            f"The number of loans collapses in {months}. If the files hold finished loans only, "
            "those vintages are not mature: set `labels.mature_through`."
        )
    counts = np.bincount(sample, minlength=len(SAMPLES.categories))
    return {
        "applications": dict(zip(SAMPLES.categories, counts.tolist(), strict=True)),
        "mature_vintages": [f"{month:%Y-%m}" for month in mature],
        "oot_vintages": [f"{month:%Y-%m}" for month in oot],
        "messages": messages,
        "warnings": warnings,
    }
