"""OverduePredictor beside hscredit's, on simulated loans: the same rates, and how much sooner."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import in_peers, print_table, timed
from credit_assets import OverduePredictor, overdue_prediction_report

PEER = "benchmarks.peers.overdue"
CUTS = [400, 500, 600]
ONE_LABEL = {"overdue": "MOB12", "dpds": 30}
SIX_LABELS = {"overdue": ["MOB3", "MOB6", "MOB12"], "dpds": [30, 90]}


def simulated_loans(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    score = random.normal(500, 100, rows).round(2)
    risk = 1 / (1 + np.exp((score - 280) / 80))
    days = (random.random((3, rows)) < risk) * random.integers(1, 150, (3, rows))
    score[random.random(rows) < 0.02] = np.nan
    worst = dict(zip(SIX_LABELS["overdue"], np.maximum.accumulate(days), strict=True))
    return pd.DataFrame({"score": score} | worst)


def compare_rates(folder: Path, quick: bool) -> list[dict[str, object]]:
    loans, path, table = simulated_loans(20_000), folder / "loans.parquet", folder / "bins.xlsx"
    loans.to_parquet(path)
    cases = {
        "one label": ONE_LABEL,
        "six labels, no grey": SIX_LABELS | {"del_grey": True},
        "six labels": SIX_LABELS,
        "six labels, >=, no grey": SIX_LABELS | {"overdue_operator": ">=", "del_grey": True},
        "six labels, <": SIX_LABELS | {"overdue_operator": "<"},
        "six labels, <=": SIX_LABELS | {"overdue_operator": "<="},
    }
    results = []
    for case, labels in list(cases.items())[: 2 if quick else None]:
        options = labels | {"rules": CUTS}
        theirs = in_peers(f"{PEER}:rates_and_table", loans=path, options=options, table=table)
        header = 0 if labels is ONE_LABEL else [0, 1]
        saved = pd.read_excel(table, header=header, index_col=0, engine="calamine")
        predictors = {
            "fitted on the rows": OverduePredictor("score", **options).fit(loans),
            "from hscredit's table": OverduePredictor("score").fit(saved),
        }
        gaps = {
            name: np.abs(pd.DataFrame(predictor.predict(loans)).to_numpy() - theirs).max()
            for name, predictor in predictors.items()
        }
        results.append({"case": case} | gaps)
    return results


def compare_speed(folder: Path, rows: int) -> list[dict[str, object]]:
    loans, path, table = simulated_loans(rows), folder / "loans.parquet", folder / "bins.csv"
    loans.to_parquet(path)
    given_cuts = SIX_LABELS | {"rules": CUTS}
    bins = pd.DataFrame({"分箱标签": ["[-inf, 500)", "[500, +inf)"], "坏样本率": [0.2, 0.1]})
    bins.to_csv(table)
    jobs = {
        "fit and predict, six labels": (
            lambda: OverduePredictor("score", **SIX_LABELS).fit(loans).predict(loans),
            ("fit_and_predict", {"options": SIX_LABELS}),
        ),
        "the same with given cuts": (
            lambda: OverduePredictor("score", **given_cuts).fit(loans).predict(loans),
            ("fit_and_predict", {"options": given_cuts}),
        ),
        "predict from a bin table": (
            lambda: OverduePredictor("score").fit(bins).predict(loans),
            ("predict_from_table", {"table": table}),
        ),
        "report, one label": (
            lambda: overdue_prediction_report(loans, "score", loans, **ONE_LABEL),
            ("report", {"options": ONE_LABEL}),
        ),
    }
    repeats = 3 if rows < 100_000 else 1
    results = []
    for job, (work, (function, arguments)) in jobs.items():
        ours, _ = timed(work, repeats)
        theirs = in_peers(f"{PEER}:{function}", loans=path, repeats=repeats, **arguments)
        seconds = {"ours, s": ours, "hscredit, s": theirs, "times as fast": theirs / ours}
        results.append({"job": job, "rows": f"{rows:,}"} | seconds)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table(
            "Largest difference from hscredit's rates, which it rounds to six decimals",
            compare_rates(folder, quick),
        )
        sizes = [5_000] if quick else [5_000, 1_000_000]
        print_table("Speed", [row for rows in sizes for row in compare_speed(folder, rows)])


if __name__ == "__main__":
    main()
