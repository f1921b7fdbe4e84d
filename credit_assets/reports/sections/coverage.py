"""Which approved loans have a label, and why the others have none."""

import pandas as pd

from credit_assets.errors import counted
from credit_assets.methods.formats import COUNT
from credit_assets.project.label_reasons import REASONS
from credit_assets.reports.document import Blocks, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.vocabulary import at_label


def coverage(facts: Facts) -> Blocks:
    if sentences := coverage_lines(facts):
        rows = facts.frame("label_coverage")
        yield from sentences
        yield coverage_table(rows)
        yield ReportTable("Labels by vintage", rows, shown="workbook")


def coverage_lines(facts: Facts) -> list[str]:
    """The target's, over all approved loans."""
    if "label_coverage" not in facts.tables or (rows := facts.frame("label_coverage")).empty:
        return []
    target = facts.notes("label_coverage")["target"]
    loans = rows[rows["label"] == target].groupby("reason")["loans"].sum()
    others = loans.drop("labelled", errors="ignore").sort_values(ascending=False, kind="stable")
    told = f"{loans.get('labelled', 0):,} of {counted(loans.sum(), 'approved loan')} have a label"
    why = "; ".join(f"{count:,} {REASONS[str(reason)]}" for reason, count in others.items())
    return [f"{told}{at_label(target)}" + (f". Of the rest, {why}." if why else ".")]


def coverage_table(rows: pd.DataFrame) -> ReportTable:
    labels = rows["label"].unique().tolist()
    loans = rows.pivot_table("loans", "reason", "label", "sum", fill_value=0)
    loans = loans.loc[[reason for reason in REASONS if reason in loans.index], labels]
    return ReportTable(
        "Labels",
        loans.rename(REASONS).rename_axis(columns=None).reset_index(),
        "Each column adds up to the approved loans. The table `label_coverage` gives each vintage.",
        formats=dict.fromkeys(labels, COUNT),
        headings={"reason": "Loans that", **{label: label for label in labels}},
    )
