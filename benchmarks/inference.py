"""Reject inference beside rejectkit and SuperModelingFactory: the Brier gap recovered, and speed.

The gap lies between a scorecard of the approved alone and one that knows every applicant's true
outcome, on fresh through-the-door applicants. Every method's rows train the same `Scorecard`.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import in_peers, print_table, timed
from benchmarks.inference_lenders import (
    POLICIES,
    REAL_DATA,
    REAL_SETS,
    RISKS,
    Lender,
    demo_lender,
    lendingclub_2007,
    real_lender,
    simulated_lender,
)
from credit_assets import Scorecard, compare_inferrers, reject_inferrer
from credit_assets.methods.inference import METHODS

OURS = ("auto", "heckman", "two_stage", "fuzzy")
PEERS = {
    "SuperModelingFactory parceling": "smf parceling",
    "SuperModelingFactory fuzzy": "smf fuzzy",
    "rejectkit fuzzy": "rejectkit fuzzy",
}
_RANDOM_APPROVALS = 0.025
_CARD: dict[str, object] = {}  # the parameters of every scorecard
_in_peers = partial(in_peers, "benchmarks.peers.inference:infer_all")


def lenders(seeds: int) -> Iterator[tuple[str, str, str, Lender]]:
    """The teacher's settings were chosen on other seeds, from 1,000 up."""
    for seed, risk, policy in product(range(seeds), RISKS, POLICIES):
        yield "simulated", risk, policy, simulated_lender(risk, policy, 0, seed)
        with_tests = simulated_lender(risk, policy, _RANDOM_APPROVALS, seeds + seed)
        yield "with random approvals", risk, policy, with_tests
    if REAL_DATA.is_dir():
        for seed, name, policy in product(range((seeds + 1) // 2), REAL_SETS, POLICIES[:-1]):
            yield "real outcomes", name, policy, real_lender(name, policy, seed)
    for seed in range(seeds):
        yield "demo lender", "demo", "demo", demo_lender(seed)


def fit_card(lender: Lender, rows: pd.DataFrame) -> Scorecard:
    card = Scorecard(special_values=lender.special_values, **_CARD)
    observed = ~rows["inferred"] if "inferred" in rows else None
    return card.fit(rows[lender.features], rows["bad"], rows.get("weight"), observed)


def brier(lender: Lender, rows: pd.DataFrame) -> float:
    p_bad = fit_card(lender, rows).predict_proba(lender.fresh[lender.features])[:, 1]
    return float(np.mean((p_bad - lender.fresh["bad"]) ** 2))


def write_for_peers(lender: Lender, path: Path) -> str:
    rows = lender.applicants
    pre_score = fit_card(lender, lender.tables()[0]).predict_proba(rows[lender.features])[:, 0]
    bad = rows["bad"].where(rows["approved"])
    features = rows[lender.features].replace(lender.special_values, np.nan)
    features.assign(bad=bad, pre_score=pre_score).to_parquet(path, index=False)
    return str(path)


def peers_answers(seeds: int, folder: Path) -> list[dict[str, tuple]]:
    paths = [
        write_for_peers(run[-1], folder / f"{n}.parquet") for n, run in enumerate(lenders(seeds))
    ]
    return _in_peers(paths=paths, methods=list(PEERS.values()))


def measure(seeds: int, answers: list[dict[str, tuple]] | None) -> pd.DataFrame:
    """A row per lender and method, with the gap and the part of it that the method gained.

    Without the peers' `answers`, the only method is `auto`.
    """
    results = []
    for number, (group, kind, policy, lender) in enumerate(lenders(seeds)):
        approved, rejected = lender.tables()
        start = brier(lender, approved)
        run = {"group": group, "kind": kind, "policy": policy}
        run["gap"] = start - brier(lender, lender.applicants)
        truth = lender.applicants["bad"][~lender.applicants["approved"]].mean()
        for method in OURS if answers else OURS[:1]:
            inferrer = reject_inferrer(method, **lender.roles)
            gain = start - brier(lender, inferrer.infer(approved, rejected))
            lower, upper, _ = inferrer.bad_rate_interval_
            results.append(
                {**run, "method": method, "gain": gain, "covered": lower <= truth <= upper}
            )
        if not answers:
            continue
        blind = reject_inferrer(**lender.roles | {"old_score_col": None}).infer(approved, rejected)
        results.append(
            {**run, "method": "auto, no old score", "gain": start - brier(lender, blind)}
        )
        for name, method in PEERS.items():
            parts = [approved.assign(weight=1.0, inferred=False)]
            for bad, weight in zip((1, 0), answers[number][method], strict=False):
                parts.append(rejected.assign(bad=bad, weight=weight, inferred=True)[weight > 0])
            results.append({**run, "method": name, "gain": start - brier(lender, pd.concat(parts))})
    return pd.DataFrame(results)


def recovered(runs: pd.DataFrame) -> str:
    """Total gain over total gap, with the standard error of that ratio."""
    share = runs["gain"].sum() / runs["gap"].sum()
    error = (runs["gain"] - share * runs["gap"]).sem() / runs["gap"].mean()
    return f"{share:.0%} ± {100 * error:.0f}"


def print_accuracy(results: pd.DataFrame) -> None:
    def by(rows: pd.DataFrame, key: str) -> Iterator[tuple[str, pd.DataFrame]]:
        return iter(rows.groupby(key, sort=False))

    print_table(
        "Share of the Brier gap recovered",
        [
            {"method": method, **{group: recovered(runs) for group, runs in by(rows, "group")}}
            for method, rows in by(results, "method")
        ],
    )
    table = []
    for group, rows in by(results, "group"):
        peers = rows[rows["method"].isin(PEERS)].groupby("method")["gain"].sum()
        best = peers.idxmax() if len(peers) else None
        parts = [("all", rows), *by(rows, "kind"), *by(rows, "policy")]
        for name, runs in parts[: 1 if group == "demo lender" else None]:
            auto = runs[runs["method"] == "auto"]
            table.append(
                {
                    "lenders": f"{group}: {name}",
                    "runs": len(auto),
                    "auto": recovered(auto),
                    "best peer": recovered(runs[runs["method"] == best]) if best else "",
                    "auto worse than approved-only": f"{(auto['gain'] < 0).mean():.0%}",
                    "interval covers": f"{auto['covered'].mean():.0%}",
                }
            )
    print_table("By kind of lender", table)


def print_lendingclub() -> None:
    loans = lendingclub_2007()
    approved, rejected = loans[loans["approved"]], loans[~loans["approved"]]
    features = [name for name in loans if name not in ("bad", "approved", "old_score")]
    table = [{"method": "true", "bad rate": f"{rejected['bad'].mean():.1%}", "band": ""}]
    for method in METHODS:
        inferrer = reject_inferrer(method, features=features, old_score_col="old_score")
        inferrer.set_params(scorecard=Scorecard(**_CARD))
        inferrer.fit(approved, rejected.drop(columns="bad"))
        if inferrer.reject_bad_rate_ is not None:
            band = "{:.1%} to {:.1%}".format(*inferrer.bad_rate_interval_)
            table.append(
                {"method": method, "bad rate": f"{inferrer.reject_bad_rate_:.1%}", "band": band}
            )
    print_table("LendingClub 2007 to 2011: loans outside the credit policy", table)


def print_speed(rows: int, folder: Path) -> None:
    """Each method beside the peer's of the same name, with a ready score if the peer needs one."""
    lender = simulated_lender("smooth", "noisy cutoff", 0, 0, rows, width=20)
    path = write_for_peers(lender, folder / "speed.parquet")
    scored = pd.read_parquet(path)
    approved, rejected = scored[scored["bad"].notna()], scored[scored["bad"].isna()]
    rivals = {name: f"smf {name}" for name in ("simple", "fuzzy", "parceling")}
    rivals["hard_cutoff"] = "smf hard"
    for name in ("reweighting", "reclassification", "self_learning", "extrapolation", "heckman"):
        rivals[name] = f"rejectkit {name}"
    answers = _in_peers(paths=[path, path], methods=list(rivals.values()))
    table = []
    for method in METHODS:
        rival = rivals.get(method, "")
        given = (
            {"score_col": "pre_score"} if rival.startswith("smf") else {"features": lender.features}
        )
        seconds, _ = timed(partial(reject_inferrer(method, **given).infer, approved, rejected), 2)
        theirs = min(answer[rival][2] for answer in answers) if rival else np.nan
        table.append(
            {
                "method": method,
                "seconds": seconds,
                "peer": rival,
                "peer's": theirs,
                "ratio": theirs / seconds,
            }
        )
    print_table(f"Seconds for {rows:,} applications with 20 features", table)


def print_growth(rows: int) -> None:
    table = []
    for size in (rows // 10, rows):
        lender = simulated_lender("smooth", "noisy cutoff", 0, 0, size, width=20)
        auto, _ = timed(partial(reject_inferrer(**lender.roles).infer, *lender.tables()))
        comparing, _ = timed(
            partial(compare_inferrers, lender.tables()[0], features=lender.features)
        )
        table.append({"applications": f"{size:,}", "auto": auto, "compare_inferrers": comparing})
    print_table("Seconds as the rows grow", table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", choices=["accuracy", "auto", "speed"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--classic", action="store_true", help="use the classic scorecard")
    options = parser.parse_args()
    if options.classic:
        _CARD.update(fit="woe", max_p_value=1)
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "speed":
            seeds = 1 if options.quick else options.seeds
            answers = None if options.only == "auto" else peers_answers(seeds, Path(folder))
            print_accuracy(measure(seeds, answers))
            if REAL_DATA.is_dir():
                print_lendingclub()
        if options.only in (None, "speed"):
            for rows in (5_000,) if options.quick else (5_000, 100_000):
                print_speed(rows, Path(folder))
            print_growth(30_000 if options.quick else 1_000_000)


if __name__ == "__main__":
    main()
