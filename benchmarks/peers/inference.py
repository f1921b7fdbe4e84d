"""rejectkit's and SuperModelingFactory's methods, with their default parameters."""

import time

import numpy as np
import pandas as pd
import rejectkit
from Modeling_Tool import RejectInferenceFactory
from sklearn.linear_model import LogisticRegression

_REJECTKIT = {
    "fuzzy": rejectkit.FuzzyAugmentation,
    "reweighting": rejectkit.Reweighting,
    "reclassification": rejectkit.Reclassification,
    "self_learning": rejectkit.SelfLearning,
    "extrapolation": rejectkit.Extrapolation,
    "heckman": rejectkit.HeckmanClassifier,
}


def infer_all(paths: list[str], methods: list[str]) -> list[dict[str, tuple]]:
    """Per file and method: the rejects' bad weights, their good weights, and the seconds taken.

    A file holds the features, `bad` (null for rejects) and `pre_score`, a scorecard's P(good).
    """
    return [{method: _infer(pd.read_parquet(path), method) for method in methods} for path in paths]


def _infer(rows: pd.DataFrame, method: str) -> tuple:
    package, name = method.split()[:2]
    approved = rows["bad"].notna().to_numpy()
    start = time.perf_counter()
    if package == "rejectkit":
        x = _numeric(rows.drop(columns=["bad", "pre_score"]))
        inferrer = _REJECTKIT[name]().fit(
            x[approved], rows["bad"][approved].astype(int), x[~approved]
        )
        if name == "heckman":
            return inferrer.predict_proba(x[~approved]), None, time.perf_counter() - start
        _, bad, weight = inferrer.resample()
        seconds = time.perf_counter() - start
        if name != "fuzzy":
            return None, None, seconds
        bad, weight = np.asarray(bad)[approved.sum() :], np.asarray(weight)[approved.sum() :]
        return weight[bad == 1], weight[bad == 0], seconds

    rows = rows.assign(row=np.arange(len(rows)))
    if method.endswith("logit"):
        x = _numeric(rows.drop(columns=["bad", "pre_score", "row"]))
        model = LogisticRegression(max_iter=1000).fit(x[approved], rows["bad"][approved])
        rows["pre_score"] = model.predict_proba(x)[:, 0]
    inferrer = RejectInferenceFactory.create(
        name, target_col="bad", score_col="pre_score", random_state=0
    )
    tables = rows[approved], rows[~approved].drop(columns="bad")
    start = time.perf_counter()
    result = inferrer.infer(*tables)
    seconds = time.perf_counter() - start
    weight = result["_weight"] if "_weight" in result else np.ones(len(result))
    sums = (
        np.bincount(result["row"], weight * (result["bad"] == bad), len(rows)) for bad in (1, 0)
    )
    return *(total[~approved] for total in sums), seconds


def _numeric(features: pd.DataFrame) -> np.ndarray:
    """What a careful user feeds a logit: dummies, missing flags and scaled numbers."""
    x = pd.get_dummies(features, dtype=float)
    missing = x.isna()
    x = ((x - x.mean()) / x.std()).fillna(0)
    return np.hstack([x.to_numpy(), missing.loc[:, missing.any()].to_numpy(float)])
