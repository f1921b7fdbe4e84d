"""The model in force beside the old score and every other model, on the same loans."""

from typing import Any

import pandas as pd

from credit_assets.methods import charts
from credit_assets.methods.charts import Series
from credit_assets.methods.formats import DECIMAL, PERCENT
from credit_assets.models.evaluation import OBSERVED, OLD_SCORE, WITH_INFERRED
from credit_assets.reports.document import Blocks, Chart, Charts, Heading, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.vocabulary import SAMPLE_NAMES
from credit_assets.warehouse.table import Staged


def old_score(facts: Facts) -> Blocks:
    rows = facts.evaluation.rivals
    old = rows[rows["rival"] == OLD_SCORE]
    if not old.empty:
        yield from _comparison("Beside the old score", old, "the new score", "the old score")
        yield (
            "The old score chose these loans, which narrows its range among them and lowers its "
            "AUC. So this comparison favours the new score."
        )


def rivals(facts: Facts) -> Blocks:
    yield from old_score(facts)
    compared = Staged(facts.tables["model_comparison"].frame(), facts.notes("model_comparison"))
    if len(compared.rows) > 1:
        yield Heading("Every model")
        yield "`credit-assets promote DIR MODEL --reason TEXT` puts any of these in force."
        yield from model_tables(compared)
    yield from compared.notes["messages"]
    judged = [entry for entry in facts.registry.verdicts() if entry["rows"]]
    if judged:
        latest = judged[-1]
        name, outcome = (
            facts.registry.title(latest["model_id"]),
            "passed" if latest["passes"] else "failed",
        )
        yield Heading("The gate")
        yield f"Model {name} {outcome} against model {latest['against']}. {latest['reason']}"
        yield gate_table(latest)


def model_tables(compared: Staged) -> list[ReportTable]:
    """Which models there are, how they rank, and how their predictions fit."""
    rows = compared.rows.set_index("model_id").loc[compared.notes["order"]].reset_index()
    headings = {"model_id": "Model", "data_as_of": "Data as of", "differs": "What differs"}
    headings |= {"mean_pd": "Mean pd", "predicted_rate": "Predicted", "observed_rate": "Observed"}
    rates = ["mean_pd", "predicted_rate", "observed_rate"]
    return [
        ReportTable(
            "Models",
            rows[["model_id", "name", "status", "data_as_of", "differs"]].fillna(""),
            headings=headings,
        ),
        ReportTable(
            "Models on the same loans",
            rows[["model_id", "loans", "auc", "gain", "gain_lower", "gain_upper", *rates]],
            "Mature loans that every model held out. The gain is in AUC over the model in force, "
            "with its 95% interval. Predicted is the overdue table's rate; `pd` also allows for "
            "rejects. A recalibrated model's rates are of later vintages only.",
            headings=headings,
            formats=dict.fromkeys(rates, PERCENT),
        ),
    ]


def gate_table(verdict: dict[str, Any]) -> ReportTable:
    rows = pd.DataFrame(verdict["rows"]).drop(columns="bads")
    populations = {OBSERVED: "Observed loans", WITH_INFERRED: "With inferred rejects"}
    figures = rows.columns[2:]
    return ReportTable(
        "The gate",
        rows.replace({"population": populations}).astype(dict.fromkeys(figures, float)),
        "The gate goes by observed loans, which flatter a model without reject inference.",
        headings={"loans": "Rows", "auc_in_force": "AUC then in force"},
        formats=dict.fromkeys(figures, DECIMAL),
    )


def _comparison(title: str, rows: pd.DataFrame, ours: str, theirs: str) -> Blocks:
    for row in rows[rows["sample"] != "ins"].dropna(subset="gain").itertuples():
        verdict = "can't be told apart from"
        if row.gain_lower > 0 or row.gain_upper < 0:
            verdict = f"ranks risk {'better' if row.gain > 0 else 'worse'} than"
        yield (
            f"On the same observed loans of `{row.sample}`, {ours} {verdict} {theirs}: an AUC of "
            f"{row.auc:.3f} against {row.rival_auc:.3f}."
        )
    rows = rows.drop(columns="rival").replace({"sample": SAMPLE_NAMES})
    names = {"auc": _as_name(ours), "rival_auc": _as_name(theirs)}
    series = [
        Series(names["auc"], rows["auc"], "bars"),
        Series(names["rival_auc"], rows["rival_auc"], "bars", charts.GREY),
    ]
    drawing = charts.bar_chart(rows["sample"], series, DECIMAL, origin=0.5)
    yield Charts([Chart("AUC on the same loans", drawing, "Bars start at chance.")])
    yield ReportTable(
        title,
        rows,
        "Observed loans that have both scores. The interval is DeLong's, for the difference.",
        headings={"rows": "Loans", **{column: f"{name}, AUC" for column, name in names.items()}},
    )


def _as_name(words: str) -> str:
    return words.removeprefix("the ").capitalize()
