"""Each asset's key table or chart for Dagster's UI, as Markdown. No applicant's row is shown."""

from collections.abc import Callable, Iterator

from credit_assets.project import columns as c
from credit_assets.reports.document import Chart, Table
from credit_assets.reports.facts import leading_label
from credit_assets.reports.markdown import markdown_chart, markdown_table, markdown_text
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
from credit_assets.warehouse.store import Warehouse

__all__ = ["markdown_table", "markdown_text", "preview"]

Parts = Iterator[Table | Chart]
_SMALL = 1_000


def preview(name: str, warehouse: Warehouse) -> dict[str, str]:
    """Markdown by title; nothing for a table that is empty, or has no summary and is not small."""
    table = warehouse[name]
    if not table.path().exists() or not table.footer().num_rows:
        return {}
    parts = _PREVIEWS[name](warehouse) if name in _PREVIEWS else _first_rows(name, warehouse)
    return {
        part.title: markdown_chart(part) if isinstance(part, Chart) else markdown_table(part)
        for part in parts
    }


def _first_rows(name: str, warehouse: Warehouse) -> Parts:
    footer = warehouse[name].footer()
    personal = {c.ID, c.CUSTOMER, c.SPLIT_KEY} & set(footer.schema.names)
    if footer.num_rows <= _SMALL and not personal:
        frame = warehouse[name].frame()
        yield Table("Rows", frame, headings={column: column for column in frame})


def _inbox_files(warehouse: Warehouse) -> Parts:
    files = warehouse["inbox_files"].frame()
    yield rows.lines_table(rows.line_totals(files))
    yield rows.files_table(files)


def _quarantine(warehouse: Warehouse) -> Parts:
    yield rows.quarantine_table(warehouse)


def _sample_assignment(warehouse: Warehouse) -> Parts:
    yield rows.samples_table(warehouse["sample_assignment"].notes())


def _training_set(warehouse: Warehouse) -> Parts:
    notes = warehouse["training_set"].notes()
    yield from (inference.rates_chart(notes), inference.rates_table(notes))


def _adaptation_weights(warehouse: Warehouse) -> Parts:
    notes = warehouse["adaptation_weights"].notes()
    if notes["shift"]:
        yield drift.shift_chart(notes)


def _scorecard(warehouse: Warehouse) -> Parts:
    yield scorecard.points_table(warehouse["scorecard"].frame())


def _overdue_table(warehouse: Warehouse) -> Parts:
    yield scorecard.rates_by_label(warehouse["overdue_table"].frame())


def _model_metrics(warehouse: Warehouse) -> Parts:
    metrics = warehouse["model_metrics"].frame()
    yield from (validation.auc_chart(metrics), validation.metrics_table(metrics))


def _vintage_forecast(warehouse: Warehouse) -> Parts:
    forecast = warehouse["vintage_forecast"].frame()
    label = leading_label(forecast, warehouse.project.settings.labels.target_label.name)
    chosen = forecasts.forecasts_of(forecast, label)
    yield forecasts.forecast_chart(chosen, f"Bad rate by vintage, at {label}", wide=True)
    yield forecasts.latest_table(chosen)


def _approval_rates(warehouse: Warehouse) -> Parts:
    yield from rows.approval_charts(warehouse["approval_rates"].frame())
    yield from _first_rows("approval_rates", warehouse)


def _vintage_curves(warehouse: Warehouse) -> Parts:
    yield from portfolio.curve_charts(warehouse["vintage_curves"].frame())


def _roll_rates(warehouse: Warehouse) -> Parts:
    yield portfolio.roll_table(warehouse["roll_rates"].frame())


def _score_stability(warehouse: Warehouse) -> Parts:
    yield from drift.stability_charts(warehouse["score_stability"].frame())


def _seed_summary(warehouse: Warehouse) -> Parts:
    scan = warehouse["seed_summary"].staged()
    yield from (experiments.seed_chart(scan), experiments.spread_table(scan))


def _inference_comparison(warehouse: Warehouse) -> Parts:
    comparison = warehouse["inference_comparison"].staged()
    yield from experiments.comparison_charts(comparison)
    yield experiments.comparison_table(comparison)


_PREVIEWS: dict[str, Callable[[Warehouse], Parts]] = {
    "inbox_files": _inbox_files,
    "quarantine": _quarantine,
    "sample_assignment": _sample_assignment,
    "training_set": _training_set,
    "adaptation_weights": _adaptation_weights,
    "scorecard": _scorecard,
    "overdue_table": _overdue_table,
    "model_metrics": _model_metrics,
    "vintage_forecast": _vintage_forecast,
    "approval_rates": _approval_rates,
    "vintage_curves": _vintage_curves,
    "roll_rates": _roll_rates,
    "score_stability": _score_stability,
    "seed_summary": _seed_summary,
    "inference_comparison": _inference_comparison,
}
