"""Markdown for Dagster's UI, in which users' text stays text."""

import re
from base64 import b64encode

import pandas as pd

from credit_assets.methods.formats import one_line
from credit_assets.reports.document import Chart, ReportTable

MOST_ROWS = 60


def markdown_text(text: object) -> str:
    r"""One line in which nothing is markup.

    >>> print(markdown_text("<b>x</b> | *y*"))
    \<b\>x\</b\> \| \*y\*
    """
    escaped = re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", one_line(text).strip())
    escaped = re.sub(r"^(\d*)([-+.)])(?=[\s-]|$)", r"\1\\\2", escaped)  # a list, or a rule
    # Addresses become links even when escaped; an invisible joiner keeps them as text.
    return re.sub(r"(?i):(?=//)|(?<=www)(?=\.)|@", "\\g<0>\u2060", escaped)


def markdown_table(table: pd.DataFrame | ReportTable) -> str:
    """The first rows. A plain frame keeps its column names."""
    if isinstance(table, pd.DataFrame):
        table = ReportTable("", table, headings={name: str(name) for name in table})
    if table.rows.empty:
        return "No rows."
    columns = [
        [
            markdown_text(table.heading(name)),
            "---:" if table.is_numeric(name) else ":---",
            *map(markdown_text, table.texts(name, MOST_ROWS)),
        ]
        for name in table.rows
    ]
    lines = [f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True)]
    if len(table.rows) > MOST_ROWS:
        lines.append(f"\nThe first {MOST_ROWS} of {len(table.rows):,} rows.")
    return "\n".join(lines)


def markdown_chart(chart: Chart) -> str:
    content = b64encode(chart.svg().encode()).decode()
    return f"![{markdown_text(chart.title)}](data:image/svg+xml;base64,{content})"
