"""Seed scans, adaptation, balancing and splitting beside their peers, on simulated data.

Run: .venv/bin/python -m benchmarks.sampling [--quick]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import in_peers, print_table, timed
from credit_assets import (
    DistributionAdaptation,
    SampleBalancer,
    SampleSplitter,
    scan_seeds,
    stratified_sample,
)
from credit_assets.methods.sampling.balancer import METHODS

PEERS = "benchmarks.peers.sampling"
SHIFT = np.array([0.5, 0.3, 0.2, 0, 0, 0, 0, 0, 0, 0])


def race(ours: float, theirs: float | None) -> dict[str, object]:
    if theirs is None:
        return {"ours, s": ours, "peer, s": "", "times faster": ""}
    return {"ours, s": ours, "peer, s": theirs, "times faster": theirs / ours}


def scored_loans(rows: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(-2.5, 1, rows))
    bad = (rng.random(rows) < risk).astype(int)
    return {"pd": risk, "bad": bad, "oot": np.arange(rows) >= 0.8 * rows}


def scans(rows: int) -> dict[str, object]:
    columns = scored_loans(rows)
    ours, _ = timed(partial(scan_seeds, pd.DataFrame(columns), "bad", score="pd", oot="oot"), 3)
    return {"rows": rows, **race(ours, in_peers(f"{PEERS}:scan", columns=columns))}


def adaptations(method: str, rows: int, with_peer: bool) -> dict[str, object]:
    rng = np.random.default_rng(0)
    train, target = rng.normal(size=(rows, 10)), rng.normal(size=(rows, 10)) + SHIFT

    def removed(weights: np.ndarray) -> str:
        before, after = (np.average(train, 0, w) - target.mean(axis=0) for w in (None, weights))
        return f"{1 - np.linalg.norm(after) / np.linalg.norm(before):.0%}"

    fit = partial(DistributionAdaptation(method).fit, train, target)
    ours, fitted = timed(fit, 3 if with_peer else 1)
    theirs, weights = None, None
    if with_peer:
        theirs, weights = in_peers(f"{PEERS}:adapt", method=method, train=train, target=target)
    log_error = np.log(fitted.weights_) - (train @ SHIFT - SHIFT @ SHIFT / 2)
    return {
        "method": method,
        "rows a side": rows,
        **race(ours, theirs),
        "shift removed": removed(fitted.weights_),
        "by the peer": removed(weights) if with_peer else "",
        "RMSE of log weights": round(float(np.sqrt(np.mean(log_error**2))), 3),
    }


def balancing(method: str, rows: int) -> dict[str, object]:
    rng = np.random.default_rng(0)
    y = (rng.random(rows) < 0.1).astype(int)
    X = rng.normal(size=(rows, 20)) + 0.3 * y[:, None]
    X = (X - X.mean(axis=0)) / X.std(axis=0)  # the peer doesn't scale
    repeats = 1 if rows > 10_000 and method in ("nearmiss", "tomek", "enn") else 3
    balancer = SampleBalancer(method, random_state=0)
    frame = pd.DataFrame(X).add_prefix("x")
    ours, (resampled, _) = timed(partial(balancer.fit_resample, frame, pd.Series(y)), repeats)
    theirs, expected = in_peers(f"{PEERS}:balance", method=method, X=X, y=y, repeats=repeats)
    found = np.sort(resampled["x0"])
    same = found.shape == expected.shape and np.allclose(found, np.sort(expected))
    return {"method": method, "rows": rows, **race(ours, theirs), "same rows": same}


def splits(rows: int) -> list[dict[str, object]]:
    columns = scored_loans(rows)
    loans = pd.DataFrame(columns)
    split = partial(SampleSplitter(random_state=0).split_df, loans, "bad")
    sample = partial(stratified_sample, loans, "bad", frac=0.1, random_state=0)
    peers = in_peers(f"{PEERS}:split", columns=columns)
    by_class = timed(lambda: loans.groupby("bad").sample(frac=0.1, random_state=0), 3)[0]
    races = [
        ("SampleSplitter", split, "SuperModelingFactory", peers[0]),
        ("stratified_sample", sample, "pandas, groupby().sample()", by_class),
        ("stratified_sample", sample, "SuperModelingFactory, which does not stratify", peers[1]),
    ]
    return [
        {"work": name, "peer": peer, "rows": rows, **race(timed(call, 3)[0], theirs)}
        for name, call, peer, theirs in races
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    sizes = [5_000] if quick else [5_000, 100_000]
    compared, huge = (2_000, 50_000) if quick else (10_000, 1_000_000)

    print_table("50 seeds on a fixed score, against SuperModelingFactory", [*map(scans, sizes)])
    methods = ("auto", "covariate_shift", "density_ratio", "kliep", "hybrid")
    print_table(
        "Adaptation to a Gaussian shift in 10 features, against SuperModelingFactory",
        [adaptations(method, compared, method in methods[1:3]) for method in methods]
        + [adaptations(method, huge, False) for method in methods],
    )
    print_table(
        "Balancing 20 features with 10% bad, against imbalanced-learn",
        [balancing(method, rows) for rows in sizes for method in METHODS],
    )
    print_table("Splitting", [*splits(sizes[0]), *splits(huge)])


if __name__ == "__main__":
    main()
