"""rejectkit's and SuperModelingFactory's methods, with their default parameters."""

import time

import numpy as np
import pandas as pd
import rejectkit
from Modeling_Tool import RejectInferenceFactory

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
    package, name = method.split()
    approved = rows["bad"].notna().to_numpy()
    if package == "rejectkit":
        start = time.perf_counter()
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
    """What a careful user feeds a logit: dummies, missing flags, clipped and scaled numbers."""
    x = pd.get_dummies(features, dtype=float)
    missing = x.isna()
    numbers = features.select_dtypes("number").columns
    x[numbers] = x[numbers].clip(x[numbers].quantile(0.01), x[numbers].quantile(0.99), axis=1)
    x = ((x - x.mean()) / x.std()).fillna(0)
    return np.hstack([x.to_numpy(), missing.loc[:, missing.any()].to_numpy(float)])
