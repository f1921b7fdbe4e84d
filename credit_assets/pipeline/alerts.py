"""The rules behind the report's "needs attention" and the asset checks.

Each gives sentences, and none when all is well or there is nothing to judge.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from credit_assets.pipeline.evaluation import OBSERVED
from credit_assets.warehouse.store import Warehouse

PSI_LIMIT = 0.25
_FEW_APPLICATIONS = 100
_SMALLEST_AUC_DROP = 0.02
_SMALLEST_EXCESS = 0.1
_WATCHED_VINTAGES = 12
_MONTHS_NAMED = 6


def unstable_scores(warehouse: Warehouse) -> list[str]:
    """Vintages whose scores have a PSI over 0.25."""
    table = warehouse["score_stability"]
    if not table.exists():
        return []
    unstable = table.frame().query(f"psi > {PSI_LIMIT}")
    if unstable.empty:
        return []
    worst = unstable.loc[unstable["psi"].idxmax()]
    sentence = (
        f"The scores have shifted (PSI over {PSI_LIMIT}) in {_months(unstable['vintage'])}. "
        f"PSI reaches {worst['psi']:.2f} in {worst['vintage']:%Y-%m}."
    )
    if few := int((unstable["applications"] < _FEW_APPLICATIONS).sum()):
        sentence += f" Chance can do that with under {_FEW_APPLICATIONS} applications, as in "
        sentence += f"{few} of these."
    return [sentence]


def auc_drop(warehouse: Warehouse) -> list[str]:
    """`auc_drop_in` the model trained last."""
    table = warehouse["model_metrics"]
    return auc_drop_in(table.frame()) if table.exists() else []


def not_discriminating(warehouse: Warehouse) -> list[str]:
    """`not_discriminating_in` the model trained last."""
    table = warehouse["model_metrics"]
    return not_discriminating_in(table.frame()) if table.exists() else []


def auc_drop_in(metrics: pd.DataFrame) -> list[str]:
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


def not_discriminating_in(metrics: pd.DataFrame) -> list[str]:
    """A held-out sample, or ins if there is none, whose AUC interval reaches down to 0.5."""
    observed = observed_metrics(metrics).dropna(subset="auc")
    held_out = observed.drop("ins", errors="ignore")
    failing = (observed if held_out.empty else held_out).query("auc_lower <= 0.5")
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


def vintages_above_expected(warehouse: Warehouse) -> list[str]:
    """Vintages, open or among the latest twelve, that run clearly above what their scores expect.

    That is a tenth above, and beyond chance: the whole interval of a forecast, or three binomial
    standard errors of an observed rate.
    """
    table = warehouse["vintage_forecast"]
    if not table.exists():
        return []
    rows = table.frame().query("basis == 'count'")
    latest = rows["vintage"].drop_duplicates().nlargest(_WATCHED_VINTAGES)
    expected = rows["expected"]
    noise = 3 * np.sqrt(expected * (1 - expected) / rows["loans"])
    above = rows[
        (~rows["mature"] | rows["vintage"].isin(latest))
        & (rows["lower"] - noise * rows["mature"] > expected)
        & (rows["forecast"] > expected * (1 + _SMALLEST_EXCESS))
    ]
    is_target = above["label"] == warehouse.project.settings.labels.target_label.name
    others = above[~above["vintage"].isin(above.loc[is_target, "vintage"])]
    return [
        _running_above(found, where)
        for found, where in ((above[is_target], ""), (others, ", on other labels only"))
        if len(found)
    ]


def _running_above(rows: pd.DataFrame, where: str) -> str:
    worst = rows.loc[(rows["forecast"] - rows["expected"]).idxmax()]
    return (
        f"Running above the rate expected from their scores{where}: {_months(rows['vintage'])}. "
        f"At `{worst['label']}`, {worst['vintage']:%Y-%m} "
        f"{'reached' if worst['mature'] else 'is heading for'} {worst['forecast']:.1%}, against "
        f"{worst['expected']:.1%} expected."
    )


def observed_metrics(metrics: pd.DataFrame) -> pd.DataFrame:
    """The headline rows of `model_metrics`, by sample."""
    return metrics[metrics["population"] == OBSERVED].set_index("sample")


def _months(vintages: Iterable[pd.Timestamp]) -> str:
    months = sorted({f"{vintage:%Y-%m}" for vintage in vintages})
    named = ", ".join(months[-_MONTHS_NAMED:])
    earlier = len(months) - _MONTHS_NAMED
    return f"{named} and {earlier} earlier" if earlier > 0 else named
