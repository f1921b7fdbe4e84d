"""Charts as self-contained SVG, whose text is set in the reader's own fonts."""

from credit_assets.reports.charts.bars import bar_chart
from credit_assets.reports.charts.plot import plot
from credit_assets.reports.charts.svg import (
    BLUE,
    GREY,
    HALF,
    ORANGE,
    PALE,
    RED,
    TEAL,
    WIDE,
    Series,
    shades,
)

__all__ = [
    "BLUE",
    "GREY",
    "HALF",
    "ORANGE",
    "PALE",
    "RED",
    "TEAL",
    "WIDE",
    "Series",
    "bar_chart",
    "plot",
    "shades",
]
