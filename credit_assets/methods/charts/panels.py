"""Several charts as one matplotlib figure, for a notebook."""

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from credit_assets.methods.charts.drawings import Drawing, Plot
from credit_assets.methods.charts.painting import add_axes, installed_fonts, paint, styled
from credit_assets.methods.formats import one_line

# In pixels.
_WIDTH, _TITLE, _GAP = 600, 22, 32
_COLUMNS = 2


def figure_of(drawings: dict[str, Drawing]) -> Figure:
    """A panel for each title. Each row is as high as its highest chart."""
    with styled(installed_fonts()):
        figure = pyplot.figure()
        panels = [add_axes(figure, isinstance(each, Plot)) for each in drawings.values()]
        places = [paint(*pair, _WIDTH) for pair in zip(panels, drawings.values(), strict=True)]
    firsts = range(0, len(places), _COLUMNS)
    rows = np.maximum.reduceat([place.height + _TITLE + _GAP for place in places], firsts)
    size = np.array([min(len(places), _COLUMNS) * (_WIDTH + _GAP) + _GAP, rows.sum() + _GAP])
    figure.set_size_inches(size / 72)
    legends = iter(figure.legends)
    for number, (title, axes, place) in enumerate(zip(drawings, panels, places, strict=True)):
        row, column = divmod(number, _COLUMNS)
        left, top = _GAP + column * (_WIDTH + _GAP), rows[row:].sum() - _TITLE
        box = [left + place.left, top - place.height + place.bottom, place.wide, place.tall]
        axes.set_position(tuple(box / np.tile(size, 2)))
        corner = {"transform": figure.transFigure, "ha": "left", "weight": "bold"}
        axes.title.set(text=one_line(title), position=(left, top + 4) / size, **corner)
        if axes.get_legend_handles_labels()[1]:
            next(legends).set_bbox_to_anchor(tuple((left, top) / size))
    return figure
