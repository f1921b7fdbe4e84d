"""A section says what a chart shows; matplotlib draws it for the page, the UI or a document."""

from credit_assets.reports.charts.drawings import (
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
