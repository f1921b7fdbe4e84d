"""How often a segment's 90% forecast interval holds what then happened, on simulated lenders."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks import alerts
from benchmarks.harness import print_table
from credit_assets import VintageForecaster
from credit_assets.models.model import Model
from credit_assets.models.monitoring.loans import segment_values
from credit_assets.models.monitoring.segments import segment_forecast
from credit_assets.pipeline.watched import Watch

SEGMENTS = ["channel", "purpose"]
MONTH = alerts.ONSET + 8


def forecasts(world: alerts.World, model: Model) -> pd.DataFrame:
    """The target's, for the vintages that are not yet mature, beside the truth and the book's."""
    loans, labelling = world.labelling(MONTH)
    dpd = world.dpd[:, (world.rows["month"] <= MONTH) & (world.rows["decision"] == "approved")]
    mob, loan = (~np.isnan(dpd) & (loans["month"].to_numpy() + alerts.MOBS <= MONTH)).nonzero()
    panel = pd.DataFrame({"application_id": loan, "mob": mob, "dpd": dpd[mob, loan]})
    book = VintageForecaster(12, 90, score_col="points", written_off_col="written_off").fit(
        loans.assign(application_id=loans.index), panel.assign(written_off=panel["dpd"] == 999)
    )
    watch = Watch(loans, labelling, model, alerts.SEEN, [])
    segments = {name: segment_values(loans[name]) for name in SEGMENTS}
    rows = segment_forecast(
        replace(watch.loans, segments=segments), watch.standings(), book.predict()
    )
    loans = loans.assign(truth=(dpd > 90).any(0), **segments)
    truth = loans.melt(["vintage", "truth"], SEGMENTS, "segment")
    truth = truth.groupby(["segment", "value", "vintage"], as_index=False)["truth"].mean()
    whole = book.predict()[["vintage", "forecast"]].rename(columns={"forecast": "book"})
    return rows[~rows["mature"]].merge(truth).merge(whole)


def summary(rows: pd.DataFrame) -> dict[str, object]:
    def error(forecast: str) -> str:
        return f"{np.average((rows[forecast] - rows['truth']).abs(), weights=rows['loans']):.2%}"

    inside = rows["truth"].between(rows["lower"] - 1e-9, rows["upper"] + 1e-9).mean()
    return {
        "Forecasts": len(rows),
        "Inside the 90% interval": f"{inside:.1%}",
        "Error": error("forecast"),
        "Error of the book's forecast": error("book"),
    }


def measure(loans: int, seeds: range) -> None:
    healthy, hot = [], []
    for seed in seeds:
        world = alerts.simulate(loans, seed)
        model, _ = alerts.train(world)
        world = alerts.scored(world, model)
        healthy.append(forecasts(world, model))
        hot.append(forecasts(alerts.hot_channel(world, model), model).query("segment == 'channel'"))
    rows, heated = pd.concat(healthy), pd.concat(hot)
    cases = {
        "Healthy, under 50 loans": rows[rows["loans"] < 50],
        "Healthy, 50 loans or more": rows[rows["loans"] >= 50],
        "A channel that has turned hot": heated[heated["value"] == "broker"],
        "The channels beside it": heated[heated["value"] != "broker"],
    }
    table = [{"Segment values": name} | summary(own) for name, own in cases.items() if len(own)]
    print_table(f"{loans:,} loans a month", table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--lenders", type=int, nargs=2, help="at 500, and at 5,000 loans a month")
    parser.add_argument("--seed", type=int, default=1000, help="the first lender's")
    options = parser.parse_args()
    counts = options.lenders or ((2, 1) if options.quick else (10, 10))
    for size, count in zip((500, 5000), counts, strict=True):
        if count:
            measure(size, range(options.seed, options.seed + count))
