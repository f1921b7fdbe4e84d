"""The model in force beside the old score, its predecessor and a challenger, on the same loans."""

from dataclasses import replace

import pandas as pd

from credit_assets.models.evaluation import OLD_SCORE
from credit_assets.reports import charts
from credit_assets.reports.charts import Series
from credit_assets.reports.document import Blocks, Chart, Charts, Heading, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.formats import DECIMAL
from credit_assets.reports.sections.validation import metrics_table
from credit_assets.reports.vocabulary import SAMPLE_NAMES


def rivals(facts: Facts) -> Blocks:
    rows = facts.evaluation.rivals
    old = rows[rows["rival"] == OLD_SCORE]
    if not old.empty:
        yield from _comparison("Beside the old score", old, "the new score", "the old score")
        yield (
            "The old score chose these loans, which narrows its range among them and lowers its "
            "AUC. So this comparison favours the new score."
        )
    for rival, earlier in rows[rows["rival"] != OLD_SCORE].groupby("rival"):
        yield Heading(f"Beside model {rival}, in force when this one was trained")
        yield from _comparison("Beside the earlier model", earlier, "this model", f"model {rival}")
    yield from _challenger(facts)


def _challenger(facts: Facts) -> Blocks:
    challenger = facts.registry.challenger()
    if challenger is None:
        return
    evaluation = facts.registry.evaluation(challenger.id)
    yield Heading(f"Challenger {challenger.id}")
    yield (
        f"It was trained later, and is not in force. `credit-assets promote DIR {challenger.id}` "
        "puts it in force."
    )
    rows = evaluation.rivals[evaluation.rivals["rival"] == facts.model.id]
    if rows.empty:
        yield "The model now in force was not measured on its loans. Its own figures follow."
        yield replace(metrics_table(evaluation.metrics), title="Challenger")
    else:
        yield from _comparison("Challenger", rows, "the challenger", "the model in force")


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
