"""Horizontal bars or dots, a row for each label, which suits long names in any script."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup

from credit_assets.reports.charts import svg
from credit_assets.reports.charts.svg import Scale, Series
from credit_assets.reports.formats import PERCENT, Format, one_line

_BAR_HEIGHT = 13


def bar_chart(
    labels: Sequence[object],
    series: Sequence[Series],
    form: Format = PERCENT,
    *,
    captions: Sequence[str] | None = None,
    origin: float = 0,
    width: int = svg.HALF,
) -> Markup:
    """Bars grow from `origin`. The values stand at the right, unless `captions` replace them."""
    names = [one_line(label) for label in labels]
    parts, top = svg.legend(series, width)
    arrays = [one.arrays() for one in series]
    values = [[form.text(value) for value in levels] for levels, _, _ in arrays]
    beside = [*captions] if captions else [text for texts in values for text in texts]
    left = min(max(map(svg.width_of, names), default=0), width * 0.36) + 12
    right = width - max(map(svg.width_of, beside), default=0) - 14
    levels = [np.array([origin]), *(array for triple in arrays for array in triple)]
    across = Scale(svg.round_ticks(levels, max(int(right - left) // 70, 2)), left, right)
    row_height = _BAR_HEIGHT * len(series) + 11
    bottom = top + row_height * len(names)

    for tick, label in zip(across.ticks, svg.tick_labels(across.ticks, form), strict=True):
        parts.append(svg.stroke([(across(tick), top), (across(tick), bottom)], svg.GRID))
        parts.append(svg.text(label, across(tick), bottom + 11, "middle"))
    parts.append(svg.stroke([(across(origin), top), (across(origin), bottom)], svg.GREY))
    for row, name in enumerate(names):
        middle = top + row_height * (row + 0.5)
        parts.append(svg.text(name, left - 8, middle, "end", room=left - 11))
        if captions:
            parts.append(svg.text(captions[row], width, middle, "end"))
        for place, one in enumerate(series):
            y = middle + _BAR_HEIGHT * (place - (len(series) - 1) / 2)
            value, lower, upper = (across(array[row]) for array in arrays[place])
            parts += _mark(one, across(origin), value, lower, upper, y)
            if not captions:
                parts.append(svg.text(values[place][row], width, y, "end"))
    return svg.picture(parts, width, bottom + 22)


def _mark(
    series: Series, origin: float, x: float, lower: float, upper: float, y: float
) -> Iterator[Markup]:
    if not math.isfinite(x):
        return
    if series.kind == "dots":
        yield svg.dot(series, x, y)
    else:
        box = {"x": min(x, origin), "y": y - 6, "width": abs(x - origin), "height": 12}
        yield svg.element("rect", fill=series.colour, **box)
    if math.isfinite(lower + upper):
        colour = series.colour if series.kind == "dots" else svg.INK
        yield svg.stroke([(lower, y), (upper, y)], colour, 1.6)
