"""report.html and report.xlsx, from one set of sections."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from credit_assets.methods.workbook import write_workbook
from credit_assets.project.folder import temporary_path, write_text
from credit_assets.reports.document import Blocks, Figures, Notice, Report, ReportTable, Section
from credit_assets.reports.facts import Facts
from credit_assets.reports.gallery import Gallery
from credit_assets.reports.page import render_page
from credit_assets.reports.sections import (
    coverage,
    cutoffs,
    drift,
    experiments,
    fairness,
    forecasts,
    inference,
    losses,
    monitoring,
    portfolio,
    provenance,
    rivals,
    rows,
    scorecard,
    validation,
)

SPARE_WORKBOOK = "report-new.xlsx"
SECTIONS: dict[str, Callable[[Facts], Blocks]] = {
    # What is needed each month.
    "Outlook": forecasts.outlook,
    "The live model": monitoring.live_model,
    "Segments": monitoring.segments,
    "Drift": drift.drift,
    "Losses": losses.losses,
    "Forecasts in detail": forecasts.all_forecasts,
    "Vintage curves and roll rates": portfolio.arrears,
    "Cut-offs": cutoffs.cutoffs,
    "Grades": cutoffs.grades,
    "Fairness": fairness.fairness,
    "Where the rows went": rows.where_rows_went,
    "Loans with a label": coverage.coverage,
    # The evidence from training.
    "Scorecard": scorecard.scorecard,
    "How well it works": validation.validation,
    "Reject inference": inference.reject_inference,
    "Adaptation": drift.adaptation,
    "Against other scores": rivals.rivals,
    "Seed scan": experiments.seed_scan,
    "Method comparison": experiments.method_comparison,
    "Model and settings": provenance.provenance,
}
_FORECASTS = ("Segments", "Losses", "Forecasts in detail", "Cut-offs", "Grades")
_BROKEN = Notice(
    "These figures rest on broken data", ["The alerts at the top say what to mend."], "warning"
)


def write_reports(facts: Facts, page: Path, workbook: Path) -> None:
    report, gallery = compose(facts), Gallery(facts.project.state / "charts.json")
    temporary = temporary_path(workbook)
    try:
        write_workbook(temporary, [table.sheet() for table in _tables(report)])
        write_text(page, render_page(report, gallery.svg))
        gallery.save()
        spare = workbook.with_name(SPARE_WORKBOOK)
        try:
            temporary.replace(workbook)
        except PermissionError:  # on Windows, while it is open in Excel
            temporary.replace(spare)
        else:
            with suppress(PermissionError):
                spare.unlink(missing_ok=True)
    finally:
        temporary.unlink(missing_ok=True)


def compose(facts: Facts) -> Report:
    sections = [Section(title, list(blocks(facts))) for title, blocks in SECTIONS.items()]
    if facts.raised("arrears_broken", "feature_broken"):
        for section in sections:
            if section.title in _FORECASTS and any(
                isinstance(b, ReportTable) for b in section.blocks
            ):
                section.blocks.insert(0, _BROKEN)
    weighted = " · all rates use sampling weights" if facts.settings.columns.weight else ""
    return Report(
        f"Credit risk report: {facts.project.name}",
        f"Data as of {facts.as_of} · model {facts.model.id}{weighted}",
        sections,
    )


def _tables(report: Report) -> list[ReportTable]:
    """The page's tables, after a list of them, and its notices as one more."""
    placed = [(section.title, block) for section in report.sections for block in section.blocks]
    tables = [(section, block) for section, block in placed if isinstance(block, ReportTable)]
    contents = [(section, table.title) for section, table in tables]
    notices = [
        (block.title, sentence.replace("`", ""))
        for _, block in placed
        if isinstance(block, Notice) and block is not _BROKEN
        for sentence in block.sentences
    ]
    # The sentences hold results too, such as the swap, the scale and what was assumed.
    text = [
        (section, line.replace("`", "")) for section, block in placed for line in _sentences(block)
    ]
    about = f"{report.title} · {report.subtitle}"
    return [
        ReportTable("Contents", pd.DataFrame(contents, columns=["section", "sheet"]), about),
        ReportTable("Notices", pd.DataFrame(notices, columns=["kind", "notice"])),
        ReportTable("In words", pd.DataFrame(text, columns=["section", "sentence"])),
        *(table for _, table in tables),
    ]


def _sentences(block: object) -> list[str]:
    if isinstance(block, Figures):
        return [f"{name}: {value} ({detail})" for name, value, detail in block.figures]
    return re.split(r"(?<=\.) (?=[A-Z`])", block) if isinstance(block, str) else []
