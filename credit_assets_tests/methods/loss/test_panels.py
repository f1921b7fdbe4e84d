"""Performance files as lenders keep them give the forecast of whole, monthly ones."""

import numpy as np
import pytest

from credit_assets import InputError, VintageForecaster
from credit_assets.methods.months import month_numbers
from credit_assets.project.simulation import simulate_lender
from credit_assets_tests.methods.loss.test_forecaster import fit

AS_OF = "2024-09"


@pytest.fixture(scope="module")
def lender():
    return simulate_lender(12_000, seed=3)


@pytest.fixture(scope="module")
def rows(lender):
    vintage = lender.truth.set_index("application_id")["vintage"]
    rows = lender.performance
    month = month_numbers(vintage[rows["application_id"]]) + rows["mob"]
    return rows.assign(ago=month_numbers([AS_OF])[0] - month).query("ago >= 0")


@pytest.fixture(scope="module")
def whole(lender, rows):
    return fit(lender, rows).book_loss_.iloc[0]


def test_loans_that_the_latest_file_lacks_stay_open(lender, rows, whole):
    lacking = rows.eval("ago == 0 and mob > 1 and status == 'open'") & (rows.index % 2 == 0)
    losses = fit(lender, rows[~lacking], AS_OF)
    book = losses.book_loss_.iloc[0]
    assert book["lost_so_far"] == whole["lost_so_far"]
    assert book[["balance", "forecast"]].tolist() == pytest.approx(
        whole[["balance", "forecast"]].tolist(), rel=0.05
    )
    assert f"lack {lacking.sum():,} loans" in " ".join(losses.assumptions_)


def test_a_half_delivered_month_is_left_out_by_default(lender, rows):
    forecaster = VintageForecaster(6, 30, vintage_col="application_date")
    loans, half = lender.applications, rows[(rows["ago"] > 0) | (rows.index % 2 == 0)]
    with pytest.warns(match="report after 2024-08"):
        forecast = forecaster.fit(loans, half).predict()
    assert forecast.equals(forecaster.fit(loans, rows, "2024-08").predict())


def test_quarterly_files(lender, rows, whole):
    kept = rows.query("ago % 3 == 0 or status != 'open'")
    book = fit(lender, kept.assign(mob=kept["mob"] + kept["ago"] % 3)).book_loss_.iloc[0]
    assert book["forecast"] == pytest.approx(whole["forecast"], rel=0.15)


def test_losses_from_before_the_files_begin_are_lost_all_the_same(lender, rows, whole):
    book = fit(lender, rows.query("ago < 6")).book_loss_.iloc[0]
    assert book[["lost_so_far", "balance"]].tolist() == pytest.approx(
        whole[["lost_so_far", "balance"]].tolist()
    )


@pytest.mark.parametrize(
    ("column", "factor", "message"),
    [
        ("balance", -1, "below zero"),
        ("balance", 100, "the same unit"),
        ("net_loss", -1, "less than zero"),
        ("net_loss", 1e-4, "each loss as money"),
        ("net_loss", 0, "can't be measured"),
        ("term_months", 1 / 12, "months, not years"),
    ],
)
def test_figures_of_the_wrong_sign_or_unit_are_refused(lender, rows, column, factor, message):
    loans, rows = (
        frame.assign(**{column: np.multiply(frame[column], factor)}) if column in frame else frame
        for frame in (lender.applications, rows)
    )
    with pytest.raises(InputError, match=message):
        fit(type(lender)(loans, rows, lender.truth))
