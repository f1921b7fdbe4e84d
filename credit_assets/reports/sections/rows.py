"""Where every line of the inbox went, and which sample each application fell into."""

from typing import Any

import pandas as pd

from credit_assets.errors import counted
from credit_assets.intake.ledger import FATES
from credit_assets.intake.quarantine import RULES
from credit_assets.methods import charts
from credit_assets.methods.charts import Series
from credit_assets.methods.formats import COUNT, months
from credit_assets.reports.document import Blocks, Chart, Charts, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.vocabulary import SAMPLE_NAMES, heading_of
from credit_assets.warehouse.table import Table

_WEIGHTS = ["approved_weight", "rejected_weight"]


def where_rows_went(facts: Facts) -> Blocks:
    weighted = bool(facts.settings.columns.weight)
    yield from lines_and_files(facts)
    yield samples_table(facts.training_notes["sample_assignment"])
    approvals = facts.frame("approval_rates")
    yield ReportTable(
        "Approval rates",
        approvals.drop(columns=[] if weighted else _WEIGHTS),
        f"The rate is the approved share of the approved and rejected{', by weight' * weighted}.",
        formats=dict.fromkeys(_WEIGHTS, COUNT),
        bars=["approval_rate"],
        shown="folded" if approvals["rejected"].any() else "workbook",
    )


def lines_and_files(facts: Facts) -> Blocks:
    files, approvals = facts.frame("inbox_files"), facts.frame("approval_rates")
    lines = line_totals(files)
    yield f"All {lines_read(files)} are accounted for."
    if len(approvals) > 1:
        yield Charts(approval_charts(approvals))
    yield lines_table(lines)
    yield files_table(files)
    if len((quarantined := quarantine_table(facts.tables["quarantine"])).rows):
        yield quarantined


def lines_read(files: pd.DataFrame) -> str:
    return f"{counted(files['lines'].sum(), 'line')} in {counted(len(files), 'file')}"


def line_totals(files: pd.DataFrame) -> pd.Series:
    """How many lines met each fate."""
    totals = files[list(FATES)].sum()
    return totals[totals > 0]


def lines_table(totals: pd.Series) -> ReportTable:
    rows = totals.rename(heading_of).rename_axis("fate").reset_index(name="lines")
    rows["share"] = rows["lines"] / totals.sum()
    return ReportTable("Lines read", rows, bars=["share"], headings={"fate": "Counted as"})


def files_table(files: pd.DataFrame) -> ReportTable:
    return ReportTable("Files", files[["file", "lines", *line_totals(files).index]], shown="folded")


def quarantine_table(quarantine: Table) -> ReportTable:
    """By rule, since the reasons themselves quote applicants' values."""
    rows = quarantine.frame(["file", "column", "rule", "line"])
    rows = rows.groupby(["file", "column", "rule"], dropna=False)["line"]
    rows = rows.agg(lines="size", first_line="min").reset_index()
    rows["rule"] = rows["rule"].map(lambda rule: RULES[rule][0])
    return ReportTable(
        "Quarantine",
        rows.sort_values("lines", ascending=False, kind="stable"),
        "The table `quarantine` lists each line.",
        shown="open" if len(rows) <= 12 else "folded",
        headings={"rule": "Problem"},
    )


def samples_table(notes: dict[str, Any]) -> ReportTable:
    oot = notes["oot_vintages"]
    earlier = [month for month in notes["mature_vintages"] if month not in oot]
    spans = {"ins": _span(earlier), "oos": _span(earlier), "oot": _span(oot)}
    spans["recent"] = "not yet mature"
    rows = pd.DataFrame(
        (SAMPLE_NAMES[name], spans.get(name), count)
        for name, count in notes["applications"].items()
        if count
    ).set_axis(["sample", "vintages", "applications"], axis=1)
    return ReportTable(
        "Samples",
        rows.assign(share=rows["applications"] / rows["applications"].sum()),
        "Approved and rejected applications, when the model was trained.",
        bars=["share"],
    )


def approval_charts(approvals: pd.DataFrame) -> list[Chart]:
    vintages = months(approvals["vintage"])
    volume = [
        Series("All applications", approvals["applications"], "bars", charts.PALE),
        Series("Approved", approvals["approved"], "bars"),
    ]
    if approvals["applications"].equals(approvals["approved"]):
        volume = volume[1:]
    drawn = [Chart("Applications by vintage", charts.plot(vintages, volume, COUNT))]
    if approvals["rejected"].any():
        rate = [Series("", approvals["approval_rate"])]
        drawn.append(Chart("Approval rate", charts.plot(vintages, rate)))
    return drawn


def _span(vintages: list[str]) -> str:
    return " to ".join(dict.fromkeys([*vintages[:1], *vintages[-1:]]))
