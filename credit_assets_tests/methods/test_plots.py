import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from credit_assets import DistributionAdaptation, InputError, Scorecard, bin_table

LOANS = pd.DataFrame(
    {
        "flat": [1, 2] * 4,
        r"$\x$": ["Total"] * 4 + ["b"] * 4,
        "month": ["01", "01", "02", "02"] * 2,
        "bad": [1, 1, 1, 0, 0, 0, 0, 1],
        "late": [0, 1] * 4,
    }
)
FEATURES = ["flat", r"$\x$"]


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def titles(figure):
    return [axes.get_title() for axes in figure.axes]


def test_a_bin_tables_bars_are_its_bad_rates_the_most_informative_first():
    figure = bin_table(LOANS, FEATURES, "bad").plot()
    assert titles(figure) == [r"$\x$ (IV 1.099)", "flat (IV 0.000)"]  # 2 · ½ · ln 3
    axes = figure.axes[0]
    assert [bar.vertices[:, 0].max() for bar in axes.collections[0].get_paths()] == [0.75, 0.25]
    assert [text.get_text() for text in axes.texts[:2]] == [
        "Total",
        "75.0% bad · 50% of all · WoE -1.10",
    ]
    figure.savefig(io.BytesIO(), dpi=10)  # it would fail if a name were read as mathematics


def test_each_label_gets_a_panel_and_by_gives_a_line_a_bin():
    figure = bin_table(LOANS, FEATURES, ["bad", "late"], by="month").plot(FEATURES[1])
    assert titles(figure) == [rf"$\x$, {label}: rate by month" for label in ("bad", "late")]
    lines = {line.get_label(): list(line.get_ydata()) for line in figure.axes[0].lines}
    assert lines == {"Total": [1, 0.5], "b": [0, 0.5]}


def test_claims_are_drawn_as_a_rate_a_year():
    axes = bin_table(LOANS, "month", "bad", exposure=np.full(8, 0.25)).plot().axes[0]
    assert axes.texts[1].get_text().startswith("2.000 a year")


def test_pandas_own_plots_still_work_and_a_wrong_name_is_refused():
    table = bin_table(LOANS, FEATURES, "bad")
    assert len(table.plot.bar(x="bin", y="woe").patches) == len(table)
    with pytest.raises(InputError, match="Did you mean 'flat'"):
        table.plot("flt")


def test_a_scorecard_shows_each_bins_points():
    X, y = pd.DataFrame({"age": [25] * 50 + [45] * 50}), [1] * 25 + [0] * 25 + [1] * 10 + [0] * 40
    (axes,) = Scorecard(points=500, odds=1, fit="woe").fit(X, y).plot("age").axes
    # Odds of 4 are two doublings above odds of 1.
    captions = [text.get_text() for text in axes.texts[1::2]]
    assert captions == ["50.0% bad · 500 pts", "20.0% bad · 540 pts"]


def test_an_adaptation_shows_its_most_shifted_features():
    fitted = DistributionAdaptation().fit(LOANS, LOANS.assign(month="02"))
    assert titles(fitted.plot(n_features=1)) == ["month"]


@pytest.mark.slow
def test_matplotlib_loads_only_to_plot():
    code = (
        "import sys, credit_assets as ca; [getattr(ca, name) for name in ca.__all__]; "
        "ca.bin_table([1, 2], [0, 1]); sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
