"""The metrics on simulated scores, beside scikit-learn and SciPy where they have the measure."""

import argparse
from functools import partial

import numpy as np
from scipy.stats import ks_2samp
from sklearn.metrics import brier_score_loss, roc_auc_score

from benchmarks.harness import print_table, timed
from credit_assets.methods import metrics


def measure(rows):
    random = np.random.default_rng(0)
    log_odds = random.normal(-2.5, 1, rows)
    risk, points = 1 / (1 + np.exp(-log_odds)), np.rint(500 - 29 * log_odds)
    y, weight = (random.random(rows) < risk).astype(int), random.uniform(0.5, 2, rows)
    inferred = random.random(rows) < risk * 3
    peer_auc = partial(roc_auc_score, y, sample_weight=weight)
    cases = {
        "auc, probabilities": (lambda: metrics.auc(y, risk, weight), lambda: peer_auc(risk)),
        "auc, points": (lambda: metrics.auc(y, -points, weight), lambda: peer_auc(-points)),
        "ks, points": (
            lambda: metrics.ks(y, -points),
            lambda: ks_2samp(points[y == 1], points[y == 0], method="asymp").statistic,
        ),
        "brier": (
            lambda: metrics.brier(y, risk, weight),
            lambda: brier_score_loss(y, risk, sample_weight=weight),
        ),
        "auc_interval": (lambda: metrics.auc_interval(y, -points, weight), None),
        "gains_table": (lambda: metrics.gains_table(y, -points, weight), None),
        "calibration_table": (lambda: metrics.calibration_table(y, risk, weight), None),
        "stability_index": (lambda: metrics.stability_index(points, points + 5), None),
        "cutoff_table": (lambda: metrics.cutoff_table(y, points, weight, inferred), None),
        "swap_set": (lambda: metrics.swap_set(y, points, weight, inferred), None),
    }
    for name, (ours, peer) in cases.items():
        seconds, value = timed(ours, repeats=3)
        row = {"measure": name, "seconds": seconds, "times as fast": "", "difference": ""}
        if peer:
            peer_seconds, peer_value = timed(peer, repeats=3)
            row |= {"times as fast": peer_seconds / seconds, "difference": abs(value - peer_value)}
        yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    for size in (5_000,) if parser.parse_args().quick else (5_000, 1_000_000):
        print_table(f"Metrics, {size:,} rows", list(measure(size)))
