"""What a chart shows, as plain data. Nothing is drawn until a picture is asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from credit_assets.methods.formats import NUMBER, PERCENT, Format, one_line
from credit_assets.methods.inputs import Floats

BLUE, ORANGE, TEAL, RED = "#1f4e8c", "#d9781c", "#1b8a84", "#b3261e"
GREY, PALE = "#7b8694", "#c3d3e8"


@dataclass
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

    def __post_init__(self) -> None:
        self.name = one_line(self.name)
        self.values, self.lower, self.upper = self.arrays()

    def arrays(self) -> tuple[Floats, Floats, Floats]:
        values, lower, upper = (
            np.full(np.shape(self.values), np.nan) if part is None else np.array(part, float)
            for part in (self.values, self.lower, self.upper)
        )
        return values, lower, upper


class Plot(NamedTuple):
    x: list[str] | Floats
    series: list[Series]
    form: Format
    x_form: Format
    x_title: str
    reach: Sequence[float]
    rule: tuple[float, str] | None
    height: int


class Bars(NamedTuple):
    labels: list[str]
    series: list[Series]
    captions: list[str]
    origin: float


Drawing: TypeAlias = Plot | Bars


def plot(
    x: Sequence[str] | Floats,
    series: Sequence[Series],
    form: Format = PERCENT,
    *,
    x_form: Format = NUMBER,
    x_title: str = "",
    rule: tuple[float, str] | None = None,
    reach: Sequence[float] = (0,),
    height: int = 240,
) -> Plot:
    """Lines, dots and columns. An array of numbers `x` is drawn to scale, and labels evenly.

    `rule` marks a level, and the vertical axis holds the levels in `reach` whatever the values.
    """
    places = x if isinstance(x, np.ndarray) else [one_line(label) for label in x]
    return Plot(places, list(series), form, x_form, x_title, reach, rule, height)


def bar_chart(
    labels: Iterable[object],
    series: Sequence[Series],
    form: Format = PERCENT,
    *,
    captions: Sequence[str] | None = None,
    origin: float = 0,
) -> Bars:
    """Horizontal bars or dots from `origin`, a row for each label, which suits long names.

    The values stand at the right, unless `captions` replace them.
    """
    values = zip(*(one.arrays()[0] for one in series), strict=True)
    beside = list(captions or ("\n".join(map(form.text, row)) for row in values))
    return Bars([one_line(label) for label in labels], list(series), beside, origin)


def shades(count: int) -> list[str]:
    """From pale to deep blue, for things in order of time. All show on white and on black."""
    steps = np.linspace([0xC9, 0xD8, 0xEC], [0x1A, 0x5C, 0xC8], count).astype(int)
    return [f"#{bytes(rgb).hex()}" for rgb in steps.tolist()]
