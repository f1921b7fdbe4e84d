"""What an alert is, every rule by name, and the rules that judge a model at its training.

Those give sentences, and none when all is well or there is nothing to judge. The rules about the
live model are in `monitoring`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from credit_assets.models.evaluation import OBSERVED, SAMPLES

PSI_LIMIT = 0.25
_SMALLEST_AUC_DROP = 0.02
_SMALLEST_OVERFIT = 0.05
_LEAKING_AUC = 0.95

# When each rule is raised, the gravest first. A model's document and the asset checks list them.
RULES = {
    "not_discriminating": "At training, the held-out AUC's 95% interval reaches 0.5.",
    "leak": f"At training, the held-out AUC is over {_LEAKING_AUC}.",
    "arrears_broken": "A month's arrears collapse, leap or repeat those of the month before.",
    "feature_broken": "A feature is suddenly missing, unseen, stuck or rescaled.",
    "ranking_decay": "The AUC on new vintages is 0.03 below that at training, beyond chance.",
    "running_hot": "New loans' odds of bad are 12% above what their scores expect, beyond chance.",
    "miscalibrated": "Approved loans' odds have moved 15% off pd since training, beyond chance.",
    "overfit": f"At training, the AUC surely falls by over {_SMALLEST_OVERFIT} from ins to oos.",
    "labels_lost": "Many loans have no label, though too few to stop the run.",
    "grade_understated": "A grade's loans go bad a tenth more often than its pd, beyond chance.",
    "scores_shifted": f"The newest vintage's PSI is over {PSI_LIMIT}, and beyond chance.",
    "feature_drift": "A feature's CSI is over 0.5, or is over 0.25 and moves the mean score.",
    "protected_feature": "A feature is a protected trait, or is derived from one.",
    "input_warning": "The files were read, with a warning.",
}


class Alert(NamedTuple):
    """A row of `alerts`. `column` is the feature or segment; `label` is a row of `live_metrics`."""

    rule: str
    subject: str
    message: str
    first_vintage: pd.Timestamp | None = None
    last_vintage: pd.Timestamp | None = None
    column: str | None = None
    label: str | None = None


def training_alerts(metrics: pd.DataFrame) -> Iterator[Alert]:
    for rule in (not_discriminating, leak, overfit):
        for sentence in rule(metrics):
            yield Alert(rule.__name__, metrics["model_id"].iloc[0], sentence)


def overfit(metrics: pd.DataFrame) -> list[str]:
    """A fall from ins to oos of over 0.05, by a one-sided 5% test."""
    observed = observed_metrics(metrics).dropna(subset="auc")
    if not {"ins", "oos"} <= set(observed.index):
        return []
    before, after, margin = _fall(observed.loc[["ins", "oos"]])
    if before - after - margin < _SMALLEST_OVERFIT:
        return []
    return [
        f"The model is overfitted: at training its AUC fell from {before:.3f} on its own loans "
        f"(ins) to {after:.3f} on others of the same months (oos). Use fewer features or bins."
    ]


def _fall(pair: pd.DataFrame) -> tuple[float, float, float]:
    """Two samples' AUCs, and the fall that chance gives one time in twenty."""
    # The wider side, since an interval is cut off at 0 and 1.
    errors = np.maximum(pair["auc"] - pair["auc_lower"], pair["auc_upper"] - pair["auc"]) / 1.96
    before, after = pair["auc"]
    return before, after, 1.645 * np.hypot(*errors)


def auc_drop(metrics: pd.DataFrame) -> list[str]:
    """A fall from oos, or else ins, to oot that is at least 0.02 and passes a one-sided 5% test."""
    observed = observed_metrics(metrics).dropna(subset="auc")
    earlier = next((name for name in ("oos", "ins") if name in observed.index), None)
    if earlier is None or "oot" not in observed.index:
        return []
    before, after, margin = _fall(observed.loc[[earlier, "oot"]])
    if before - after < max(_SMALLEST_AUC_DROP, margin):
        return []
    return [
        f"The score ranks worse out of time: on observed loans its AUC drops from {before:.3f} "
        f"({earlier}) to {after:.3f} (oot), which is more than chance explains."
    ]


def leak(metrics: pd.DataFrame) -> list[str]:
    """A held-out AUC, or that of ins if there is none, over 0.95."""
    found = [
        f"{row.auc:.3f} in {row.Index}"
        for row in _held_out(metrics).itertuples()
        if row.auc > _LEAKING_AUC
    ]
    if not found:
        return []
    return [
        f"The model is too good to be true: on observed loans its AUC is {' and '.join(found)}. "
        "A feature probably holds something that is known only after the decision."
    ]


def _held_out(metrics: pd.DataFrame) -> pd.DataFrame:
    observed = observed_metrics(metrics).dropna(subset="auc")
    held_out = observed.drop("ins", errors="ignore")
    return observed if held_out.empty else held_out


def not_discriminating(metrics: pd.DataFrame) -> list[str]:
    """A held-out sample, or ins if there is none, whose AUC interval reaches down to 0.5."""
    failing = _held_out(metrics).query("auc_lower <= 0.5")
    found = [
        f"{row.auc:.3f} ({row.auc_lower:.3f} to {row.auc_upper:.3f}) in {row.Index}"
        for row in failing.itertuples()
    ]
    if not found:
        return []
    return [
        f"The model is not discriminating: at training its AUC was {' and '.join(found)}, "
        "and 0.5 is no better than chance."
    ]


def observed_metrics(metrics: pd.DataFrame) -> pd.DataFrame:
    """The headline rows of `model_metrics`, by sample."""
    observed = metrics[metrics["population"] == OBSERVED].set_index("sample")
    return observed.loc[[name for name in SAMPLES if name in observed.index]]
