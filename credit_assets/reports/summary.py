"""What the commands print: one screen of plain text."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from credit_assets.methods.formats import PERCENT, one_line, text_width
from credit_assets.models.alerts import observed_metrics
from credit_assets.reports.document import ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.sections import coverage, experiments, forecasts, losses, rows
from credit_assets.reports.vocabulary import SAMPLE_NAMES, at_label, heading_of
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Staged

WIDTH, HEIGHT = 100, 40
_MARGIN = 11
_LATEST = 4
_LEAST_ROOM = 6


def summary_text(warehouse: Warehouse) -> str:
    """Where the rows went, how good the model in force is, and where the vintages are heading."""
    facts, project = Facts.of(warehouse), warehouse.project
    trained = facts.model_id is not None
    model = f"model {facts.model.id} in force" if trained else "no model yet"
    lines = [f"{one_line(project.name)}: data as of {facts.as_of}, {model}", "", *_rows(facts)]
    lines += (line for text in coverage.coverage_lines(facts) for line in _headed("Labels", text))
    outputs = ["warehouse.duckdb"]
    if trained:
        lines += [*_bad_rates(facts), "", *_ranking(facts), "", *_forecasts(facts), *_losses(facts)]
        outputs = [
            "reports/report.html",
            "reports/report.xlsx",
            *outputs,
            f"models/{facts.model.id}",
        ]
    else:
        lines += _headed("Skipped", _why_untrained(facts))
    ending = ["", *_headed("Outputs", f"in {project.root}"), *_headed("", ", ".join(outputs))]
    told = _about_files(facts)
    notices = [
        *(_headed("Attention", sentence) for sentence in facts.attention()),
        *(_headed("Note", sentence) for sentence in facts.remarks() if sentence not in told),
    ]
    if trained and not facts.attention() and (checked := facts.notes("alerts").get("checked")):
        notices.insert(0, _headed("No alerts", f"Checked: {' '.join(checked)}"))
    # Without a report to hold the rest, everything is said here.
    room = max(HEIGHT - len(lines) - len(ending) - 1, _LEAST_ROOM) if trained else None
    return "\n".join([*lines, *_fitted(notices, room), *ending])


def seed_text(scan: Staged) -> str:
    return _experiment(experiments.seeds_sentence(scan), experiments.spread_table(scan), scan)


def comparison_text(comparison: Staged) -> str:
    sentence = experiments.comparison_sentence(comparison)
    return _experiment(sentence, experiments.comparison_table(comparison), comparison)


def _experiment(sentence: str, table: ReportTable, staged: Staged) -> str:
    said = [table.note, *staged.notes.get("warnings", []), *staged.notes.get("messages", [])]
    lines = [*textwrap.wrap(sentence, WIDTH), "", *aligned(table), ""]
    return "\n".join([*lines, *(line for text in said for line in textwrap.wrap(text, WIDTH))])


def _rows(facts: Facts) -> list[str]:
    files = facts.frame("inbox_files")
    fates = (f"{n:,} {heading_of(fate).lower()}" for fate, n in rows.line_totals(files).items())
    told = [", ".join(fates), *_about_files(facts)]
    return _headed("Rows read", rows.lines_read(files)) + [
        line for text in told for line in _headed("", text)
    ]


def _about_files(facts: Facts) -> list[str]:
    """Such as which file superseded which. It is told however full the screen is."""
    return facts.notes("inbox_files").get("messages", [])


def _why_untrained(facts: Facts) -> str:
    skipped = "Training, predictions and reports"
    labels = facts.settings.labels
    if labels.from_outcome or labels.dpd_columns or facts.has_performance_files:
        return (
            f"{skipped}, since a refresh never trains. `credit-assets run` makes the first model."
        )
    return f"{skipped}, since there are no performance files to take outcomes from."


def _bad_rates(facts: Facts) -> list[str]:
    notes, rate = facts.training_notes["training_set"], PERCENT.text
    text = f"{rate(notes['observed_bad_rate'])} observed{at_label(facts.model.target)}"
    if notes["through_the_door_bad_rate"] is not None:
        how = "inferred" if notes["reject_bad_rate"] is not None else "allowed for"
        text += f", {rate(notes['through_the_door_bad_rate'])} with rejects {how}"
    if facts.trained_as_of != facts.as_of:
        text += f", at training in {facts.trained_as_of}"
    lines = _headed("Bad rate", text)
    if interval := notes["reject_bad_rate_interval"]:
        span = f"{rate(interval['lower'])} to {rate(interval['upper'])} by {interval['basis']}"
        lines += _headed("", f"rejects alone: {rate(notes['reject_bad_rate'])} ({span})")
    return lines


def _ranking(facts: Facts) -> list[str]:
    measured = observed_metrics(facts.evaluation.metrics).rename(SAMPLE_NAMES).reset_index()
    columns = ["sample", "rows", "bad_rate", "auc", "auc_lower", "auc_upper", "ks"]
    table = ReportTable("", measured[columns], headings={"sample": "At training", "rows": "Loans"})
    return _beside("Ranking", aligned(table))


def _forecasts(facts: Facts) -> list[str]:
    if "vintage_forecast" not in facts.tables or facts.forecast.empty:
        return _headed("Forecast", "None: there is no booked loan to forecast.")
    latest = forecasts.marked_latest(facts)
    table = replace(
        latest, rows=latest.rows.head(_LATEST).drop(columns=["age", "mature"], errors="ignore")
    )
    title = f"Predicted rates of the latest vintages' booked loans{at_label(facts.label)}"
    return _beside("Forecast", [title, *aligned(table)])


def _losses(facts: Facts) -> list[str]:
    if "book_loss" not in facts.tables or (book := facts.frame("book_loss")).empty:
        return []
    _, loss, interval = losses.still_to_come(book)
    return _headed("Losses", f"{loss} still to come on the open loans ({interval})")


def _fitted(notices: list[list[str]], room: int | None) -> Iterator[str]:
    """The notices that fit, whole and in order, and a count of the others."""
    if notices:
        yield ""
    if room is None or sum(map(len, notices)) <= room:
        yield from (line for lines in notices for line in lines)
        return
    for place, lines in enumerate(notices):
        room -= len(lines)
        if room < 1:
            yield from _headed("", f"… and {len(notices) - place} more, at the top of the report.")
            return
        yield from lines


def _headed(heading: str, text: str) -> list[str]:
    wrapper = textwrap.TextWrapper(WIDTH - _MARGIN, break_long_words=False, break_on_hyphens=False)
    return _beside(heading, wrapper.wrap(one_line(text)))


def _beside(heading: str, lines: Sequence[str]) -> list[str]:
    return [f"{'' if place else heading:<{_MARGIN}}{line}" for place, line in enumerate(lines)]


def aligned(table: ReportTable) -> list[str]:
    columns = []
    for name in table.columns:
        cells = [table.heading(name), *table.texts(name, len(table.rows))]
        width = max(map(text_width, cells))
        pad = str.rjust if table.is_numeric(name) else str.ljust
        columns.append([pad(cell, width) for cell in cells])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
