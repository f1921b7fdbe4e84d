"""What a materialization shows in the UI: its schema, its row count, and a table or chart."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from credit_assets.pipeline.run import ProjectRun
from credit_assets.reports.previews import markdown_table, markdown_text, preview


def table_metadata(run: ProjectRun, name: str, partitions: Sequence[str | None]) -> dict[str, Any]:
    table = run.warehouse[name]
    schema = table.footer(partitions[0]).schema.to_arrow_schema()
    metadata: dict[str, Any] = {
        "dagster/row_count": sum(table.footer(key).num_rows for key in table.partitions()),
        "dagster/column_schema": dg.TableSchema(
            [dg.TableColumn(column.name, str(column.type)) for column in schema]
        ),
    }
    if run.stages[name].partitioned_by:
        return metadata
    notes = table.notes()
    shown = dict(preview(name, run.warehouse))
    for kind in ("warnings", "messages"):
        if notes.get(kind):
            shown[kind] = "\n".join(f"- {markdown_text(line)}" for line in notes[kind])
    return metadata | {title: dg.MetadataValue.md(text) for title, text in shown.items()}


def partition_metadata(run: ProjectRun, name: str, partition: str) -> dict[str, Any]:
    table = run.warehouse[name]
    metadata: dict[str, Any] = {"dagster/partition_row_count": table.footer(partition).num_rows}
    if run.stages[name].partitioned_by == "seed":
        rows = table.frame(partition=partition)
        metadata["metrics"] = dg.MetadataValue.md(markdown_table(rows))
        # As numbers too, which the UI plots across the partitions.
        for row in rows.dropna(subset=["auc", "ks"]).itertuples():
            metadata |= {f"auc_{row.sample}": float(row.auc), f"ks_{row.sample}": float(row.ks)}
    return metadata
