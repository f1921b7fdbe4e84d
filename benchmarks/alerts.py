"""How often the alerts cry wolf, and how soon they name a planted fault, on simulated lenders.

Each lender has no hidden vintage effect. Its model is fitted on the first 18 vintages, and every
report is made from frames in memory by the functions that the stages call.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import print_table
from credit_assets.methods.metrics import auc_interval
from credit_assets.methods.months import first_days, month_number
from credit_assets.methods.scorecard import Scorecard
from credit_assets.models.alerts import Alert
from credit_assets.models.model import Model
from credit_assets.models.monitoring.arrears import arrears_sums, monthly_arrears
from credit_assets.models.monitoring.attention import alerts_table
from credit_assets.models.monitoring.features import bin_sums, feature_stability, segment_stability
from credit_assets.models.monitoring.live import live_metrics
from credit_assets.models.monitoring.loans import segment_values
from credit_assets.models.monitoring.outcomes import outcome_alerts
from credit_assets.models.overdue import OverdueTable
from credit_assets.pipeline.labels import Labelling
from credit_assets.pipeline.stability import score_stability, score_sums
from credit_assets.pipeline.watched import Watch
from credit_assets.project.settings import Settings
from credit_assets.project.simulation.applicants import decide, draw_applicants
from credit_assets.project.simulation.arrears import CLOSED_EARLIER, WRITTEN_OFF, Arrears

MONTHS, FITTED, ONSET = 48, 18, 35  # the model is trained in month 34, and faults start in 35
HEALTHY_MONTHS = (34, 38, 42, 47)
FIRST = month_number(date(2020, 1, 1))
APPROVAL_RATE = 0.66
MOBS = np.arange(13)[:, None]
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

    def labelling(self, month: int) -> tuple[pd.DataFrame, Labelling]:
        """The approved and their outcomes, as they stand in `month`."""
        loans, dpd = self._loans(month)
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
        as_of = first_days([FIRST + month], "D")[0].item()
        return loans, Labelling(pd.DataFrame(columns), SETTINGS, as_of)

    def monthly_arrears(self, month: int) -> pd.DataFrame:
        """Of the last year, which is all that its rule looks at."""
        loans, dpd = self._loans(month)
        when = loans["month"].to_numpy() + MOBS
        mob, loan = (~np.isnan(dpd) & (when > month - 12)).nonzero()
        panel = {"month": first_days(FIRST + when[mob, loan], "D"), "mob": mob}
        channel = segment_values(loans["channel"]).take(loan)
        rows = pa.table(panel | {"dpd": dpd[mob, loan], "vintage": panel["month"]})
        return monthly_arrears(arrears_sums(rows, {"channel": channel}))

    def _loans(self, month: int) -> tuple[pd.DataFrame, np.ndarray]:
        chosen = ((self.rows["month"] <= month) & (self.rows["decision"] == "approved")).to_numpy()
        loans = self.rows[chosen].reset_index(drop=True)
        return loans, np.where(
            loans["month"].to_numpy() + MOBS <= month, self.dpd[:, chosen], np.nan
        )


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
    loans, labelling = world.labelling(ONSET - 1)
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


def live(world: World, model: Model, month: int) -> pd.DataFrame:
    return live_metrics(Watch(*world.labelling(month), model, SEEN, []).loans, model.target)


def report(world: World, model: Model, metrics: pd.DataFrame, month: int) -> pd.DataFrame:
    """The table `alerts`. `world` is scored."""
    # Only the reference months and the latest two bear on an alert about the applicants.
    rows = world.rows[world.rows["month"].isin([*range(FITTED), month - 1, month])]
    card, segments = model.scorecard, {"channel": segment_values(rows["channel"])}
    return alerts_table(
        metrics,
        live(world, model, month),
        feature_stability(bin_sums(rows, card), card, SEEN),
        segment_stability(bin_sums(rows, card, segments), card, SEEN),
        score_stability(score_sums(rows), "", None, SEEN),
        world.monthly_arrears(month),
        model.scorecard.get_params()["pdo"],
    ).rows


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
    return riskier(world, 0.25 * world.rows["month"].between(ONSET, ONSET + 8))


def hot_channel(world: World, model: Model) -> World:
    rows = world.rows
    return riskier(world, 1.05 * ((rows["month"] >= ONSET) & (rows["channel"] == "broker")))


def strongest_number(model: Model) -> str:
    summary = model.scorecard.summary_.query("feature in @NUMBERS and feature not in @SPECIAL")
    return summary.sort_values("iv")["feature"].iloc[-1]


def affected(world: World, channel: str | None) -> np.ndarray:
    return ((world.rows["channel"] == channel) | (channel is None)).to_numpy()


def scaled(factor: float, channel: str | None = None) -> Callable[[World, Model], World]:
    def plant(world: World, model: Model) -> World:
        rows = world.rows.copy()
        hit = (rows["month"] >= ONSET) & affected(world, channel)
        rows.loc[hit, strongest_number(model)] *= factor
        return replace(world, rows=rows)

    return plant


def zero_dpd(channel: str | None = None) -> Callable[[World, Model], World]:
    def plant(world: World, model: Model) -> World:
        hit = (world.rows["month"].to_numpy() + MOBS >= ONSET) & affected(world, channel)
        return replace(world, dpd=world.dpd * ~hit)

    return plant


class Fault(NamedTuple):
    """Its alert must come within `months`, and name the `channel` and no other."""

    plant: Callable[[World, Model], World]
    rule: str
    months: int
    channel: str | None = None


FAULTS = {
    "Features shuffled": Fault(dead_model, "ranking_decay", 6),
    "Nine vintages hot": Fault(hot_book, "running_hot", 13),
    "One channel hot": Fault(hot_channel, "running_hot", 13, "broker"),
    "A feature empty": Fault(scaled(np.nan), "feature_broken", 1),
    "A feature in cents": Fault(scaled(100), "feature_broken", 1),
    "DPD 0 throughout": Fault(zero_dpd(), "arrears_broken", 1),
    "A feature empty in one channel": Fault(
        scaled(np.nan, "broker"), "feature_broken", 1, "broker"
    ),
    "DPD 0 in one channel": Fault(zero_dpd("broker"), "arrears_broken", 1, "broker"),
}


def months_to_catch(fault: Fault, world: World, model: Model, metrics: pd.DataFrame) -> float:
    """Month 1 is the first with the fault in it."""
    for month in range(ONSET, ONSET + fault.months):
        if fault.months == 1:
            found = report(world, model, metrics, month)
        else:  # these rules read nothing but `live_metrics`
            found = pd.DataFrame(outcome_alerts(live(world, model, month)), columns=Alert._fields)
        found = found[found["rule"] == fault.rule]
        if fault.rule == "feature_broken" and set(found["subject"]) != {strongest_number(model)}:
            continue
        named = found["message"].str.extract(r"`channel` is `(\w+)`")[0]
        if set(named.dropna()) == {fault.channel} if fault.channel else named.isna().any():
            return month - ONSET + 1
    return np.inf


def times_as_bad(faulty: World, healthy: World, channel: str | None) -> float:
    """The planted rise in the target's bad rate, over the first nine vintages."""
    rows = healthy.rows
    hit = rows["month"].between(ONSET, ONSET + 8) & (rows["decision"] == "approved")
    hit = hit.to_numpy() & affected(healthy, channel)
    after, before = ((world.dpd[:, hit] > 90).any(0).mean() for world in (faulty, healthy))
    return after / before


def measure(loans: int, seeds: range) -> None:
    alarms, records = [], []
    for seed in seeds:
        world = simulate(loans, seed)
        model, metrics = train(world)
        world = scored(world, model)
        alarms += [set(report(world, model, metrics, m)["rule"]) for m in HEALTHY_MONTHS]
        for name, fault in FAULTS.items():
            faulty = fault.plant(world, model)
            faulty = faulty if faulty.rows is world.rows else scored(faulty, model)
            rise = times_as_bad(faulty, world, fault.channel) if "hot" in name else np.nan
            records.append((name, months_to_catch(fault, faulty, model, metrics), rise))
    trials = pd.DataFrame(records, columns=["fault", "months", "rise"])
    rows = [
        {
            "Fault": name + (f" (× {own['rise'].mean():.2f})" if "hot" in name else ""),
            "Rule": FAULTS[name].rule,
            "Named": f"{np.isfinite(own['months']).sum()} of {len(seeds)}",
            "Median months": own["months"].median(),
            "Lenders by months": str(own["months"].value_counts().sort_index().to_dict()),
        }
        for name, own in trials.groupby("fault", sort=False)
    ]
    print_table(f"{loans:,} loans a month", rows)
    rules = pd.Series([rule for found in alarms for rule in found]).value_counts().to_dict()
    print(f"\nHealthy reports with an alert: {sum(map(bool, alarms))} of {len(alarms)} {rules}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--lenders", type=int, nargs=2, help="at 500, and at 5,000 loans a month")
    parser.add_argument("--seed", type=int, default=1000, help="the first lender's")
    options = parser.parse_args()
    counts = options.lenders or ((3, 1) if options.quick else (40, 10))
    for size, count in zip((500, 5000), counts, strict=True):
        if count:
            measure(size, range(options.seed, options.seed + count))
