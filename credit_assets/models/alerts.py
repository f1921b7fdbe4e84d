"""The rules behind the report's "needs attention" and the asset checks.

Each gives sentences, and none when all is well or there is nothing to judge.
"""

import numpy as np
import pandas as pd
from scipy.special import betainc

from credit_assets.methods.metrics.stability import chance_psi
from credit_assets.models.evaluation import OBSERVED, SAMPLES
from credit_assets.project.months import month_spans

PSI_LIMIT = 0.25
_SMALLEST_AUC_DROP = 0.02
_SMALLEST_EXCESS = 0.1
_LEAKING_AUC = 0.95
_LUCK = 0.002
_WATCHED_VINTAGES = 12

# When each rule is raised, as a model's document lists them.
RULES = {
    "not_discriminating": "At training, the held-out AUC's 95% interval reaches 0.5.",
    "leak": f"At training, the held-out AUC is over {_LEAKING_AUC}.",
    "scores_shifted": f"A vintage's PSI is over {PSI_LIMIT}, and beyond chance.",
    "running_hot": "A vintage runs a tenth above what its scores expect, and beyond chance.",
    "grade_understated": "A grade's loans go bad a tenth more often than its pd, beyond chance.",
    "protected_feature": "A feature is a protected trait, or is derived from one.",
}


def unstable_scores(stability: pd.DataFrame) -> list[str]:
    """Vintages whose scores have a PSI over 0.25, and over what chance gives at their size."""
    unstable = stability.sort_values("vintage").query(f"psi > {PSI_LIMIT}")
    unstable = unstable[unstable["psi"] > unstable["applications"].map(chance_psi)]
    if unstable.empty:
        return []
    worst = unstable.loc[unstable["psi"].idxmax()]
    return [
        f"The scores have shifted (PSI over {PSI_LIMIT}) in {month_spans(unstable['vintage'])}. "
        f"PSI reaches {worst['psi']:.2f} in {worst['vintage']:%Y-%m}."
    ]


def auc_drop(metrics: pd.DataFrame) -> list[str]:
    """A fall from oos, or else ins, to oot that is at least 0.02 and passes a one-sided 5% test."""
    observed = observed_metrics(metrics).dropna(subset="auc")
    earlier = next((name for name in ("oos", "ins") if name in observed.index), None)
    if earlier is None or "oot" not in observed.index:
        return []
    pair = observed.loc[[earlier, "oot"]]
    # The wider side, since an interval is cut off at 0 and 1.
    errors = np.maximum(pair["auc"] - pair["auc_lower"], pair["auc_upper"] - pair["auc"]) / 1.96
    before, after = pair["auc"]
    if before - after < max(_SMALLEST_AUC_DROP, 1.645 * np.hypot(*errors)):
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
        f"The model is not discriminating: on observed loans its AUC is {' and '.join(found)}, "
        "and 0.5 is no better than chance."
    ]


def vintages_above_expected(forecast: pd.DataFrame, target: str) -> list[str]:
    """Vintages, open or among the latest twelve, that run clearly above what their scores expect.

    That is a tenth above, with the whole interval, and by more than luck explains among so many
    loans. The Jeffreys test is strict, since every label of every vintage takes it.
    """
    rows = forecast.query("basis == 'count'").sort_values(["vintage", "label"], ignore_index=True)
    latest = rows["vintage"].drop_duplicates().nlargest(_WATCHED_VINTAGES)
    expected, loans, bads = rows["expected"], rows["loans"], rows["forecast"] * rows["loans"]
    # A label that training never saw go bad must not raise the alarm at its first bad loan.
    luck = betainc(bads + 0.5, loans - bads + 0.5, np.maximum(expected, 0.5 / loans))
    above = rows[
        (~rows["mature"] | rows["vintage"].isin(latest))
        & (rows["lower"] > expected)
        & (luck < _LUCK)
        & (rows["forecast"] > expected * (1 + _SMALLEST_EXCESS))
    ]
    is_target = above["label"] == target
    others = above[~above["vintage"].isin(above.loc[is_target, "vintage"])]
    return [
        _running_above(found, where)
        for found, where in ((above[is_target], ""), (others, ", on other labels only"))
        if len(found)
    ]


def _running_above(rows: pd.DataFrame, where: str) -> str:
    worst = rows.loc[(rows["forecast"] - rows["expected"]).idxmax()]
    vintages = month_spans(rows["vintage"])
    return (
        f"Running above the rate expected from their scores{where}: {vintages}. "
        f"At `{worst['label']}`, {worst['vintage']:%Y-%m} "
        f"{'reached' if worst['mature'] else 'is heading for'} {worst['forecast']:.1%}, against "
        f"{worst['expected']:.1%} expected."
    )


def observed_metrics(metrics: pd.DataFrame) -> pd.DataFrame:
    """The headline rows of `model_metrics`, by sample."""
    observed = metrics[metrics["population"] == OBSERVED].set_index("sample")
    return observed.loc[[name for name in SAMPLES if name in observed.index]]
