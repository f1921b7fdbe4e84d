"""Cut-off ranges and the plan for random approvals against a simulated lender's truth, expected
profit against what real loans earned, and the fairness measures against fairlearn."""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.harness import ROOT, print_table, timed
from credit_assets import Scorecard, VintageForecaster, reject_inferrer
from credit_assets.cli import main
from credit_assets.methods.fairness import fairness_table
from credit_assets.methods.metrics import cutoff_table
from credit_assets.methods.strategy import CutoffOutlook, random_approval_plan
from credit_assets.methods.strategy.outlook import pooled_forecast
from credit_assets.project.simulation import simulate_lender
from credit_assets.project.simulation.arrears import Arrears

LIFETIME = ROOT.parent / "shared" / "data" / "lendingclub-lifetime"
FEATURES = [
    *("loan_amount", "annual_income", "debt_to_income", "employment_months", "card_utilisation"),
    *("credit_history_months", "inquiries_6m", "months_since_arrears", "housing", "channel"),
]
SPECIAL = {"debt_to_income": [-1], "months_since_arrears": [999]}
LAST_MATURE, SHIFT_FROM, RECENT_FROM = "2024-12", "2025-03", "2025-07"
PROFIT_MONTHS = [f"{year}-{month}" for year in (2009, 2010, 2011) for month in ("06", "12")]
STRICT_TO_LOOSE = {"strict": 0.15, "middle": 0.5, "loose": 0.75, "everyone": 1.0}


def lender(rows, seed, random_approvals, shifted):
    """Once `shifted`, the last ten vintages miss payments at nearly twice the odds."""
    made = simulate_lender(rows, seed, random_approvals=random_approvals, lifetime=False)
    truth, performance = made.truth, made.performance
    if shifted:
        worse = simulate_lender(
            rows,
            seed,
            random_approvals=random_approvals,
            lifetime=False,
            arrears=Arrears(miss=0.062),
        )
        late = truth["vintage"] >= SHIFT_FROM
        ids = truth.loc[late, "application_id"]
        truth = truth.mask(late, worse.truth)
        parts = performance, worse.performance
        in_late = [part["application_id"].isin(ids) for part in parts]
        performance = pd.concat([parts[0][~in_late[0]], parts[1][in_late[1]]])
    everyone = made.applications.assign(
        bad=truth["mob12_dpd90"], booked=truth["booked"], vintage=truth["vintage"]
    )
    everyone = everyone[everyone["decision"] != "withdrawn"]
    return everyone.assign(rejected=everyone["decision"] == "rejected"), performance


def modelled(everyone, performance, seed):
    """The steps of a project: infer, fit, score, forecast. Gives an outlook's arguments."""
    mature = everyone["vintage"] <= LAST_MATURE
    ins = (everyone["vintage"] <= "2024-07") & (
        np.random.default_rng(seed).random(len(mature)) < 0.7
    )
    inferrer = reject_inferrer(
        "auto",
        target_col="bad",
        features=FEATURES,
        special_values=SPECIAL,
        old_score_col="old_score",
        random_approval_col="random_approval",
        knock_out_col="knock_out",
    )
    rejects = everyone[ins & everyone["rejected"]].drop(columns="bad")
    rows = inferrer.infer(everyone[ins & everyone["booked"]], rejects)
    card = Scorecard(special_values=SPECIAL).fit(
        rows[FEATURES], rows["bad"], rows["weight"], ~rows["inferred"]
    )
    everyone = everyone.assign(points=card.points(everyone[FEATURES]))
    forecaster = VintageForecaster(
        mobs=[12], dpds=[90], score_col="points", written_off_col="written_off"
    ).fit(
        everyone[~everyone["rejected"]],
        performance.assign(written_off=performance["status"] == "written_off"),
    )
    forecast = forecaster.predict().query(f"vintage >= '{RECENT_FROM}'")
    inferred = rows[rows["inferred"] & (rows["knock_out"] == 0)]
    return {
        "loans": everyone[
            mature & everyone["booked"] & (~ins | (everyone["random_approval"] == 1))
        ],
        "applicants": everyone[everyone["vintage"] >= RECENT_FROM],
        "forecast": pooled_forecast(forecast),
        "reject_bad_rate": np.average(inferred["bad"], weights=inferred["weight"]),
        "past_rejects": everyone[ins & everyone["rejected"]],
    }


def cutoff_trials(arguments, outlook):
    recent = arguments["applicants"].query("knock_out == 0")
    for name, share in STRICT_TO_LOOSE.items():
        cutoff = np.quantile(recent["points"], 1 - share, method="lower")
        row = outlook.table([cutoff]).iloc[0]
        truth = recent.loc[recent["points"] >= cutoff, "bad"].mean()
        past = cutoff_table(*(arguments["loans"][c] for c in ("bad", "points")), cutoffs=[cutoff])
        yield {
            "cut-off": name,
            "covered": row["bad_rate_low"] <= truth <= row["bad_rate_high"],
            "truth": truth,
            "error": abs(row["bad_rate"] - truth),
            "error of past loans' rate": abs(past["bad_rate"].iloc[0] - truth),
            "width": row["bad_rate_high"] - row["bad_rate_low"],
        }


def plan_trial(arguments, outlook, everyone_rejected, seed):
    """Approve as the plan says, from the mature vintages' rejects, and measure the band again.

    The bads are those that the plan would bring among today's rejects, for whom it is made.
    """
    plan, random = random_approval_plan(outlook), np.random.default_rng(seed)
    pool, chosen = everyone_rejected.query("knock_out == 0"), []
    today, bads = arguments["applicants"].query("rejected and knock_out == 0"), 0
    for band in plan.table.itertuples():
        in_band = today["points"].between(band.min_points, band.max_points)
        bads += band.approve * today.loc[in_band, "bad"].mean()
        within = pool[pool["points"].between(band.min_points, band.max_points)]
        chosen.append(within.sample(min(band.approve, len(within)), random_state=random))
    tested = pd.concat(chosen).assign(random_approval=1)
    band = CutoffOutlook(**arguments | {"loans": pd.concat([arguments["loans"], tested])}).band
    return {
        "approvals": len(tested),
        "expected bads": plan.table["expected_bads"].sum(),
        "bads": bads,
        "band left": np.log(band.high / band.low) / np.log(plan.width_now),
    }


def simulated(rows, lenders, first_seed):
    cutoffs, plans = [], []
    for number, (share, shifted) in enumerate([(0, False), (0.03, False), (0, True), (0.03, True)]):
        kind = {"random approvals": "yes" if share else "no", "shifted": "yes" if shifted else "no"}
        for seed in range(first_seed + number * lenders, first_seed + (number + 1) * lenders):
            arguments = modelled(*lender(rows, seed, share, shifted), seed)
            outlook = CutoffOutlook(**arguments)
            cutoffs += [kind | trial for trial in cutoff_trials(arguments, outlook)]
            if not shifted:
                plans.append(kind | plan_trial(arguments, outlook, arguments["past_rejects"], seed))
    for title, trials, keys in (
        ("The 95% range of a cut-off", cutoffs, [*kind, "cut-off"]),
        ("Following the plan, which promises to leave 0.5", plans, list(kind)),
    ):
        means = pd.DataFrame(trials).groupby(keys, sort=False, as_index=False).mean()
        print_table(f"{title}: {lenders} simulated lenders each", means.to_dict("records"))


def real_profit(as_of, source):
    """The six latest vintages at `as_of` had no part in the model, and have since all ended."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        shutil.copytree(source / "inbox", folder / "inbox", copy_function=shutil.copyfile)
        (folder / "inbox").chmod(0o755)
        settings = yaml.safe_load((source / "credit.yaml").read_text())
        settings |= {"as_of": as_of, "vintages": settings["vintages"] | {"last": as_of}}
        (folder / "credit.yaml").write_text(yaml.safe_dump(settings))
        main(["run", str(folder)])
        table = pd.read_parquet(folder / "warehouse" / "cutoffs" / "all.parquet")
        scores = pd.concat(
            map(pd.read_parquet, (folder / "warehouse" / "scores").glob("*.parquet"))
        )
    loans = pd.read_csv(source / "inbox" / "loans.csv.gz", dtype={"loan_id": str})
    loans = loans.merge(scores, left_on="loan_id", right_on="application_id")
    loans = loans[pd.to_datetime(loans["vintage"]) >= pd.Timestamp(table["first_vintage"].iloc[0])]
    lent, earned = loans["funded_amnt"], loans["interest_received"] - loans["net_loss"].fillna(0)
    for share in (0.1, 0.25, 0.5, 0.75, 1):
        row = table.loc[(table["approval_rate"] - share).abs().idxmin()]
        taken = loans["points"] >= row["cutoff"]
        yield {
            "as of": as_of,
            "cut-off": f"{row['cutoff']:.0f}",
            "kept": f"{row['approval_rate']:.0%}",
            "expected": f"{row['profit']:,.0f}",
            "95% range": f"{row['profit_low']:,.0f} to {row['profit_high']:,.0f}",
            "earned": f"{earned[taken].sum():,.0f}",
            "error": f"{row['profit'] / earned[taken].sum() - 1:+.0%}",
            "error over lent": (row["profit"] - earned[taken].sum()) / lent[taken].sum(),
            "held": bool(row["profit_low"] <= earned[taken].sum() <= row["profit_high"]),
        }


def against_fairlearn(rows):
    from fairlearn.metrics import MetricFrame, selection_rate
    from sklearn.metrics import roc_auc_score

    random = np.random.default_rng(0)
    group = random.integers(0, 4, rows)
    points = np.rint(random.normal(560 + 4 * group, 30))
    y = (random.random(rows) < 1 / (1 + np.exp((points - 500) / 29))).astype(int)
    measures = {
        "approval_rate": lambda y, points: selection_rate(y, points >= 550),
        "auc": lambda y, points: roc_auc_score(y, -points),
    }
    seconds, ours = timed(lambda: fairness_table(group, points, 550, y), repeats=3)
    peer_seconds, theirs = timed(
        lambda: MetricFrame(metrics=measures, y_true=y, y_pred=points, sensitive_features=group)
    )
    gap = np.abs(ours[list(measures)].to_numpy() - theirs.by_group.to_numpy()).max()
    return {"rows": f"{rows:,}", "times as fast": peer_seconds / seconds, "difference": gap}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few lenders, one month")
    parser.add_argument("--only", choices=["simulated", "profit", "fairness"])
    parser.add_argument("--lenders", type=int, default=25, help="of each kind")
    parser.add_argument("--seed", type=int, default=1000, help="the first lender's")
    parser.add_argument("--lifetime", type=Path, default=LIFETIME, help="that project's folder")
    options = parser.parse_args()
    if options.only in (None, "simulated"):
        simulated(30_000, 2 if options.quick else options.lenders, options.seed)
    if options.only in (None, "profit") and options.lifetime.is_dir():
        months = PROFIT_MONTHS[-1:] if options.quick else PROFIT_MONTHS
        results = [row for month in months for row in real_profit(month, options.lifetime)]
        print_table("Expected profit against what the loans earned", results)
        found = pd.DataFrame(results)
        print(
            f"The range held in {found['held'].sum()} of {len(found)}. The mean absolute error is "
            f"{found['error over lent'].abs().mean():.1%} of the amount lent."
        )
    if options.only in (None, "fairness"):
        sizes = [5_000] if options.quick else [5_000, 1_000_000]
        print_table("Fairness against fairlearn", [against_fairlearn(rows) for rows in sizes])
