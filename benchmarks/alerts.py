"""How often the alerts cry wolf, and how soon they name a planted fault, on simulated lenders.

Each lender has no hidden vintage effect. Its model is fitted on the first 18 vintages, and every
report is made from frames in memory by the functions that the stages call.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import print_table
from credit_assets.methods.metrics import auc_interval
from credit_assets.methods.months import first_days, month_number, month_numbers
from credit_assets.methods.scorecard import Scorecard
from credit_assets.models.model import Model
from credit_assets.models.monitoring.arrears import monthly_arrears
from credit_assets.models.monitoring.attention import alerts_table
from credit_assets.models.monitoring.features import feature_stability
from credit_assets.models.monitoring.live import live_metrics
from credit_assets.models.overdue import OverdueTable
from credit_assets.pipeline.labels import Labelling
from credit_assets.pipeline.stability import score_stability
from credit_assets.pipeline.watched import Watch
from credit_assets.project.settings import Settings
from credit_assets.project.simulation.applicants import decide, draw_applicants
from credit_assets.project.simulation.arrears import CLOSED_EARLIER, WRITTEN_OFF, Arrears

MONTHS, FITTED, ONSET = 48, 18, 35  # the model is trained in month 34, and faults start in 35
FIRST = month_number(date(2020, 1, 1))
APPROVAL_RATE = 0.66
CATEGORIES = ["housing", "purpose", "channel"]
NUMBERS = [
    *("loan_amount", "term_months", "annual_income", "debt_to_income", "employment_months"),
    *("credit_history_months", "card_utilisation", "inquiries_6m", "open_accounts"),
    "months_since_arrears",
]
SPECIAL = {"debt_to_income": [-1], "months_since_arrears": [999]}
SETTINGS = Settings.model_validate(
    {
        "vintages": {"first": "2020-01"},
        "applications": "none",
        "columns": {"date": "date", "decision": "decision"},
        "features": dict.fromkeys(NUMBERS, "number") | dict.fromkeys(CATEGORIES, "category"),
        "labels": {"mob": [3, 6, 12], "dpd": [30, 90]},
        "segments": ["channel"],
    }
)
SEEN = [f"{day:%Y-%m}" for day in first_days(FIRST + np.arange(FITTED), "D").tolist()]


@dataclass(frozen=True)
class World:
    """`dpd` is by MOB and application: NaN once a loan has closed, and 999 at its write-off."""

    rows: pd.DataFrame
    dpd: np.ndarray

    def labelling(self, month: int) -> tuple[pd.DataFrame, Labelling, pa.Table]:
        """The approved, their outcomes and their performance rows, as they stand in `month`."""
        chosen = ((self.rows["month"] <= month) & (self.rows["decision"] == "approved")).to_numpy()
        loans, mobs = self.rows[chosen].reset_index(drop=True), np.arange(13)[:, None]
        when = loans["month"].to_numpy() + mobs
        dpd = np.where(when <= month, self.dpd[:, chosen], np.nan)
        known = ~np.isnan(dpd)
        last = known.sum(0) - 1

        def first(over: int) -> np.ndarray:
            return np.where((dpd > over).any(0), (dpd > over).argmax(0), np.nan)

        columns = {"application_id": loans.index, "vintage": loans["vintage"], "weight": 1.0}
        columns |= {"booking_month": loans["vintage"], "has_performance": True, "first_mob": 0.0}
        columns |= {"last_mob": last, "last_dpd": dpd[last, loans.index]}
        columns |= {"written_off_mob": first(998), "first_late_mob": first(0)}
        columns |= {f"first_mob_dpd{days}": first(days) for days in (30, 90)}
        columns |= {f"worst_dpd_mob{m}": np.fmax.reduce(dpd[: m + 1]) for m in (3, 6, 12)}
        known &= when > month - 12  # all that the rule on arrears looks at
        panel = {"month": first_days(FIRST + when[known], "D"), "mob": known.nonzero()[0]}
        as_of = first_days([FIRST + month], "D")[0].item()
        labelling = Labelling(pd.DataFrame(columns), SETTINGS, as_of)
        return loans, labelling, pa.table(panel | {"dpd": dpd[known]})


def arrears(rng: np.random.Generator, risk: np.ndarray) -> np.ndarray:
    dpd, status = Arrears().draw(rng, risk, np.zeros(120))[:2]
    return np.select([status == CLOSED_EARLIER, status == WRITTEN_OFF], [np.nan, 999], dpd)[:13]


def simulate(loans: int, seed: int) -> World:
    rng, size, parts = np.random.default_rng([loans, seed]), round(loans / APPROVAL_RATE), []
    for month in range(MONTHS):
        # The demo's drift in the applicants, spread over these four years.
        years = 3 * month / MONTHS
        form, risk = draw_applicants(rng, month * size + np.arange(size), seed, 1.0, years)
        decision = decide(rng, form, years, 0.03)["decision"]
        parts.append(pa.table(form | {"decision": decision, "risk": risk, "month": [month] * size}))
    rows = pa.concat_tables(parts).to_pandas(strings_to_categorical=True)
    rows = rows[rows["decision"] != "withdrawn"].reset_index(drop=True)
    rows = rows.assign(vintage=first_days(FIRST + rows["month"]), _weight=1.0, _excluded=False)
    rows = rows.assign(held_out=rng.random(len(rows)) >= 0.7).astype(dict.fromkeys(NUMBERS, float))
    return World(rows, arrears(rng, rows["risk"].to_numpy()))


def train(world: World) -> tuple[Model, pd.DataFrame]:
    """A model, and its `model_metrics`."""
    loans, labelling, _ = world.labelling(ONSET - 1)
    labels, fitted = labelling.labels[SETTINGS.labels.names], loans["month"] < FITTED
    bad = labels["mob12_dpd90"]
    samples = {"ins": fitted & ~loans["held_out"], "oos": fitted & loans["held_out"]}
    samples = {name: rows & bad.notna() for name, rows in samples.items()}
    ins = samples["ins"]
    card = Scorecard(special_values=SPECIAL).fit(loans.loc[ins, NUMBERS + CATEGORIES], bad[ins])
    points = card.points(loans)
    overdue = OverdueTable.fit(points[ins], labels[ins], None, None, None, SETTINGS)
    areas = [(name, *auc_interval(bad[rows], -points[rows])) for name, rows in samples.items()]
    metrics = pd.DataFrame(areas, columns=["sample", "auc", "auc_lower", "auc_upper"])
    return Model({}, "mob12_dpd90", card, overdue), metrics.assign(
        population="observed", model_id=""
    )


def report(world: World, model: Model, metrics: pd.DataFrame, month: int) -> pd.DataFrame:
    """The table `alerts`. `world` is scored."""
    rows = world.rows[world.rows["month"] <= month]
    loans, labelling, panel = world.labelling(month)
    live = live_metrics(Watch(loans, labelling, model, SEEN, []).loans, model.target)
    # Only the reference months and the latest bear on an alert.
    rows = rows[(rows["month"] < FITTED) | (rows["month"] >= min(month, ONSET) - 1)]
    fitted = first_days(month_numbers(SEEN), "D").tolist()
    features = feature_stability(rows, model.scorecard, fitted)
    scores = score_stability(rows[rows["month"].isin([*range(FITTED), month])], "", None, SEEN)
    return alerts_table(metrics, live, features, scores, monthly_arrears(panel), 20).rows


def scored(world: World, model: Model) -> World:
    scores = model.scorecard.score_frame(world.rows)[["points", "pd", "unseen"]]
    return replace(world, rows=world.rows.assign(**scores))


def riskier(world: World, shift: pd.Series) -> World:
    hit, dpd = (shift > 0).to_numpy(), world.dpd.copy()
    risk = (world.rows["risk"] + shift).to_numpy()[hit]
    dpd[:, hit] = arrears(np.random.default_rng(len(risk)), risk)
    return replace(world, dpd=dpd)


def dead_model(world: World, model: Model) -> World:
    rows = world.rows.copy()
    for _, same in rows[rows["month"] >= ONSET].groupby(["month", "decision"], observed=True):
        shuffled = same.sample(frac=1, random_state=0).set_axis(same.index)
        rows.loc[same.index, NUMBERS + CATEGORIES] = shuffled[NUMBERS + CATEGORIES]
    return replace(world, rows=rows)


def hot_book(world: World, model: Model) -> World:
    return riskier(world, 0.22 * world.rows["month"].between(ONSET, ONSET + 8))


def hot_channel(world: World, model: Model) -> World:
    rows = world.rows
    return riskier(world, 0.8 * ((rows["month"] >= ONSET) & (rows["channel"] == "broker")))


def strongest_number(model: Model) -> str:
    summary = model.scorecard.summary_.query("feature in @NUMBERS and feature not in @SPECIAL")
    return summary.sort_values("iv")["feature"].iloc[-1]


def scaled(factor: float) -> Callable[[World, Model], World]:
    def plant(world: World, model: Model) -> World:
        rows = world.rows.copy()
        rows.loc[rows["month"] >= ONSET, strongest_number(model)] *= factor
        return replace(world, rows=rows)

    return plant


def zero_dpd(world: World, model: Model) -> World:
    when = world.rows["month"].to_numpy() + np.arange(13)[:, None]
    return replace(world, dpd=world.dpd * (when < ONSET))


# Each fault, its rule, the subject to name (None for the book), and the months allowed.
FAULTS = {
    "Features shuffled": (dead_model, "ranking_decay", None, 6),
    "Nine vintages 30% hot": (hot_book, "running_hot", None, 13),
    "One channel 2.7 times as bad": (hot_channel, "running_hot", "broker", 13),
    "A feature empty": (scaled(np.nan), "feature_broken", strongest_number, 1),
    "A feature in cents": (scaled(100), "feature_broken", strongest_number, 1),
    "DPD 0 throughout": (zero_dpd, "arrears_broken", None, 1),
}


def months_to_catch(name: str, world: World, model: Model, metrics: pd.DataFrame) -> float:
    plant, rule, subject, allowed = FAULTS[name]
    subject = subject(model) if callable(subject) else subject
    world = scored(plant(world, model), model)
    for month in range(allowed):
        found = report(world, model, metrics, ONSET + month)
        found = found[found["rule"] == rule]
        if (found["column"].isna() if subject is None else found["subject"] == subject).any():
            return month + 1
    return np.inf


def measure(loans: int, lenders: int) -> None:
    alarms, delays = [], {name: [] for name in FAULTS}
    for seed in range(lenders):
        world = simulate(loans, seed)
        model, metrics = train(world)
        healthy = scored(world, model)
        alarms += [set(report(healthy, model, metrics, m)["rule"]) for m in (34, 38, 42, 47)]
        for name, months in delays.items():
            months.append(months_to_catch(name, world, model, metrics))
    rows = [
        {
            "Fault": name,
            "Rule": FAULTS[name][1],
            "Named": f"{np.isfinite(months).sum()} of {lenders}",
            "Median months": float(np.median(months)),
            "Most months": float(max(months)),
        }
        for name, months in delays.items()
    ]
    print_table(f"{loans:,} loans a month", rows)
    rules = pd.Series([rule for found in alarms for rule in found]).value_counts().to_dict()
    print(f"\nHealthy reports with an alert: {sum(map(bool, alarms))} of {len(alarms)} {rules}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--lenders", type=int, nargs=2, help="at 500, and at 5,000 loans a month")
    options = parser.parse_args()
    counts = options.lenders or ((3, 1) if options.quick else (20, 10))
    for size, count in zip((500, 5000), counts, strict=True):
        if count:
            measure(size, count)
