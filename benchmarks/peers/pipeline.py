"""What a modeller scripts today, on the simulated lender's files. Run it with a project folder."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from hscredit.report import OverduePredictor
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression

CATEGORIES = ["housing", "purpose", "channel"]
NUMBERS = [
    *("loan_amount", "term_months", "annual_income", "debt_to_income", "employment_months"),
    *("credit_history_months", "card_utilisation", "inquiries_6m", "open_accounts"),
    "months_since_arrears",
]
FEATURES = NUMBERS + CATEGORIES
MOBS, THRESHOLDS = [3, 6, 12], [30, 90]


def read(folder, pattern):
    return pd.concat(map(pd.read_csv, sorted(folder.glob(pattern))), ignore_index=True)


def add_labels(applications, performance):
    performance["dpd"] = performance.dpd.where(performance.status != "written_off", 999)
    vintage = pd.to_datetime(applications.application_date).to_numpy().astype("datetime64[M]")
    age = (vintage.max() - vintage).astype(int)
    for mob in MOBS:
        worst = performance[performance.mob <= mob].groupby("application_id").dpd.max()
        worst = applications.application_id.map(worst).where(age >= mob)
        applications[f"mob{mob}"] = worst
        for dpd in THRESHOLDS:
            applications[f"mob{mob}_dpd{dpd}"] = (worst > dpd).astype(float).where(worst.notna())


def fit_scorecard(rows, bad, weight=None):
    binning = BinningProcess(
        FEATURES,
        categorical_variables=CATEGORIES,
        max_n_bins=5,
        min_bin_size=0.05,
        special_codes=[-1, 999],
    )
    scorecard = Scorecard(
        binning,
        LogisticRegression(),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
    )
    return scorecard.fit(rows[FEATURES], bad, sample_weight=weight)


def main(folder):
    applications = read(folder / "inbox", "applications*")
    applications = applications[applications.decision != "withdrawn"].reset_index(drop=True)
    add_labels(applications, read(folder / "inbox", "performance*"))
    approved = applications[applications.mob12_dpd90.notna()]
    mature = applications.application_date <= approved.application_date.max()
    rejected = applications[mature & (applications.decision == "rejected")]

    bad = approved.mob12_dpd90.to_numpy(int)
    risk = fit_scorecard(approved, bad).predict_proba(rejected[FEATURES])[:, 1]
    scorecard = fit_scorecard(
        pd.concat([approved, rejected, rejected]),
        np.r_[bad, np.ones(len(rejected), int), np.zeros(len(rejected), int)],
        np.r_[np.ones(len(approved)), risk, 1 - risk],
    )
    applications["points"] = scorecard.score(applications[FEATURES]).round()

    worst = [f"mob{mob}" for mob in MOBS]
    predictor = OverduePredictor("points", overdue=worst, dpds=THRESHOLDS)
    predictor.fit(applications.loc[approved.index, ["points", *worst]])
    predicted = predictor.transform(applications[["application_id", "points"]])
    predicted.to_csv(folder / "predictions.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
