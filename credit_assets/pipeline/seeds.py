"""The whole training, repeated under other seeds of the split. No seed is ever picked."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.hashing import hash_keys
from credit_assets.methods.inputs import as_floats
from credit_assets.methods.sampling.seeds import (
    COLUMN_TYPES,
    METRICS,
    SAMPLES,
    RankedOutcomes,
    scan_table,
)
from credit_assets.methods.scorecard import Scorecard
from credit_assets.methods.scorecard.scorer import Scorer
from credit_assets.pipeline.adaptation import adaptation_weights, row_factors
from credit_assets.pipeline.inference import infer_training_set
from credit_assets.pipeline.samples import resplit
from credit_assets.pipeline.scorecard import train_scorecard
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings
from credit_assets.warehouse.table import Staged


def scan_seeds_of(
    applications: pd.DataFrame,
    seeds: Iterable[int],
    settings: Settings,
    bins_from: Scorer | None = None,
) -> Iterator[tuple[int, pd.DataFrame]]:
    """Each seed's metrics as soon as it is done, on observed loans at their sampling weights."""
    hashes = hash_keys(applications[c.SPLIT_KEY])
    sampling = applications[c.SAMPLING_WEIGHT]
    measured = applications[c.SAMPLE].isin(SAMPLES) & applications[c.BAD].notna() & (sampling > 0)
    loans = applications[measured]
    for seed in seeds:
        redrawn = resplit(applications, hashes, seed, settings.split.ins_share)
        split = settings.split.model_copy(update={"seed": seed})
        try:
            scorecard = _train(redrawn, settings.model_copy(update={"split": split}), bins_from)
        except InputError as error:
            raise InputError(f"With seed {seed}: {error}") from None
        risk = -as_floats(scorecard.points(loans), "points")
        outcomes = RankedOutcomes(loans[c.BAD].to_numpy(), risk, sampling[measured].to_numpy())
        samples = pd.Index(SAMPLES).get_indexer(redrawn[c.SAMPLE][measured])
        yield seed, scan_table(outcomes.measure(seed, samples))


def summarise_seeds(scans: pd.DataFrame, settings: Settings) -> Staged:
    """The seeds done so far, and where the configured one lies in each metric's spread."""
    rows = scan_table([]) if scans.empty else scans[list(COLUMN_TYPES)].astype(COLUMN_TYPES)
    rows = rows.sort_values(["seed", "sample"], ignore_index=True)
    rows["configured"] = rows["seed"] == settings.split.seed
    spread = [
        {"sample": sample, "metric": metric, **_spread(known[metric], known["configured"])}
        for sample, of_sample in rows.groupby("sample")
        for metric in METRICS
        if len(known := of_sample.dropna(subset=metric))
    ]
    messages = []
    done, planned = rows["seed"].nunique(), settings.seed_scan.count
    if done < planned:
        messages.append(f"{done} of {planned} seeds are done; `credit-assets scan` does the rest.")
    if done and not rows["configured"].any():
        messages.append(f"The configured seed, {settings.split.seed}, is not among those done.")
    return Staged(rows, {"spread": spread, "messages": messages, "warnings": []})


def _train(applications: pd.DataFrame, settings: Settings, bins_from: Scorer | None) -> Scorecard:
    training_set: pd.DataFrame = infer_training_set(applications, settings).rows
    ins = training_set[training_set[c.SAMPLE] == "ins"].reset_index(drop=True)
    factors = row_factors(ins, adaptation_weights(ins, applications, settings).rows)
    return train_scorecard(ins, factors, settings, bins_from)[0]


def _spread(values: pd.Series, is_configured: pd.Series) -> dict[str, Any]:
    """`percentile` is the percentage of seeds below the configured one, a tie counting half."""
    configured = values[is_configured].mean()
    figures = {
        "mean": values.mean(),
        "sd": values.std(),
        "min": values.min(),
        "max": values.max(),
        "configured": configured,
        "percentile": 50 + 50 * np.sign(configured - values).mean(),
    }
    known = {name: None if pd.isna(figure) else float(figure) for name, figure in figures.items()}
    return {"seeds": len(values), **known}
