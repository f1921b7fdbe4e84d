"""Charts as files: SVG whose text is set in the reader's own fonts, or PNG."""

import io
import pickle
import re
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from credit_assets.methods.charts.drawings import BLUE, PALE, RED, Drawing, Plot
from credit_assets.methods.charts.painting import (
    GRID,
    INK,
    add_axes,
    installed_fonts,
    paint,
    styled,
)

# The page's own colours take these ones' place, so that a dark page can lighten them.
_ON_PAGE = {INK: "currentColor"} | {
    colour: f"var(--{name},{colour})"
    for name, colour in {"line": GRID, "blue": BLUE, "pale": PALE, "red": RED}.items()
}
_NEEDLESS = re.compile(
    r"""(?<=<g) id="[^"]*"| clip-path="[^"]*"|font-family: 'DejaVu Sans';?|(?<=\.\d\d)\d+"""
)
_drawing = threading.Lock()


def svg(drawing: Drawing, width: int) -> str:
    """A run draws a chart once, though both an asset's preview and the page show it."""
    return _svg(pickle.dumps(drawing), width)


def png(drawing: Drawing, width: int) -> bytes:
    picture = io.BytesIO()
    with _drawn(drawing, width, installed_fonts()) as figure:
        figure.savefig(picture, format="png", dpi=180, facecolor="white", bbox_inches="tight")
    return picture.getvalue()


@lru_cache(128)
def _svg(pickled: bytes, width: int) -> str:
    text = io.StringIO()
    with _drawn(pickle.loads(pickled), width, ("DejaVu Sans",)) as figure:
        # Markers get ids, which two charts on one page must not share.
        matplotlib.rcParams["svg.hashsalt"] = str(zlib.crc32(pickled, width))
        FigureCanvasSVG(figure).print_svg(text, metadata={"Date": None})
        height = round(figure.bbox.height)
    body = text.getvalue().partition("</defs>")[2]  # after the credits and a style for all of HTML
    body = re.sub(r"<[^>]*>", lambda tag: _for_page(tag[0]), re.sub(r"\s*\n\s*", " ", body))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'viewBox="0 0 {width} {height}" width="{width}" height="{height}" '
        f'font-family="sans-serif" style="background:var(--paper,#fff)">{body}'
    )


def _for_page(tag: str) -> str:
    tag = _NEEDLESS.sub("", tag)
    return re.sub(r"(?<=: )#\w{6}", lambda colour: _ON_PAGE.get(colour[0], colour[0]), tag)


@contextmanager
def _drawn(drawing: Drawing, width: int, fonts: tuple[str, ...]) -> Iterator[Figure]:
    with _drawing, styled(fonts), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, axes = _canvas(isinstance(drawing, Plot), fonts)
        for artist in (*axes.lines, *axes.collections, *axes.texts, *figure.legends):
            artist.remove()
        left, bottom, wide, tall, height = paint(axes, drawing, width)
        figure.set_size_inches(width / 72, height / 72)
        axes.set_position((left / width, bottom / height, wide / width, tall / height))
        yield figure


@cache
def _canvas(with_axes: bool, fonts: tuple[str, ...]) -> tuple[Figure, Axes]:
    """Kept from chart to chart, since making axes and their ticks is half of a chart's time."""
    figure = Figure(dpi=72, facecolor="none")
    return figure, add_axes(figure, with_axes)
