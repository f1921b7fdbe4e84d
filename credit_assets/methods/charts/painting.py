"""Paints drawings with matplotlib, laid out by counting pixels: no layout engine is as quick."""

import math
import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import FigureBase
from matplotlib.font_manager import fontManager
from matplotlib.ticker import MaxNLocator

from credit_assets.methods.charts.drawings import RED, Bars, Drawing, Plot, Series
from credit_assets.methods.formats import Format, text_width
from credit_assets.methods.inputs import Floats

INK, GRID = "#3c4654", "#e4e8ee"
_LETTER, _LINE = 7.0, 15
_STYLE: dict[Any, Any] = {
    "font.size": 12.5,
    "text.parse_math": False,
    "text.color": INK,
    "svg.fonttype": "none",
    "axes.edgecolor": GRID,
    "axes.labelcolor": INK,
    "axes.axisbelow": True,
    "grid.color": GRID,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
    "xtick.bottom": False,
    "ytick.left": False,
}
_EAST_ASIAN_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "WenQuanYi Zen Hei")


class Place(NamedTuple):
    """The plotted area within its chart, and the whole chart's height, in pixels."""

    left: float
    bottom: float
    wide: float
    tall: float
    height: float


def installed_fonts() -> tuple[str, ...]:
    installed = {font.name for font in fontManager.ttflist}
    return ("DejaVu Sans", *(name for name in _EAST_ASIAN_FONTS if name in installed))


def styled(fonts: tuple[str, ...]) -> AbstractContextManager[None]:
    style: list[Any] = ["default", _STYLE | {"font.family": list(fonts)}]
    return matplotlib.style.context(style)


def add_axes(figure: FigureBase, with_axes: bool) -> Axes:
    axes = figure.add_axes((0, 0, 1, 1), frameon=False)
    axes.grid(axis="y")
    axes.set_autoscale_on(False)
    # Placed labels need no search for a free place.
    axes.set_title("", y=1)
    axes.yaxis.set_label_coords(0, 0)
    if not with_axes:
        axes.set_axis_off()
    return axes


def paint(axes: Axes, drawing: Drawing, width: int) -> Place:
    if isinstance(drawing, Plot):
        left, right, bottom, tall = _plot(axes, drawing, width)
    else:
        left, right, bottom, tall = _bars(axes, drawing, width)
    return Place(left, bottom, right - left, tall, bottom + tall + _legend(axes, width) + 10)


def _plot(axes: Axes, plot: Plot, width: int) -> tuple[float, float, float, float]:
    """Gives the left, right and bottom of the plotted area, and its height."""
    levels = [array for one in plot.series for array in one.arrays()]
    ticks, labels = _ticks([*levels, plot.reach, plot.rule[:1] if plot.rule else []], plot.form, 5)
    axes.set_yticks(ticks, labels)
    axes.set_ylim(ticks[0], ticks[-1])
    left, right = max(map(pixels, labels)) + 12, width - 26
    if isinstance(plot.x, np.ndarray):
        places, (marks, names) = plot.x, _ticks([plot.x], plot.x_form, width // 80)
        ends = marks[0], marks[-1]
    else:
        places, ends = np.arange(len(plot.x), dtype=float), (-0.5, max(len(plot.x), 1) - 0.5)
        room = (max(map(pixels, plot.x), default=0) + 20) * max(len(places), 1)
        every = math.ceil(room / (right - left))
        marks, names = places[::-every], plot.x[::-every]
    axes.set_xticks(marks, names)
    axes.set_xlim(*ends)
    bottom = 44 if plot.x_title else 24
    tall = plot.height - bottom - 20
    axes.set_xlabel(plot.x_title)
    axes.xaxis.set_label_coords(0.5, -26 / tall)
    slot = (right - left) / max(len(places), 1)
    thickness = min(0.72, 48 / slot) * (ends[1] - ends[0]) / max(len(places), 1)
    for one in plot.series:
        _series(axes, one, places, thickness, max(ticks[0], 0), min(max(slot * 0.6, 4), 7), 1)
    if plot.rule:
        level, name = plot.rule
        _series(axes, Series(name, [level] * 2, "dashed", RED), np.array(ends), 0, 0, 0, 1)
    return left, right, bottom, tall


def _bars(axes: Axes, bars: Bars, width: int) -> tuple[float, float, float, float]:
    names = [_shortened(label, int(width * 0.4 / _LETTER)) for label in bars.labels]
    left = max(map(pixels, names), default=0) + 14
    right = width - max(map(pixels, bars.captions), default=0) - 14
    rows, count = np.arange(len(names), dtype=float), len(bars.series)
    row_height = _LINE * max([count, *(name.count("\n") + 1 for name in names)]) + 9
    low, high = _span([[bars.origin], *(array for one in bars.series for array in one.arrays())])
    axes.set_xlim(low, high)
    axes.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    axes.axvline(bars.origin, color=INK, linewidth=0.5, clip_on=False)
    step = _LINE / row_height
    for place, one in enumerate(bars.series):
        _series(axes, one, rows + step * (place - (count - 1) / 2), step * 0.9, bars.origin, 7, -1)
    beside: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "ha": "right"}
    for row, name, caption in zip(rows, names, bars.captions, strict=True):
        for edge, text in (-8, name), (width - left - 1, caption):
            # Line by line, since a browser can align only a single line in a font of its own.
            for place, line in enumerate(lines := text.split("\n")):
                level = row + step * (place - (len(lines) - 1) / 2)
                axes.text(edge / (right - left), level, line, va="center", **beside)
    return left, right, 4, row_height * max(len(rows), 1)


def _series(
    axes: Axes, one: Series, places: Floats, thickness: float, base: float, dot: float, turn: int
) -> None:
    """`turn` is 1 where values run upwards, and −1 where they run to the right."""
    values, lower, upper = one.arrays()
    known, ranged = np.isfinite(values), np.isfinite(lower + upper)
    if not known.any():
        return
    style: dict[str, Any] = {"color": one.colour, "clip_on": False}
    # The legend would leave out a name that starts with an underscore.
    named: dict[str, Any] = style | {
        "label": f"\u200b{one.name}" if one.name.startswith("_") else one.name
    }
    if one.kind == "bars":
        sides = places[known, None] + np.array([-0.5, -0.5, 0.5, 0.5]) * thickness
        heights = np.where([0, 1, 1, 0], values[known, None], base)
        corners = list(np.stack([sides, heights][::turn], axis=-1))
        axes.add_collection(PolyCollection(corners, linewidth=0, **named), autolim=False)
    elif one.kind in ("dots", "rings") or known.sum() == 1:
        ring = {"markerfacecolor": "none", "markeredgewidth": 1.5, "markersize": dot + 5}
        marker: dict[str, Any] = (
            ring if one.kind == "rings" else {"markersize": dot, "markeredgewidth": 0}
        )
        axes.plot(*[places, values][::turn], "o", **marker, **named)
    else:
        dashes = "--" if one.kind == "dashed" else "-"
        axes.plot(*[places[known], values[known]][::turn], dashes, linewidth=1.8, **named)
        if ranged.any():
            axes.fill_between(places, lower, upper, alpha=0.18, linewidth=0, **style)
        return
    if ranged.any():
        whiskers = style | {"color": INK} if one.kind == "bars" else style
        ends = np.column_stack([lower, upper, lower * np.nan])[ranged].ravel()
        axes.plot(*[places[ranged].repeat(3), ends][::turn], linewidth=1.5, **whiskers)


def _legend(axes: Axes, width: int) -> float:
    """Gives the height that it takes."""
    keys, names = axes.get_legend_handles_labels()
    if not names:
        return 0
    widths = sorted((pixels(name) + 32 for name in names), reverse=True)
    columns = max(int((np.cumsum(widths) <= width).sum()), 1)
    gaps = {"borderpad": 0, "borderaxespad": 0.2, "columnspacing": 1, "handletextpad": 0.4}
    axes.figure.legend(
        keys, names, loc="upper left", ncols=columns, frameon=False, handlelength=1.3, **gaps
    )
    return 19 * math.ceil(len(names) / columns) + 4


def _span(parts: Sequence[Any]) -> tuple[float, float]:
    numbers = np.concatenate([np.asarray(part, float) for part in parts])
    numbers = numbers[np.isfinite(numbers)]
    low, high = (numbers.min(), numbers.max()) if len(numbers) else (0.0, 0.0)
    return low, low + 1 if math.isclose(low, high, abs_tol=1e-9) else high


def _ticks(parts: Sequence[Any], form: Format, count: int) -> tuple[Floats, list[str]]:
    """Round numbers around the values, with as many decimals as their step needs."""
    ticks = np.asarray(MaxNLocator(count + 1, steps=[1, 2, 5, 10]).tick_values(*_span(parts)))
    percent = form.spec.endswith("%")
    step = (ticks[1] - ticks[0]) * (100 if percent else 1)
    decimals = max(0, -math.floor(round(math.log10(step), 6)))
    return ticks, [format(tick, f"z,.{decimals}{'%' if percent else 'f'}") for tick in ticks]


def pixels(text: str) -> float:
    """About how wide it is. A capital takes a third more than another letter."""
    lines = text.split("\n")
    return max(text_width(line) + sum(map(str.isupper, line)) / 3 for line in lines) * _LETTER


def _shortened(name: str, letters: int) -> str:
    """On two lines at most. The table beside a chart has the whole name."""
    lines = textwrap.wrap(name, max(letters * len(name) // max(text_width(name), 1), 2))
    return "\n".join(lines[:2]) + "…" * (len(lines) > 2)
