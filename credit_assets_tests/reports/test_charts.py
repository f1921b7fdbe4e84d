import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from credit_assets.methods.charts import ORANGE, Series, bar_chart, plot
from credit_assets.reports.document import Chart
from credit_assets.reports.gallery import Gallery

levels = st.lists(st.floats(-1e9, 1e9) | st.just(np.nan), max_size=6)


def shapes(drawing, tag):
    return ElementTree.fromstring(Chart("", drawing).svg()).findall(f".//{{*}}{tag}")


def texts(drawing):
    return [shape.text for shape in shapes(drawing, "text")]


def test_ticks_are_round_and_labelled_as_briefly_as_they_can_be():
    assert texts(plot(["a"], [Series("", [0.087])])) == ["a", "0%", "2%", "4%", "6%", "8%", "10%"]


@pytest.mark.parametrize(("chart", "axis"), [(bar_chart, 0), (plot, 1)])
def test_bars_are_as_long_as_their_values(chart, axis):
    drawing = chart(["a", "b"], [Series("", [0.1, 0.3], "bars", ORANGE)])
    bars = [path.get("d") for path in shapes(drawing, "path") if ORANGE in path.get("style", "")]
    short, long = (np.ptp(np.array(re.findall(r"[\d.]+", d), float)[axis::2]) for d in bars)
    assert long == pytest.approx(3 * short, abs=0.1)


@settings(max_examples=12)
@given(levels, st.sampled_from(["line", "dots", "bars"]))
def test_any_values_stay_inside_the_picture(values, kind):
    names, series = [str(value) for value in range(len(values))], [Series("s", values, kind)]
    for drawing in (plot(names, series), bar_chart(names, series)):
        size = ElementTree.fromstring(svg := Chart("", drawing).svg()).attrib
        assert "nan" not in svg
        for dot in shapes(drawing, "use"):
            assert 0 <= float(dot.get("x")) <= float(size["width"])
            assert 0 <= float(dot.get("y")) <= float(size["height"])


@pytest.mark.parametrize("name", ["<b>x</b>", '"&', "月收入", "$1 to $2", "1.23456: #1f4e8c"])
def test_names_stay_text(name):
    assert texts(bar_chart([name], [Series(name, [1], "bars")])).count(name) == 2


def test_control_characters_do_not_break_the_picture():
    assert "a b" in texts(bar_chart(["a\x00\nb"], [Series("", [1], "bars")]))


def test_a_chart_holds_nothing_of_the_one_before():
    texts(plot(["x", "y"], [Series("first", [1, 2])], x_title="Title", rule=(1, "Limit")))
    assert set(texts(plot(["a"], [Series("", [0.01])]))).isdisjoint(
        {"x", "first", "Title", "Limit"}
    )


def test_a_chart_is_also_a_picture_on_white():
    chart = Chart("", bar_chart(["a"], [Series("", [1], "bars", ORANGE)]))
    picture = Image.open(io.BytesIO(chart.png())).convert("RGBA")
    assert picture.getpixel((picture.width // 2, 1)) == (255, 255, 255, 255)
    assert picture.getpixel((picture.width // 2, picture.height // 2 + 5)) == (217, 120, 28, 255)


def test_a_gallery_draws_only_what_has_changed(tmp_path, monkeypatch):
    def chart(value):
        return Chart("", plot(["a"], [Series("", [value])]))

    first = Gallery(tmp_path / "charts.json")
    drawn = first.svg(chart(0.1))
    first.save()
    monkeypatch.setattr(Chart, "svg", lambda *_: "drawn again")
    later = Gallery(tmp_path / "charts.json")
    assert (later.svg(chart(0.1)), later.svg(chart(0.2))) == (drawn, "drawn again")
