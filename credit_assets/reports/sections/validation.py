"""How well the model does on each sample: discrimination, calibration and stability."""

import numpy as np
import pandas as pd

from credit_assets.errors import counted
from credit_assets.methods import charts
from credit_assets.methods.charts import Series
from credit_assets.methods.formats import DECIMAL, PERCENT
from credit_assets.models.alerts import observed_metrics
from credit_assets.models.evaluation import Evaluation
from credit_assets.reports.document import Blocks, Chart, Charts, Heading, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.vocabulary import POPULATION_NAMES, SAMPLE_NAMES

SAMPLE_COLOURS = {"ins": charts.GREY, "oos": charts.BLUE, "oot": charts.TEAL}


def validation(facts: Facts) -> Blocks:
    evaluation = facts.evaluation
    others = "customers" if facts.provenance["settings"]["columns"].get("customer") else "loans"
    held_out = {"oos": f"other {others} of the same months", "oot": "later vintages"}
    samples = set(evaluation.metrics["sample"])
    tests = [f"{words} (`{name}`)" for name, words in held_out.items() if name in samples]
    tested = f"tested on {' and on '.join(tests)}" if tests else "never tested"
    yield (
        f"These figures are from training, on data as of {facts.trained_as_of}. The model was "
        f"fitted on `ins`, and {tested}. AUC is the chance that a bad loan scores below a good "
        "one: 0.5 is a coin toss, and 1 is perfect."
    )
    yield Charts([auc_chart(evaluation.metrics), _gains_chart(evaluation.gains)])
    yield metrics_table(evaluation.metrics)
    for oot in observed_metrics(evaluation.metrics).dropna(subset="new_customer_auc").itertuples():
        yield (
            f"Out of time, for new customers only, the AUC is {oot.new_customer_auc:.3f} "
            f"({oot.new_customer_auc_lower:.3f} to {oot.new_customer_auc_upper:.3f}) on "
            f"{counted(oot.new_customer_rows, 'observed loan')}."
        )
    yield ReportTable(
        "Gains",
        without_plain_weights(evaluation.gains),
        "Observed loans in bands of about equal weight, riskiest first.",
        bars=["bad_rate"],
        shown="folded",
    )
    yield from _calibration(evaluation)
    if len(evaluation.stability.columns) > 1:
        yield Heading("Stability")
        yield ReportTable(
            "Stability by sample",
            evaluation.stability,
            "At training, all applications against those of `ins`: the PSI of the points, then "
            "each feature's index (CSI) over its scorecard bins.",
            headings=SAMPLE_NAMES,
        )


def without_plain_weights(table: pd.DataFrame) -> pd.DataFrame:
    """A weighted rate needs its weight beside it, unless that is the count again."""
    return table.drop(columns="weight") if np.allclose(table["weight"], table["rows"]) else table


def metrics_table(metrics: pd.DataFrame) -> ReportTable:
    columns = ["bad_rate", "auc", "auc_lower", "auc_upper", "gini", "ks", "brier", "psi"]
    rows = without_plain_weights(metrics[["sample", "population", "rows", "weight", *columns]])
    note = "Judge the model by the observed loans."
    if rows["population"].nunique() > 1:
        note += " Inferred outcomes come from a model too, so figures with them can flatter it."
    return ReportTable(
        "Discrimination",
        rows.replace({"sample": SAMPLE_NAMES, "population": POPULATION_NAMES}),
        note,
        bars=["gini"],
        headings={"rows": "Applications"},
    )


def auc_chart(metrics: pd.DataFrame) -> Chart:
    rows = observed_metrics(metrics)
    series = Series("", rows["auc"], "dots", charts.BLUE, rows["auc_lower"], rows["auc_upper"])
    names = [SAMPLE_NAMES[name] for name in rows.index]
    drawing = charts.bar_chart(names, [series], DECIMAL, origin=0.5)
    return Chart(
        "AUC by sample", drawing, "Observed loans, with 95% intervals. The line is chance."
    )


def _gains_chart(gains: pd.DataFrame) -> Chart:
    refused = np.linspace(0, 1, 41)
    series = [
        Series(
            SAMPLE_NAMES[name],
            np.interp(refused, [0, *rows["cumulative_share"]], [0, *rows["bads_caught"]]),
            colour=SAMPLE_COLOURS[name],
        )
        for name, rows in gains.groupby("sample")
    ]
    series.append(Series("", refused, "dashed", charts.RED))
    drawing = charts.plot(refused, series, x_form=PERCENT, x_title="Share of loans, riskiest first")
    return Chart("Share of the bads caught", drawing, "Observed loans. The dashed line is chance.")


def calibration_findings(evaluation: Evaluation) -> list[str]:
    whole = evaluation.calibration.groupby("sample").tail(1)  # a sample's last row is its total
    return [
        f"In `{row.sample}`, {row.predicted_rate:.1%} of booked loans were predicted to go bad and "
        f"{row.observed_rate:.1%} did: {_verdict(row.predicted_rate, row.lower, row.upper)}."
        for row in whole[whole["sample"].isin(evaluation.notes["judged_on"])].itertuples()
    ]


def _calibration(evaluation: Evaluation) -> Blocks:
    table = evaluation.calibration
    if table.empty:  # a recalibrated model is not tested on the loans that moved it
        return
    yield Heading("Calibration")
    yield " ".join(calibration_findings(evaluation))
    yield Charts([_calibration_chart(name, table) for name in evaluation.notes["judged_on"]])
    yield ReportTable(
        "Calibration by bin",
        without_plain_weights(table),
        "The overdue table's rates against observed loans. A Jeffreys p under 0.025 says that risk "
        "is understated.",
        bars=["observed_rate"],
        shown="folded",
        headings={"band": "Bin", "lower": "95% from", "upper": "95% to"},
    )


def _calibration_chart(sample: str, table: pd.DataFrame) -> Chart:
    rows = table[table["sample"] == sample]
    series = [
        Series("Predicted", rows["predicted_rate"], "bars", charts.PALE),
        Series(
            "Observed, with 95% interval",
            rows["observed_rate"],
            "dots",
            charts.BLUE,
            rows["lower"],
            rows["upper"],
        ),
    ]
    return Chart(SAMPLE_NAMES[sample], charts.bar_chart(rows["band"], series), "Bad rate by bin.")


def _verdict(predicted: float, lower: float, upper: float) -> str:
    """By the interval that the chart shows."""
    if predicted < lower:
        return "risk was understated"
    return "risk was overstated" if predicted > upper else "the gap is within chance"
