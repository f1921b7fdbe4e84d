"""Factors that make the `ins` applications resemble the latest ones. No outcome is read."""

from typing import Any

import numpy as np
import pandas as pd

from credit_assets.errors import in_setting
from credit_assets.methods.adaptation.estimator import DistributionAdaptation, check_parameters
from credit_assets.methods.inputs import Flags, Floats, Positions
from credit_assets.methods.ridge import one_thread
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings
from credit_assets.warehouse.keys import positions
from credit_assets.warehouse.table import Staged

_MIN_ROWS = 20
_LITTLE_OVERLAP_AUC = 0.9
_LOW_EFFECTIVE_SHARE = 0.5


def adaptation_weights(ins: pd.DataFrame, applications: pd.DataFrame, settings: Settings) -> Staged:
    """A factor for each application in `ins`, in the order of the applications frame."""
    in_ins = np.zeros(len(applications), dtype=bool)
    drawn = np.flatnonzero(applications[c.SAMPLE] == "ins")
    in_ins[drawn[positions(ins[c.ID], applications[c.ID].take(drawn), "sample_assignment")]] = True
    rows = np.flatnonzero(in_ins)
    factors = np.ones(len(applications))
    notes = _adapt(factors, in_ins, applications, settings)
    table = {c.ID: applications[c.ID].array.take(rows), c.WEIGHT: factors[rows]}
    return Staged(pd.DataFrame(table), notes)


def row_factors(ins: pd.DataFrame, weights: pd.DataFrame) -> Floats:
    """The factor of each row of `ins`; a reject's two rows share theirs."""
    return weights[c.WEIGHT].to_numpy()[positions(ins[c.ID], weights[c.ID], "adaptation_weights")]


def check_settings(settings: Settings) -> DistributionAdaptation:
    """Gives the estimator that they describe."""
    section = settings.adaptation
    section.refuse_other_parameters("adaptation", ("clip", "min_ess"))
    adaptation = DistributionAdaptation(
        section.method, special_values=settings.special_values, **section.parameters
    )
    with in_setting("adaptation"):
        return adaptation.set_params(method=check_parameters(adaptation))


def _adapt(
    factors: Floats, in_ins: Flags, applications: pd.DataFrame, settings: Settings
) -> dict[str, Any]:
    """Fill in the factors, by position among the applications, and return the notes."""
    adaptation = check_settings(settings)
    messages: list[str] = []
    notes = {
        "method": adaptation.method,
        "target": None,
        "domain_auc": None,
        "effective_share": 1.0,
        "power": 0.0,
        "shift": [],
        "messages": messages,
        "warnings": [],
    }
    if adaptation.method == "none":
        return notes
    sides = _sides(in_ins, applications, settings, messages)
    if sides is None:
        return notes

    name, train, target = sides
    features = applications[list(settings.features)]
    sampling = applications[c.SAMPLING_WEIGHT].to_numpy()
    with one_thread():
        adaptation.fit(
            features.take(train), features.take(target), sampling[train], sampling[target]
        )
    factors[train] = adaptation.weights_
    if adaptation.power_ == 0:
        messages.append(
            f"`ins` and `{name}` show no clear drift (domain AUC {adaptation.domain_auc_:.3f}), "
            "so every adaptation weight is 1."
        )
    return notes | {
        "target": name,
        "domain_auc": round(adaptation.domain_auc_, 6),
        "effective_share": round(adaptation.effective_share_, 6),
        "power": round(adaptation.power_, 6),
        "shift": adaptation.shift_.round(6).to_dict("records"),
        "warnings": _warnings(adaptation, name),
    }


def _sides(
    in_ins: Flags, applications: pd.DataFrame, settings: Settings, messages: list[str]
) -> tuple[str, Positions, Positions] | None:
    """The target's name, and the rows to compare on each side; None if there are too few."""
    weighty = applications[c.SAMPLING_WEIGHT].to_numpy() > 0
    rejected = (applications[c.DECISION] == "rejected").to_numpy()
    candidates = ["recent", "oot"] if settings.adaptation.target == "recent" else ["oot"]
    for name in candidates:
        sides = [in_ins & weighty, (applications[c.SAMPLE] == name).to_numpy() & weighty]
        train_has_rejects, target_has_rejects = ((side & rejected).any() for side in sides)
        if train_has_rejects != target_has_rejects:
            sides = [side & ~rejected for side in sides]
        train, target = map(np.flatnonzero, sides)
        if min(len(train), len(target)) < _MIN_ROWS:
            continue
        if name == "oot":
            cause = "With too few recent applications, " if name != candidates[0] else "As set, "
            messages.append(
                f"{cause}`ins` is adapted to the features of `oot`, never its outcomes. So `oot` "
                "is not a wholly independent test."
            )
        if train_has_rejects != target_has_rejects:
            messages.append(
                f"Only `{'ins' if train_has_rejects else name}` has rejects, so adaptation "
                f"compares the approved alone{'; rejects get 1' if train_has_rejects else ''}."
            )
        return name, train, target
    messages.append(
        f"Adaptation is skipped, and every weight is 1: it needs {_MIN_ROWS} applications in `ins` "
        f"and as many in `{'` or `'.join(candidates)}`."
    )
    return None


def _warnings(adaptation: DistributionAdaptation, target: str) -> list[str]:
    warnings = []
    if adaptation.domain_auc_ > _LITTLE_OVERLAP_AUC and adaptation.power_ > 0:
        warnings.append(
            f"`ins` and `{target}` barely overlap (domain AUC {adaptation.domain_auc_:.2f}), which "
            f"no weights can mend. Check whether '{adaptation.shift_['feature'][0]}' has changed "
            "its meaning or its units."
        )
    if adaptation.effective_share_ < _LOW_EFFECTIVE_SHARE:
        warnings.append(
            f"The adaptation weights leave an effective sample of {adaptation.effective_share_:.0%}"
            " of `ins`. `adaptation: {method: auto}` tempers them."
        )
    return warnings
