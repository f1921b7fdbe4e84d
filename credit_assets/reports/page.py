"""The report as one HTML page, with no script and nothing to fetch."""

import re
from collections.abc import Callable
from typing import NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup, escape

from credit_assets.errors import counted
from credit_assets.reports.document import Chart, Report, ReportTable

MOST_ROWS = 300
_MEDIUM_TEXT, _LONG_TEXT = 11, 28
_MONTH = re.compile(r"(?<!\S)\d{4}-\d\d(?![^ ,.:])")


class _Column(NamedTuple):
    header: Markup
    cells: list[Markup]


def render_page(report: Report, svg: Callable[..., str] = Chart.svg) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("credit_assets.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters |= {
        "kind": lambda block: type(block).__name__,
        "prose": _prose,
        "columns": lambda table: [_column(table, name) for name in table.columns],
    }
    page = templates.get_template("report.html.jinja")
    return page.render(report=report, svg=svg, most_rows=MOST_ROWS, zip=zip, counted=counted)


def _prose(sentence: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(_unbroken_months(sentence))))


def _unbroken_months(text: str) -> str:
    return _MONTH.sub(r"<time>\g<0></time>", str(escape(text))) if " " in text else escape(text)


def _column(table: ReportTable, name: str) -> _Column:
    texts, heading = table.texts(name, MOST_ROWS), escape(table.heading(name))
    kind, longest = "" if table.is_numeric(name) else "text", max(map(len, texts), default=0)
    if longest > _MEDIUM_TEXT:
        kind += " long" if longest > _LONG_TEXT else " medium"
    styles = [f' class="{kind}"' if kind else ""] * len(texts)
    if name in table.bars:
        sizes = np.nan_to_num(table.rows[name].to_numpy(float)[:MOST_ROWS]).clip(0)
        lengths = sizes / (sizes.max(initial=0) or 1)
        styles = [f' class="bar" style="--bar:{length:.0%}"' for length in lengths]
    elif name == table.marked:
        styles = [f' class="{kind}{" hot" if text else ""}"' for text in texts]
    cells = zip(styles, texts, strict=True)
    side = "" if table.is_numeric(name) else ' class="text"'
    return _Column(
        Markup(f"<th{side}>{heading}</th>"),
        [
            Markup(f'<td data-name="{heading}"{style}>{_unbroken_months(text)}</td>')
            for style, text in cells
        ],
    )
