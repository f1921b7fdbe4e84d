"""Lines, dots and columns over a horizontal axis of numbers or of labels."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup

from credit_assets.methods.inputs import Floats
from credit_assets.reports.charts import svg
from credit_assets.reports.charts.svg import Scale, Series
from credit_assets.reports.formats import NUMBER, PERCENT, Format


def plot(
    x: Sequence[str] | Floats,
    series: Sequence[Series],
    form: Format = PERCENT,
    *,
    x_form: Format = NUMBER,
    x_title: str = "",
    rule: tuple[float, str] | None = None,
    reach: Sequence[float] = (0,),
    width: int = svg.HALF,
    height: int = 250,
) -> Markup:
    """An array of numbers `x` is drawn to scale, and a list of labels evenly.

    `rule` marks a level, and the vertical axis holds the levels in `reach` whatever the values.
    """
    keyed = [Series(rule[1], rule[:1], "dashed", svg.RED)] if rule else []
    parts, top = svg.legend([*series, *keyed], width)
    levels = [array for one in series for array in one.arrays()]
    ticks = svg.round_ticks([*levels, reach, rule[:1] if rule else []])
    bottom = height - (42.0 if x_title else 24.0)
    up = Scale(ticks, bottom, top + 8)
    labels = svg.tick_labels(ticks, form)
    left, right = max(map(svg.width_of, labels)) + 14, width - 22.0
    for tick, label in zip(ticks, labels, strict=True):
        colour = svg.GREY if tick == ticks[0] else svg.GRID
        parts.append(svg.stroke([(left, up(tick)), (right, up(tick))], colour))
        parts.append(svg.text(label, left - 6, up(tick), "end"))

    slot = (right - left) / max(len(x), 1)
    if isinstance(x, np.ndarray):
        across = Scale(svg.round_ticks([x], width // 70), left, right)
        places, names = np.array([across(value) for value in x]), [x_form.text(v) for v in x]
        labels = svg.tick_labels(across.ticks, x_form)
        marks = list(zip(map(across, across.ticks), labels, strict=True))
    else:
        places, names = left + slot * (np.arange(len(x)) + 0.5), list(x)
        every = math.ceil((max(map(svg.width_of, names), default=0) + 14) / slot)
        marks = list(zip(places, names, strict=True))[::-every]
    parts += [svg.text(label, place, bottom + 13, "middle") for place, label in marks]
    if x_title:
        parts.append(svg.text(x_title, (left + right) / 2, bottom + 32, "middle"))

    for one in series:
        if one.kind in ("line", "dashed"):
            parts += _line(one, places, up)
        else:
            parts += _marks(one, places, names, up, slot, form)
    if rule:
        level = up(rule[0])
        parts.append(svg.stroke([(left, level), (right, level)], svg.RED, dashed=True))
    return svg.picture(parts, width, height)


def _line(series: Series, places: Floats, up: Scale) -> Iterator[Markup]:
    def trace(levels: Floats) -> list[tuple[float, float]]:
        return [(x, up(y)) for x, y in zip(places, levels, strict=True) if math.isfinite(y)]

    line, lower, upper = map(trace, series.arrays())
    if lower:
        outline = svg.coordinates(lower + upper[::-1])
        yield svg.element("polygon", points=outline, fill=series.colour, opacity="0.15")
    if len(line) == 1:
        yield svg.dot(series, *line[0], radius=3)
    yield svg.stroke(line, series.colour, 1.8, series.kind == "dashed")


def _marks(
    series: Series, places: Floats, names: list[str], up: Scale, slot: float, form: Format
) -> Iterator[Markup]:
    for x, name, value, lower, upper in zip(places, names, *series.arrays(), strict=True):
        if not math.isfinite(value):
            continue
        tip, y = svg.tooltip(f"{name}: {form.text(value)}"), up(value)
        if series.kind == "bars":
            side = min(slot * 0.36, 24.0)
            box = {"x": x - side, "y": y, "width": 2 * side, "height": up.start - y}
            yield svg.element("rect", tip, fill=series.colour, **box)
        else:
            yield svg.dot(series, x, y, min(max(slot / 3, 2.0), 4.0), tip)
        if math.isfinite(lower + upper):
            yield svg.stroke([(x, up(lower)), (x, up(upper))], series.colour, 1.6)
