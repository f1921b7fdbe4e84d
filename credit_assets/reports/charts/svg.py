"""What every chart shares: elements, colours, scales and the legend."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from markupsafe import Markup, escape
from numpy.typing import ArrayLike

from credit_assets.methods.inputs import Floats
from credit_assets.reports.formats import Format, one_line, text_width

BLUE, ORANGE, TEAL, RED = "#1f4e8c", "#d9781c", "#1b8a84", "#b3261e"
GREY, PALE, INK, GRID = "#7b8694", "#c3d3e8", "#3c4654", "#e4e8ee"
WIDE, HALF = 920, 448
FONTS = "-apple-system,'Segoe UI',Helvetica,Arial,sans-serif"
LETTER_WIDTH = 6.6
LINE_HEIGHT = 18


@dataclass(frozen=True)
class Series:
    """One value per position, NaN where there is none. A series without a name has no legend.

    `lower` and `upper` are drawn as a band around a line, and as whiskers on dots and bars.
    """

    name: str
    values: ArrayLike
    kind: Literal["line", "dashed", "dots", "rings", "bars"] = "line"
    colour: str = BLUE
    lower: ArrayLike | None = None
    upper: ArrayLike | None = None

    def arrays(self) -> tuple[Floats, Floats, Floats]:
        values = np.asarray(self.values, float)
        lower, upper = (
            np.full(len(values), np.nan) if end is None else np.asarray(end, float)
            for end in (self.lower, self.upper)
        )
        return values, lower, upper


@dataclass(frozen=True)
class Scale:
    """Maps the span of `ticks` onto the pixels from `start` to `end`."""

    ticks: Floats
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return float(self.start + share * (self.end - self.start))


def round_ticks(values: Iterable[ArrayLike], count: int = 5) -> Floats:
    """About `count` round numbers whose span holds every value."""
    numbers = np.concatenate([np.ravel(np.asarray(part, float)) for part in values])
    numbers = numbers[np.isfinite(numbers)]
    low, high = (numbers.min(), numbers.max()) if len(numbers) else (0.0, 0.0)
    if math.isclose(low, high, abs_tol=1e-9):
        high = low + 1
    power = 10 ** math.floor(math.log10((high - low) / count))
    step = next(m * power for m in (1, 2, 5, 10) if m * power * (count + 1) >= high - low)
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    return np.arange(first, last + 1.0) * step


def tick_labels(ticks: Floats, form: Format) -> list[str]:
    """With as many decimals as the step needs, and no more."""
    percent = form.spec.endswith("%")
    step = (ticks[1] - ticks[0]) * (100 if percent else 1)
    decimals = max(0, -math.floor(round(math.log10(step), 6)))
    return [format(tick, f"z,.{decimals}{'%' if percent else 'f'}") for tick in ticks]


def shades(count: int) -> list[str]:
    """From pale to dark blue, for things in order of time."""
    steps = np.linspace([0xC9, 0xD8, 0xEC], [0x12, 0x35, 0x66], count).astype(int)
    return [f"#{bytes(rgb).hex()}" for rgb in steps.tolist()]


def element(name: str, content: str = "", /, **attributes: object) -> Markup:
    """`content` is escaped unless it is Markup already."""
    pairs = "".join(
        f' {key.replace("_", "-")}="{_attribute(value)}"' for key, value in attributes.items()
    )
    return Markup(f"<{name}{pairs}>{escape(content)}</{name}>")


def _attribute(value: object) -> str:
    return f"{value:.1f}" if isinstance(value, float) else escape(value)


def text(words: str, x: float, y: float, anchor: str = "start", room: float = math.inf) -> Markup:
    """Words too long for `room` are cut short, and show in full under the pointer."""
    shown = whole = one_line(words)
    if width_of(whole) > room:
        widths = np.cumsum([width_of(letter) for letter in whole])
        shown = whole[: np.searchsorted(widths, room - LETTER_WIDTH)] + "…"
    content = escape(shown) + (tooltip(whole) if shown != whole else "")
    return element("text", content, x=x, y=y + 4, text_anchor=anchor)


def tooltip(words: str) -> Markup:
    return element("title", one_line(words))


def width_of(words: str) -> float:
    return text_width(words) * LETTER_WIDTH


def stroke(
    points: Iterable[tuple[float, float]], colour: str, width: float = 1, dashed: bool = False
) -> Markup:
    dashes = {"stroke_dasharray": "5 4"} if dashed else {}
    shape = coordinates(points)
    return element(
        "polyline", points=shape, fill="none", stroke=colour, stroke_width=width, **dashes
    )


def dot(series: Series, x: float, y: float, radius: float = 4, tip: str = "") -> Markup:
    if series.kind == "rings":
        ring = {"r": radius + 3, "fill": "none", "stroke": series.colour, "stroke_width": 1.6}
        return element("circle", tip, cx=x, cy=y, **ring)
    return element("circle", tip, cx=x, cy=y, r=radius, fill=series.colour)


def coordinates(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def legend(series: Sequence[Series], width: int) -> tuple[list[Markup], float]:
    """The keys of the named series that have a value, and the height that they take."""
    parts, x, y = [], 0.0, 8.0
    for one in (one for one in series if one.name and np.isfinite(one.arrays()[0]).any()):
        if x and x + 22 + width_of(one.name) > width:
            x, y = 0.0, y + LINE_HEIGHT
        if one.kind == "bars":
            key = element("rect", x=x + 4, y=y - 5, width=11, height=11, fill=one.colour)
        elif one.kind in ("dots", "rings"):
            key = dot(one, x + 10, y)
        else:
            key = stroke([(x, y), (x + 16, y)], one.colour, 2, one.kind == "dashed")
        parts += [key, text(one.name, x + 22, y, room=width - 22)]
        x += 36 + width_of(one.name)
    return parts, y + LINE_HEIGHT if parts else 0.0


def picture(parts: Iterable[Markup], width: int, height: float) -> Markup:
    return element(
        "svg",
        Markup().join(parts),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height:.0f}",
        width=width,
        height=round(height),
        font_family=FONTS,
        font_size=12,
        fill=INK,
        style="background:#fff",
    )
