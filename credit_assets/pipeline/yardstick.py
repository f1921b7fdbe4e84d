"""How much ranking a table of points leaves behind, beside a boosted model that is never kept."""

import numpy as np
import pandas as pd

from credit_assets.methods.hashing import hash_keys
from credit_assets.methods.metrics import auc
from credit_assets.pipeline.scorecard import configured_scorecard
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings

_MOST_ROWS = 40_000
_MOST_LEVELS = 100


def measure_yardstick(
    ins: pd.DataFrame, oos: pd.DataFrame, settings: Settings
) -> dict[str, float] | None:
    """Both are fitted on the same `ins` loans, and measured on `oos` if it has goods and bads."""
    ins, oos = (rows.take(np.argsort(hash_keys(rows[c.ID]))[:_MOST_ROWS]) for rows in (ins, oos))
    if min(ins[c.BAD].nunique(), oos[c.BAD].nunique()) < 2:
        return None
    features = list(settings.features)
    training = ins[c.BAD].astype(int), ins[c.SAMPLING_WEIGHT] / ins[c.SAMPLING_WEIGHT].mean()
    card = configured_scorecard(settings, ins).fit(ins[features], *training)

    def for_trees(rows: pd.DataFrame) -> pd.DataFrame:
        columns = {name: rows[name].astype(float) for name in settings.features_of("number")}
        for name in settings.features_of("category"):
            common = ins[name].astype(object).value_counts().index[:_MOST_LEVELS]
            codes = common.get_indexer(rows[name].astype(object))
            columns[name] = pd.Series(codes, rows.index, dtype="category")
        return pd.DataFrame(columns)[[name for name in features if ins[name].notna().any()]]

    from sklearn.ensemble import HistGradientBoostingClassifier  # slow, and only `compare` needs it

    boosted = HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_iter=400,
        max_leaf_nodes=15,
        l2_regularization=1,
        early_stopping=True,
        n_iter_no_change=20,
        random_state=settings.split.seed % 2**32,
    ).fit(for_trees(ins), *training)
    table, trees = (
        auc(oos[c.BAD].astype(int), risks[:, 1], oos[c.SAMPLING_WEIGHT])
        for risks in (card.predict_proba(oos[features]), boosted.predict_proba(for_trees(oos)))
    )
    return {"scorecard_auc": table, "boosted_auc": trees, "auc_left_behind": trees - table}


def yardstick_sentence(figures: dict[str, float] | None) -> str:
    if figures is None:
        return "Gradient boosting was not tried as a yardstick: `oos` needs good and bad loans."
    gap = round(figures["auc_left_behind"], 3)
    verdict = f"a table of points gives up {gap:.3f}" if gap > 0 else "boosting ranks no better"
    return (
        f"As a yardstick, gradient boosting reaches an AUC of {figures['boosted_auc']:.3f} on the "
        f"`oos` loans, and a scorecard of the same `ins` loans {figures['scorecard_auc']:.3f}: "
        f"{verdict}. The boosted model is never deployed."
    )
