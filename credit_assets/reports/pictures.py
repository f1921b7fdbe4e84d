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
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from credit_assets.methods.charts.drawings import BLUE, PALE, RED, Drawing, Plot
from credit_assets.methods.charts.painting import (
    GRID,
    INK,
    add_axes,
    installed_fonts,
    paint,
    pixels,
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


class _Unmeasured(RendererSVG):
    """The browser sets the text, so measuring it in our font would be slow and no more right."""

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: object
    ) -> tuple[float, float, float]:
        size = prop.get_size_in_points()
        return pixels(s), size * 0.97, size * 0.21


def svg(drawing: Drawing, width: int) -> str:
    """A run draws a chart once, though both an asset's preview and the page show it."""
    return _svg(pickle.dumps(drawing), width)


@lru_cache(128)
def _svg(pickled: bytes, width: int) -> str:
    text = io.StringIO()
    with _drawn(pickle.loads(pickled), width, ("DejaVu Sans",)) as figure:
        # Markers get ids, which two charts on one page must not share.
        matplotlib.rcParams["svg.hashsalt"] = str(zlib.crc32(pickled, width))
        height = round(figure.bbox.height)
        renderer = _Unmeasured(width, height, text, metadata={"Date": None})
        figure.draw(renderer)
        renderer.finalize()
    body = text.getvalue().partition("</defs>")[2]  # after the credits and a style for all of HTML
    body = re.sub(r"<[^>]*>", lambda tag: _for_page(tag[0]), re.sub(r"\s*\n\s*", " ", body))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'viewBox="0 0 {width} {height}" width="{width}" height="{height}" '
        f'font-family="sans-serif" style="background:var(--paper,#fff)">{body}'
    )


def png(drawing: Drawing, width: int) -> bytes:
    picture = io.BytesIO()
    with _drawn(drawing, width, installed_fonts()) as figure, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        # The same as bbox_inches="tight", which would draw the chart twice.
        frame, quickly = figure.get_tightbbox().padded(0.1), {"compress_level": 3}
        figure.savefig(
            picture, format="png", dpi=180, facecolor="white", bbox_inches=frame, pil_kwargs=quickly
        )
    return picture.getvalue()


def _for_page(tag: str) -> str:
    tag = _NEEDLESS.sub("", tag)
    return re.sub(r"(?<=: )#\w{6}", lambda colour: _ON_PAGE.get(colour[0], colour[0]), tag)


@contextmanager
def _drawn(drawing: Drawing, width: int, fonts: tuple[str, ...]) -> Iterator[Figure]:
    with _drawing, styled(fonts):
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
