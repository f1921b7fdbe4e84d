"""The report as one HTML page, with no script and nothing to fetch."""

import re
from typing import NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup, escape

from credit_assets.reports.document import Report, ReportTable
from credit_assets.reports.formats import counted

MOST_ROWS = 300
_LONG_TEXT = 28


class _Column(NamedTuple):
    header: Markup
    cells: list[Markup]


def render_page(report: Report) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("credit_assets.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters |= {
        "kind": lambda block: type(block).__name__,
        "prose": _prose,
        "columns": lambda table: [_column(table, name) for name in table.rows],
    }
    page = templates.get_template("report.html.jinja")
    return page.render(report=report, most_rows=MOST_ROWS, zip=zip, counted=counted)


def _prose(sentence: str) -> Markup:
    html = re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence)))
    return Markup(re.sub(r"(?<= )\d{4}-\d\d(?=[ ,.])", r"<time>\g<0></time>", html))


def _column(table: ReportTable, name: str) -> _Column:
    texts = table.texts(name, MOST_ROWS)
    side = "" if table.is_numeric(name) else ' class="text"'
    styles = [side] * len(texts)
    if name in table.bars:
        sizes = np.nan_to_num(table.rows[name].to_numpy(float)[:MOST_ROWS]).clip(0)
        lengths = sizes / (sizes.max(initial=0) or 1)
        styles = [f' class="bar" style="--bar:{length:.0%}"' for length in lengths]
    elif side and max(map(len, texts), default=0) > _LONG_TEXT:
        styles = [' class="text long"'] * len(texts)
    cells = zip(styles, texts, strict=True)
    return _Column(
        Markup(f"<th{side}>{escape(table.heading(name))}</th>"),
        [Markup(f"<td{style}>{escape(text)}</td>") for style, text in cells],
    )
