"""Binning and the scorecard beside optbinning: `python -m benchmarks.scorecard [--quick] [PART]`.

The parts are `simulated`, `real`, `extremes` and `classes`; by default all run.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import in_peers, print_table, timed
from benchmarks.inference_lenders import REAL_DATA, REAL_SETS, real_loans
from credit_assets import AutoBinner, AutoGrouper, Scorecard, bin_table
from credit_assets.methods.binning.rules import STRATEGIES
from credit_assets.methods.binning.woe import evidence
from credit_assets.methods.metrics import auc

PEER = "benchmarks.peers.scorecard"
FITS = {"joint": {}, "woe": {"fit": "woe"}, "woe, no test": {"fit": "woe", "max_p_value": 1}}
# How a normal draw is shown to the model, and how it acts on the risk.
LOOKS = (
    lambda z: z,
    lambda z: np.exp(10 + z).round(2),
    lambda z: np.floor(np.exp(z)),
    lambda z: (650 + 60 * z).round(),
)
EFFECTS = (lambda z: z, lambda z: np.tanh(2 * z), lambda z: 1.5 * np.maximum(z, 0))


def simulated_loans(rows, seed, numbers=16, levels=(4, 8, 20, 50)):
    """Correlated numbers (smooth, skewed, counts, some missing) and categories, with `bad`."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    common, log_odds, columns = rng.normal(size=rows), np.zeros(rows), {}
    for i in range(numbers):
        z = 0.3 * common + 0.95 * rng.normal(size=rows)
        log_odds += world.uniform(0.6, 1.6) / np.sqrt(numbers) * (-1) ** i * EFFECTS[i % 3](z)
        missing = rng.random(rows) < 0.08 * (i % 5 == 0)
        columns[f"number_{i}"] = np.where(missing, np.nan, LOOKS[i % 4](z))
    for i, count in enumerate(levels):
        popularity = 1 / np.arange(2, count + 2)
        codes = rng.choice(count, rows, p=popularity / popularity.sum())
        log_odds += world.normal(0, 0.35, count)[codes]
        columns[f"category_{i}"] = pd.array([f"L{j}" for j in range(count)], "str").take(codes)
    bad = rng.random(rows) < 1 / (1 + np.exp(2.5 - log_odds + log_odds.mean()))
    return pd.DataFrame({**columns, "bad": bad.astype(int)})


def stored(folder, name, train, test):
    paths = {"train": f"{folder}/{name}-train.parquet", "test": f"{folder}/{name}-test.parquet"}
    train.to_parquet(paths["train"])
    test.to_parquet(paths["test"])
    return paths


def total_iv(codes_by_feature, bad):
    return sum(
        evidence(np.bincount(codes, 1 - bad), np.bincount(codes, bad))[1].sum()
        for codes in codes_by_feature
    )


def fit_woe(X, y):
    limits = {"strategy": "optimal", "min_bin_size": 0.05, "encode": "woe"}
    steps = AutoBinner(max_bins=5, monotonic="auto", **limits), AutoGrouper(max_groups=5, **limits)
    for step in steps:
        X = step.fit_transform(X, y)
    return steps


def scorecard_row(name, train, test, paths):
    X, y = train.drop(columns="bad"), train["bad"]
    card = Scorecard()
    seconds, _ = timed(lambda: card.fit(X, y).points(X), repeats=2)
    peer_seconds, peer_risk = in_peers(f"{PEER}:scorecard", **paths)
    return {
        "data": name,
        "ours, s": seconds,
        "optbinning, s": peer_seconds,
        "times as fast": peer_seconds / seconds,
        "our AUC": auc(test["bad"], card.predict_proba(test)[:, 1]),
        "its AUC": auc(test["bad"], peer_risk),
    }


def simulated(folder, quick):
    binning, scorecards = [], []
    test = simulated_loans(50_000 if quick else 300_000, seed=2)
    for rows in (20_000,) if quick else (100_000, 500_000, 1_000_000):
        train = simulated_loans(rows, seed=1)
        paths = stored(folder, rows, train, test)
        X, y, bad = train.drop(columns="bad"), train["bad"], test["bad"].to_numpy()
        seconds, steps = timed(lambda X=X, y=y: fit_woe(X, y), repeats=2)
        peer_seconds, peer_codes = in_peers(f"{PEER}:binning", **paths)
        codes = [bins.codes(test[name]) + 1 for step in steps for name, bins in step.bins_.items()]
        binning.append(
            {
                "rows": f"{rows:,}",
                "ours, s": seconds,
                "optbinning, s": peer_seconds,
                "times as fast": peer_seconds / seconds,
                "our fresh IV / its": total_iv(codes, bad) / total_iv(peer_codes.values(), bad),
            }
        )
        scorecards.append(scorecard_row(f"{rows:,} rows", train, test, paths))
    print_table("Binning plus WoE: 16 numbers and 4 categories, simulated", binning)
    print_table("Scorecard, fit plus scoring: the same data", scorecards)


def boosted_risk(train, test):
    X = pd.concat([train, test]).drop(columns="bad")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    model = HistGradientBoostingClassifier(
        learning_rate=0.02, max_iter=400, max_leaf_nodes=15, early_stopping=False
    )
    return model.fit(X[: len(train)], train["bad"]).predict_proba(X[len(train) :])[:, 1]


def real(folder, quick):
    if not REAL_DATA.is_dir():
        return print("\nThe real data sets are absent, so their comparison is skipped.")
    results = []
    for name in REAL_SETS[: 3 if quick else None]:
        loans = real_loans(name)
        if name == "south-german-credit":
            loans = loans.astype(int)  # every coded column as a number
        folds = StratifiedKFold(3, shuffle=True, random_state=1)
        splits = [(loans.iloc[a], loans.iloc[b]) for a, b in folds.split(loans, loans["bad"])]
        pairs = [[*stored(folder, i, *split).values()] for i, split in enumerate(splits)]
        bads = [test["bad"] for _, test in splits]
        risks = {
            fit: [Scorecard(**given).fit(a, "bad").predict_proba(b)[:, 1] for a, b in splits]
            for fit, given in FITS.items()
        }
        risks["optbinning"] = in_peers(f"{PEER}:scorecards", pairs=pairs)
        risks["boosting"] = [boosted_risk(*split) for split in splits]
        aucs = {who: f"{np.mean([*map(auc, bads, risk)]):.4f}" for who, risk in risks.items()}
        results.append({"data": name, **aucs})
    print_table("Cross-validated AUC on real loans", results)


def extremes(folder, quick):
    cases = {
        "500 features, 20,000 rows": (20_000, {"numbers": 500, "levels": ()}),
        "50,000 levels, 200,000 rows": (200_000, {"numbers": 4, "levels": (50_000,)}),
    }
    if quick:
        cases = {"2,000 levels, 20,000 rows": (20_000, {"numbers": 4, "levels": (2_000,)})}
    results = []
    for name, (rows, shape) in cases.items():
        train, test = (simulated_loans(rows, seed, **shape) for seed in (1, 2))
        paths = stored(folder, "extreme", train, test)
        results.append(scorecard_row(name, train, test, paths))
    print_table("Scorecard, fit plus scoring: wide data and many levels, simulated", results)


def classes(folder, quick):
    def seconds(rows):
        loans = simulated_loans(rows, seed=1)
        X, y = loans.drop(columns="bad"), loans["bad"]
        card = Scorecard().fit(X, y)
        transformers = [AutoBinner(strategy=name) for name in STRATEGIES]
        transformers += [AutoGrouper(strategy=name) for name in ("rare", "similarity", "optimal")]
        work = {
            f"{type(step).__name__}, {step.strategy}": lambda step=step: step.fit_transform(X, y)
            for step in transformers
        }
        work["bin_table, frozen bins"] = lambda: bin_table(loans, target="bad", bins=card)
        work["Scorecard.fit"] = lambda: card.fit(X, y)
        work["Scorecard.score_frame"] = lambda: card.score_frame(X)
        return {name: timed(job)[0] for name, job in work.items()}

    sizes = {f"{rows:,} rows, s": seconds(rows) for rows in (1000, 50_000 if quick else 1_000_000)}
    table = pd.DataFrame(sizes).reset_index(names="20 features")
    print_table("Each class on a small and a large input", table.to_dict("records"))


if __name__ == "__main__":
    parts = [simulated, real, extremes, classes]
    with tempfile.TemporaryDirectory() as scratch:
        for part in [part for part in parts if part.__name__ in sys.argv] or parts:
            part(Path(scratch), "--quick" in sys.argv)
