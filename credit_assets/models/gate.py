"""Whether a new model may take the place of the one in force, judged on loans new to both."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.methods import metrics
from credit_assets.methods.hashing import hash_keys, seeded_uniform
from credit_assets.methods.inputs import Floats
from credit_assets.models.registry import Registry
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings

MOST_LOSS = 0.01
FEWEST_BADS = 30


class Verdict(NamedTuple):
    passes: bool
    reason: str


def held_out(
    rows: pd.DataFrame, model_id: str, registry: Registry, settings: Settings
) -> NDArray[np.bool_]:
    """Which applications the model was not fitted on. Its split is drawn again, so no id is kept.

    Where the split's key has since been redefined, only whole vintages are sure.
    """
    trained = registry.provenance(model_id)["settings"]
    is_fitted = in_vintages(rows, registry.fitted_vintages(model_id))
    if _split_key(trained) == _split_key(settings.sections("columns", "features")):
        hashes, split = hash_keys(rows[c.SPLIT_KEY][is_fitted]), trained["split"]
        is_fitted[is_fitted] = seeded_uniform(hashes, split["seed"]) < split["ins_share"]
    return ~is_fitted


def in_vintages(rows: pd.DataFrame, months: Sequence[str]) -> NDArray[np.bool_]:
    return rows[c.VINTAGE].isin(pd.DatetimeIndex(months)).to_numpy(copy=True)


def _split_key(sections: dict[str, Any]) -> list[object]:
    """Without an id column, the ids are made from the features."""
    columns = sections["columns"]
    made_from = None if columns["id"] else (sorted(sections["features"]), columns["amount"])
    return [columns["id"], columns["customer"], made_from]


def compared(bad: Floats, weight: Floats, points: Floats, in_force: Floats) -> dict[str, Any]:
    """Two models' ranking of the same rows, with DeLong's interval for the difference."""
    figures = [np.nan] * 5
    if 0 < bad.sum() < len(bad):
        area = metrics.auc(bad, -points, weight)
        gain = metrics.auc_difference(bad, -points, -in_force, weight)
        figures = [area, area - gain[0], *gain]
    names = ("auc", "auc_in_force", "gain", "gain_lower", "gain_upper")
    return {"loans": len(bad), "bads": int(bad.sum()), **dict(zip(names, figures, strict=True))}


def judge(observed: dict[str, Any], leaks: bool) -> Verdict:
    """`observed` is what `compared` gives for the approved loans that both held out."""
    loans, bads = observed["loans"], observed["bads"]
    if leaks:
        return Verdict(False, "Its held-out AUC is so high that a feature probably leaks.")
    if min(bads, loans - bads) < FEWEST_BADS:
        return Verdict(
            False,
            f"Too few loans to tell: of the {loans:,} that both models held out, {bads:,} went "
            f"bad, and it takes {FEWEST_BADS} bad and {FEWEST_BADS} good.",
        )
    is_worse = observed["gain"] < -MOST_LOSS and observed["gain_upper"] < 0
    figures = (
        f"on the {loans:,} loans that both models held out, its AUC is {observed['auc']:.3f} "
        f"against {observed['auc_in_force']:.3f} (a difference of {observed['gain_lower']:+.3f} "
        f"to {observed['gain_upper']:+.3f})."
    )
    return Verdict(not is_worse, f"It {'ranks' if is_worse else 'is not clearly'} worse: {figures}")
