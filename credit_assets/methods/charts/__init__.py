"""A caller says what a chart shows; matplotlib, loaded only then, draws it."""

from credit_assets.methods.charts.drawings import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    RED,
    TEAL,
    Drawing,
    Series,
    bar_chart,
    plot,
    shades,
)

__all__ = [
    "BLUE",
    "GREY",
    "ORANGE",
    "PALE",
    "RED",
    "TEAL",
    "Drawing",
    "Series",
    "bar_chart",
    "plot",
    "shades",
]
