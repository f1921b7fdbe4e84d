from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from credit_assets.reports.charts import Series, bar_chart, plot
from credit_assets.reports.charts.svg import round_ticks, tick_labels
from credit_assets.reports.formats import PERCENT

levels = st.lists(st.floats(-1e9, 1e9) | st.just(np.nan), max_size=6)


def shapes(svg, tag):
    return ElementTree.fromstring(svg).findall(f".//{{*}}{tag}")


def test_ticks_are_round_and_labelled_as_briefly_as_they_can_be():
    assert tick_labels(round_ticks([[0, 0.087]]), PERCENT) == ["0%", "2%", "4%", "6%", "8%", "10%"]
    assert tick_labels(round_ticks([[0.011, 0.024]]), PERCENT) == ["1.0%", "1.5%", "2.0%", "2.5%"]


def test_bars_are_as_long_as_their_values():
    across = shapes(bar_chart(["a", "b"], [Series("", [0.1, 0.3], "bars")]), "rect")
    upright = shapes(plot(["a", "b"], [Series("", [0.1, 0.3], "bars")]), "rect")
    for (short, long), side in ((across, "width"), (upright, "height")):
        assert float(long.get(side)) == pytest.approx(3 * float(short.get(side)), abs=0.3)


@given(levels, st.sampled_from(["line", "dots", "bars"]))
def test_any_values_stay_inside_the_picture(values, kind):
    names, series = [str(value) for value in range(len(values))], [Series("s", values, kind)]
    for svg in (plot(names, series), bar_chart(names, series)):
        assert "nan" not in svg
        size = ElementTree.fromstring(svg).attrib
        for dot in shapes(svg, "circle"):
            assert 0 <= float(dot.get("cx")) <= float(size["width"])
            assert 0 <= float(dot.get("cy")) <= float(size["height"])


@pytest.mark.parametrize("name", ["<b>x</b>", '"&', "月收入", "长" * 80])
def test_names_stay_text_and_long_ones_are_kept_in_a_tooltip(name):
    svg = bar_chart([name], [Series("", [1], "bars")])
    assert name in [shape.text for tag in ("text", "title") for shape in shapes(svg, tag)]
    assert not shapes(svg, "b")


def test_control_characters_do_not_break_the_picture():
    svg = bar_chart(["a\x00\nb"], [Series("", [1], "bars")])
    assert "a b" in [shape.text for shape in shapes(svg, "text")]
