"""Each asset's key table or chart for Dagster's UI, as Markdown. No applicant's row is shown."""

from collections.abc import Iterator

from credit_assets.project import columns as c
from credit_assets.reports.document import Chart, ReportTable
from credit_assets.reports.facts import leading_label, shown_rows
from credit_assets.reports.markdown import markdown_chart, markdown_table
from credit_assets.reports.sections import (
    drift,
    experiments,
    forecasts,
    inference,
    portfolio,
    rows,
    scorecard,
    validation,
)
from credit_assets.warehouse.table import Staged, Table

_SMALL = 1_000


def preview(table: Table, target: str) -> dict[str, str]:
    """Markdown by title; nothing for a table that is empty, or has no summary and is not small."""
    if not table.path().exists() or not table.footer().num_rows:
        return {}
    return {
        part.title: markdown_chart(part) if isinstance(part, Chart) else markdown_table(part)
        for part in _parts(table, target)
    }


def _parts(table: Table, target: str) -> Iterator[ReportTable | Chart]:
    notes = table.notes()
    match table.name:
        case "inbox_files":
            files = shown_rows(table)
            yield from (rows.lines_table(rows.line_totals(files)), rows.files_table(files))
        case "quarantine":
            yield rows.quarantine_table(table)
        case "sample_assignment":
            yield rows.samples_table(notes)
        case "training_set":
            yield from (inference.rates_chart(notes), inference.rates_table(notes))
        case "adaptation_weights":
            yield from [drift.shift_chart(notes)] if notes["shift"] else []
        case "scorecard":
            yield scorecard.points_table(table.frame())
        case "overdue_table":
            yield scorecard.rates_by_label(table.frame())
        case "model_metrics":
            metrics = table.frame()
            yield from (validation.auc_chart(metrics), validation.metrics_table(metrics))
        case "vintage_forecast":
            forecast = shown_rows(table)
            chosen = forecasts.forecasts_of(forecast, label := leading_label(forecast, target))
            yield forecasts.forecast_chart(chosen, f"Bad rate by vintage, at {label}", wide=True)
            yield forecasts.latest_table(chosen)
        case "approval_rates":
            yield from rows.approval_charts(shown_rows(table))
            yield from _first_rows(table)
        case "vintage_curves":
            yield from portfolio.curve_charts(shown_rows(table))
        case "roll_rates":
            yield portfolio.roll_table(shown_rows(table))
        case "score_stability":
            yield from drift.stability_charts(shown_rows(table))
        case "seed_summary":
            scan = Staged(shown_rows(table), notes)
            yield from (experiments.seed_chart(scan), experiments.spread_table(scan))
        case "inference_comparison":
            comparison = Staged(table.frame(), notes)
            yield from experiments.comparison_charts(comparison)
            yield experiments.comparison_table(comparison)
        case _:
            yield from _first_rows(table)


def _first_rows(table: Table) -> Iterator[ReportTable]:
    footer = table.footer()
    personal = {c.ID, c.CUSTOMER, c.SPLIT_KEY} & set(footer.schema.names)
    if footer.num_rows <= _SMALL and not personal:
        frame = table.frame()
        yield ReportTable("Rows", frame, headings={column: column for column in frame})
