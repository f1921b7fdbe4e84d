"""What a materialization shows in the UI: its schema, its row count, and a table or chart."""

import calendar
from typing import Any

import dagster as dg

from credit_assets.engine.run import Run
from credit_assets.engine.stage import Stage
from credit_assets.project.columns import VINTAGE
from credit_assets.reports.markdown import markdown_table, markdown_text
from credit_assets.reports.previews import preview
from credit_assets.warehouse.table import Table


def table_metadata(table: Table, stage: Stage, run: Run) -> dict[str, Any]:
    schema = table.footer(table.partitions()[0]).schema.to_arrow_schema()
    rows = {key: table.footer(key).num_rows for key in table.partitions()}
    metadata: dict[str, Any] = {
        "dagster/row_count": sum(rows.values()),
        "dagster/column_schema": dg.TableSchema(
            [
                dg.TableColumn(column.name, str(column.type).replace("32[day]", ""))
                for column in schema
            ]
        ),
    }
    if unit := stage.partitioned_by:
        return metadata | (_rows_by_vintage(rows) if unit == "month" else {})
    notes = table.notes()
    shown = preview(table, run.project.settings.labels.target_label.name)
    if not shown and VINTAGE in schema.names:
        counts = table.arrow([VINTAGE])[VINTAGE].value_counts().to_pylist()
        metadata |= _rows_by_vintage({str(each["values"]): each["counts"] for each in counts})
    for kind in ("warnings", "messages"):
        if notes.get(kind):
            shown[kind] = "\n".join(f"- {markdown_text(line)}" for line in notes[kind])
    return metadata | {title: dg.MetadataValue.md(text) for title, text in shown.items()}


def _rows_by_vintage(rows: dict[str, int]) -> dict[str, Any]:
    """For tables of applicants, whose own rows stay out of the run history: a year to a line."""
    filled = {vintage[:7]: f"{count:,}" for vintage, count in rows.items() if count}
    lines = [["Year", *calendar.month_abbr[1:]], ["---:"] * 13]
    for year in sorted({vintage[:4] for vintage in filled}):
        lines.append([year, *(filled.get(f"{year}-{month:02}", "") for month in range(1, 13))])
    text = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return {"Rows by vintage": dg.MetadataValue.md(text)} if filled else {}


def partition_metadata(table: Table, stage: Stage, partition: str) -> dict[str, Any]:
    metadata: dict[str, Any] = {"dagster/partition_row_count": table.footer(partition).num_rows}
    if stage.partitioned_by == "seed":
        rows = table.only(partition).frame()
        metadata["metrics"] = dg.MetadataValue.md(markdown_table(rows))
        # As numbers too, which the UI plots across the partitions.
        for row in rows.dropna(subset=["auc", "ks"]).itertuples():
            metadata |= {f"auc_{row.sample}": float(row.auc), f"ks_{row.sample}": float(row.ks)}
    return metadata
