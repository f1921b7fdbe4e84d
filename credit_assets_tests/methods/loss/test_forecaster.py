import numpy as np
import pandas as pd
import pytest

from credit_assets import InputError, LossForecaster
from credit_assets.project.simulation import simulate_lender
from credit_assets_tests.methods.forecast.books import from_paths, months

COLUMNS = {
    "vintage_col": "application_date",
    "amount_col": "loan_amount",
    "term_col": "term_months",
    "rate_col": "interest_rate",
    "score_col": "old_score",
    "loss_col": "net_loss",
    "balance_col": "balance",
    "written_off_col": "lost",
}
SCENARIOS = {
    "mild": {"odds": 1.2, "months": 6, "weight": 0.3},
    "severe": {"odds": 2, "months": 24, "weight": 0.1},
}


@pytest.fixture(scope="module")
def lender():
    return simulate_lender(6000, seed=2)


def fit(lender, rows=None, as_of=None, **parameters):
    rows = lender.performance if rows is None else rows
    loans = lender.applications.query("decision == 'approved'")
    rows = rows.assign(lost=rows["status"] == "written_off")
    return LossForecaster(**COLUMNS | parameters).fit(loans, rows, as_of)


@pytest.fixture(scope="module")
def fitted(lender):
    return fit(lender, scenarios=SCENARIOS, segment_cols="channel")


def test_a_loans_expected_loss_by_hand():
    # Of loans of 1,000 over two months at 1% a month, a fifth miss their second payment, and half
    # of those are written off a month later, owing the last instalment's principal.
    paths = [[0, 0, 0]] * 800 + [[0, 0, 15, 0]] * 100 + [[0, 0, 15, np.inf]] * 100
    loans, rows = from_paths(dict.fromkeys(months(8), paths))
    forecaster = LossForecaster(0.6, rate_col="rate")
    forecaster.fit(loans.assign(amount=1000, term=2, rate=12), rows, "2020-08")
    owed = 1000 * 1.01 / 2.01
    late = forecaster.expected_losses_.set_index("application_id").loc[5999]  # June's last loan
    assert late["balance"] == pytest.approx(owed)
    assert late["loss_remaining"] == pytest.approx(0.5 * 0.6 * owed, rel=0.02)
    assert late["ecl_lifetime"] == pytest.approx(late["loss_remaining"] / 1.01, rel=0.001)
    assert forecaster.book_loss_["lost_so_far"][0] == pytest.approx(500 * 0.6 * owed)


def test_a_bankrupt_who_was_up_to_date_owes_less_than_one_who_slid():
    # Of 1,200 over twelve months, one has made five payments by month 6, and the other one.
    bankrupt, sliding = [*[0] * 6, np.inf], [0, 0, 15, 45, 75, 105, np.inf]
    paths = [[0] * 13] * 750 + [bankrupt] * 100 + [sliding] * 150
    loans, rows = from_paths(dict.fromkeys(months(18), paths))
    forecaster = LossForecaster(1).fit(loans.assign(amount=1200, term=12), rows, "2021-06")
    newest = forecaster.expected_losses_.iloc[-1]
    assert newest["loss_remaining"] == pytest.approx(0.1 * 700 + 0.15 * 1100, rel=0.04)


def test_loans_add_up_to_vintages_and_segments_and_those_to_the_book(fitted):
    vintages = fitted.loss_forecast_.query("scenario == 'base'").set_index("vintage")
    by_loan = fitted.expected_losses_.groupby("vintage")["loss_remaining"].sum()
    remaining = vintages["forecast"] - vintages["lost_so_far"]
    assert by_loan.tolist() == pytest.approx(remaining.tolist())
    book = fitted.book_loss_.set_index("scenario")["forecast"].to_dict()
    for parts in fitted.loss_forecast_, fitted.segment_loss_.dropna():
        assert parts.groupby("scenario")["forecast"].sum().to_dict() == pytest.approx(book)
    mean = 0.6 * book["base"] + 0.3 * book["mild"] + 0.1 * book["severe"]
    assert book["weighted"] == pytest.approx(mean)
    assert fitted.segment_outlook_["balance"].sum() == pytest.approx(
        fitted.book_outlook_["balance"].sum()
    )


def test_a_harsher_scenario_never_lowers_a_loss(fitted):
    for figure in ("forecast", "upper"):
        losses = fitted.loss_forecast_.pivot(index="vintage", columns="scenario", values=figure)
        assert losses.eval("base <= mild <= severe").all()


def test_the_forecast_holds_the_simulated_truth(lender, fitted):
    book = fitted.book_loss_.iloc[0]
    assert book["lower"] < lender.truth["lifetime_loss"].sum() < book["upper"]
    assert fitted.lgd_ == pytest.approx(0.75, abs=0.04)


def test_the_stages_follow_the_arrears(lender, fitted):
    latest = lender.performance.drop_duplicates("application_id", keep="last")
    rows = fitted.expected_losses_.merge(latest, on="application_id", suffixes=("", "_reported"))
    assert len(rows.query("status == 'open'")) == (latest["status"] == "open").sum() == len(rows)
    assert rows.eval("balance == balance_reported and (stage == 3) == (dpd > 90)").all()
    assert (rows.query("dpd > 30")["stage"] > 1).all()
    assert rows.query("stage == 1").eval("ecl == ecl_12m <= ecl_lifetime").all()


def test_later_rows_change_nothing(lender):
    vintage = lender.truth.set_index("application_id")["vintage"]
    rows = lender.performance
    month = vintage[rows["application_id"]].to_numpy("datetime64[M]") + rows["mob"].to_numpy()
    known = rows[month <= np.datetime64("2023-12")].sample(frac=1, random_state=0)
    replayed, honest = (fit(lender, each, "2023-12") for each in (rows, known))
    pd.testing.assert_frame_equal(replayed.loss_forecast_, honest.loss_forecast_)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"loss_col": None}, "can't be measured"),
        ({"lgd": 65}, "lgd must be"),
        ({"scenarios": {"bad": {"odd": 2}}}, "Did you mean 'odds'"),
        ({"scenarios": {"a": {"weight": 0.6}, "b": {"weight": 0.6}}}, "add up to 1.2"),
    ],
)
def test_bad_input_is_named(lender, parameters, message):
    with pytest.raises(InputError, match=message):
        fit(lender, **parameters)
