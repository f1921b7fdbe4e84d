"""optbinning's side of the scorecard benchmark."""

import numpy as np
import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import timed


def _load(path):
    rows = pd.read_parquet(path)
    text = [name for name in rows if rows[name].dtype.kind not in "fiu"]
    rows = rows.astype(dict.fromkeys(text, object))
    return rows.drop(columns="bad"), rows["bad"].to_numpy(), text


def _process(X, text):
    trends = {name: {"monotonic_trend": "auto_asc_desc"} for name in X if name not in text}
    return BinningProcess(
        list(X),
        categorical_variables=text,
        max_n_bins=5,
        min_bin_size=0.05,
        binning_fit_params=trends,
    )


def binning(train, test):
    """Seconds to fit and give the WoE of `train`, and each `test` row's bin per feature."""
    X, y, text = _load(train)
    process = _process(X, text)
    seconds, _ = timed(lambda: process.fit(X, y).transform(X, metric="woe"))
    woe = process.transform(_load(test)[0], metric="woe", metric_missing=np.inf)
    return seconds, {name: pd.factorize(woe[name])[0].astype(np.int8) for name in woe}


def scorecard(train, test):
    """Seconds to fit and score `train` with the default bins, and each `test` row's risk."""
    X, y, text = _load(train)
    card = Scorecard(
        BinningProcess(list(X), categorical_variables=text),
        LogisticRegression(max_iter=1000),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
    )
    seconds, _ = timed(lambda: card.fit(X, y, metric_missing="empirical").score(X))
    return seconds, card.predict_proba(_load(test)[0])[:, 1]


def scorecards(pairs):
    return [scorecard(train, test)[1] for train, test in pairs]
