import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from sklearn.base import clone

from credit_assets import InputError, VintageForecaster, backtest_summary, backtest_vintages
from credit_assets.methods.forecast.backtest import Replays
from credit_assets.methods.months import month_numbers
from credit_assets_tests.methods.forecast.books import from_paths, months, random_book

GOOD, CURES, DEFAULTS, LOST = [0, 0, 0, 0], [0, 20, 0, 0], [0, 20, 50, 80], [0, 20]
FIGURES = ["forecast", "lower", "upper"]
AS_OF = "2021-08"


def youngest(paths, mature_paths, as_of="2021-03", **parameters):
    """The last vintage's row, after ten mature ones."""
    book = dict.fromkeys(months(10), mature_paths) | {pd.Timestamp("2021-02"): paths}
    forecaster = VintageForecaster(3, 30, **parameters).fit(*from_paths(book), as_of)
    return forecaster.forecast_.iloc[-1]


@pytest.fixture(scope="module")
def book():
    return random_book(0)


def forecast(loans, performance, **parameters):
    parameters = {"score_col": "score", "amount_col": "amount"} | parameters
    return VintageForecaster(**parameters).fit(loans, performance, AS_OF).predict()


def test_late_loans_go_bad_as_often_as_earlier_ones_did():
    usual = [GOOD] * 800 + [CURES] * 150 + [DEFAULTS] * 50
    row = youngest([GOOD] * 800 + [CURES] * 200, usual)
    assert (row["age"], row["mature"], row["observed_so_far"]) == (1, False, 0)
    assert row["expected"] == pytest.approx(0.05)
    # 200 loans are late, and a quarter of such loans went bad.
    assert row["forecast"] == pytest.approx(200 * 0.25 / 1000, abs=0.001)
    chance_alone = binom.ppf([0.05, 0.95], 200, 0.25) / 1000
    assert [row["lower"], row["upper"]] == pytest.approx(chance_alone, abs=0.002)


def test_no_forecast_lies_past_the_end_of_the_rows():
    book = from_paths(dict.fromkeys(months(10), [GOOD] * 90 + [DEFAULTS] * 10))
    with pytest.warns(UserWarning, match="end at MOB 3, so there is no forecast for MOB 6"):
        forecast = VintageForecaster([3, 6], 30).fit(*book).predict()
    assert set(forecast["label"]) == {"mob3_dpd30"}
    with pytest.raises(InputError, match="end at MOB 3"):
        VintageForecaster(6, 30).fit(*book)


def test_a_loan_already_bad_counts_one_even_after_a_cure():
    row = youngest([[0, 40, 0]] * 30 + [GOOD] * 70, [GOOD] * 500, as_of="2021-04")
    assert row["lower"] == row["observed_so_far"] == 0.3
    assert 0.3 < row["forecast"] < 0.35


@pytest.mark.parametrize(
    ("parameters", "rate"),
    [
        ({}, 100 / 900),
        ({"drop_grey": True}, 100 / 700),
        ({"operator": "<="}, 800 / 900),
    ],
)
def test_grey_and_lost_loans_leave_the_forecast_as_they_leave_the_label(parameters, rate):
    paths = [GOOD] * 500 + [[0, 0]] * 100 + [CURES] * 200 + [DEFAULTS] * 100 + [LOST] * 100
    row = youngest(paths, paths, **parameters)
    assert row["expected"] == pytest.approx(rate)
    assert row["forecast"] == pytest.approx(rate, abs=0.002)


def test_a_mature_vintage_shows_its_observed_rate_among_booked_loans():
    never_booked, starts_late = [], [None, None, 90, 90]
    paths = [GOOD] * 6 + [DEFAULTS, CURES, never_booked, starts_late]
    loans, performance = from_paths({"2020-01": paths})
    loans = loans.assign(amount=[100] * 6 + [300, 100, 1, 1], weight=[2] * 6 + [1] * 4)
    forecaster = VintageForecaster(3, 30, amount_col="amount", weight_col="weight")
    rows = forecaster.fit(loans, performance).predict()
    assert rows[["basis", "loans", "mature"]].to_numpy().tolist() == [
        ["count", 9, True],
        ["amount", 9, True],
    ]
    for figure in FIGURES:
        assert rows[figure].tolist() == pytest.approx([1 / 14, 300 / 1600])


def test_a_vintage_without_rows_falls_back_to_bin_rates():
    row = youngest([[]] * 100, [GOOD] * 90 + [DEFAULTS] * 10)
    assert (row["method"], row["loans"]) == ("bin rates", 100)
    assert row["forecast"] == pytest.approx(0.1)
    assert [row["lower"], row["upper"]] == pytest.approx([0.05, 0.15], abs=0.015)


def test_a_loan_is_aged_from_its_booking():
    usual = [GOOD] * 80 + [[0, 0, 20, 50]] * 20
    loans, performance = from_paths(dict.fromkeys(months(12), usual))
    loans["booked"] = loans["vintage"] + pd.DateOffset(months=1, days=9)
    forecaster = VintageForecaster(3, 30, booked_col="booked")
    rows = forecaster.fit(loans, performance, "2020-12").predict()
    assert rows["mature"].tolist() == [True] * 8 + [False] * 4
    assert set(rows["method"]) == {"observed", "arrears"}
    assert rows["forecast"].tolist() == pytest.approx([0.2] * 12, abs=0.01)


def test_a_panel_that_reports_quarterly_is_followed_by_the_quarter():
    quarterly = [
        [None, None, None, third, None, None, sixth] for third, sixth in [(0, 0), (20, 110)]
    ]
    loans, performance = from_paths(
        dict.fromkeys(months(12), [quarterly[0]] * 90 + [quarterly[1]] * 10)
    )
    rows = VintageForecaster(6, 90).fit(loans, performance, "2020-12").predict()
    assert rows["forecast"].tolist() == pytest.approx([0.1] * 12, abs=0.005)
    assert (rows["upper"] - rows["lower"]).iloc[6:9].max() < 0.02


def test_row_order_and_scale_change_nothing(book):
    loans, performance = book
    expected = forecast(loans, performance)
    changed = loans.assign(
        application_id="L" + loans["application_id"].astype(str),
        vintage=loans["vintage"].dt.strftime("%Y-%m-17"),
        score=600 + 40 * loans["score"],
        amount=100 * loans["amount"],
        weight=7.5,
    ).sample(frac=1, random_state=0)
    rows = performance.assign(application_id="L" + performance["application_id"].astype(str))
    result = forecast(changed, rows.sample(frac=1, random_state=0), weight_col="weight")
    pd.testing.assert_frame_equal(result, expected, atol=1e-6)


def test_riskier_scores_and_larger_risky_amounts_raise_a_new_vintages_forecast(book):
    loans, performance = book
    plain = forecast(loans, performance).query("age == 0 and label == 'mob12_dpd30'")
    riskier = loans.assign(score=loans["score"] + (loans["vintage"] == AS_OF))
    shifted = forecast(riskier, performance).loc[plain.index]
    assert (shifted["forecast"] > 1.4 * plain["forecast"]).all()
    by_count, by_amount = plain["forecast"]
    assert by_amount > 1.1 * by_count


def test_a_backtest_equals_a_forecast_that_never_saw_the_later_rows(book):
    loans, performance = book
    then = pd.Timestamp("2021-04")
    replayed = backtest_vintages(loans, performance, [then], score_col="score")
    vintage = loans["vintage"].to_numpy("datetime64[M]")[performance["application_id"]]
    known = performance[vintage + performance["mob"].to_numpy() <= then]
    honest = VintageForecaster(score_col="score").fit(loans[loans["vintage"] <= then], known)
    both = replayed.merge(honest.forecast_, on=["vintage", "label", "as_of", "age"])
    assert len(both) == len(replayed) == 2 * (2 + 5 + 11)
    for figure in [*FIGURES, "expected"]:
        assert both[f"{figure}_x"].tolist() == pytest.approx(
            both[f"{figure}_y"].tolist(), abs=1e-10
        )
    worst = performance.groupby("application_id")["dpd"].max()
    actual = (worst > 90).groupby(loans["vintage"]).mean()
    late = replayed[replayed["label"] == "mob12_dpd90"]
    assert late["actual"].tolist() == pytest.approx(actual[late["vintage"]].tolist())


def test_a_replay_is_made_again_only_when_its_counts_have_changed(book):
    loans, performance = book
    then = month_numbers(["2021-02"]).tolist()

    def replayed(rows, as_of, replays):
        portfolio = VintageForecaster(6, 30).fit(loans, rows, as_of)._portfolio
        return portfolio.backtest(then, 0.9, replays)

    first = Replays()
    replayed(performance, "2021-07", first)
    later = Replays(first.used)
    pd.testing.assert_frame_equal(*(replayed(performance, AS_OF, r) for r in (later, Replays())))
    assert later.used.keys() == first.used.keys()
    corrected = Replays(first.used)
    replayed(performance.assign(dpd=performance["dpd"].replace(31, 0)), AS_OF, corrected)
    assert not corrected.used.keys() & first.used.keys()


def test_later_rows_change_no_backtest_even_where_histories_have_gaps(book):
    loans, performance = book
    rng = np.random.default_rng(0)
    rows = performance[(rng.random(len(performance)) > 0.2) | (performance["mob"] == 0)]
    vintage = loans["vintage"].to_numpy("datetime64[M]")[rows["application_id"]]
    later = (vintage + rows["mob"].to_numpy() > np.datetime64("2021-04")) & (rows["mob"] > 0)
    spoiled = rows.assign(dpd=rows["dpd"].mask(later, 100))[~later | (rng.random(len(rows)) < 0.5)]
    plain, changed = (backtest_vintages(loans, p, "2021-04") for p in (rows, spoiled))
    pd.testing.assert_frame_equal(
        plain.drop(columns="actual"), changed.drop(columns="actual"), check_exact=True
    )
    assert (changed["actual"] > plain["actual"]).all()


@pytest.mark.parametrize(("step", "least_ratio"), [(0.1, 3), (0, 1)])
def test_forecasts_beat_bin_rates_and_their_intervals_cover(step, least_ratio):
    books = (random_book(seed, loans=1000, vintages=30, step=step) for seed in range(12))
    rows = pd.concat(backtest_vintages(*book, "2022-06", score_col="score") for book in books)
    summary = backtest_summary(rows.assign(label="all")).iloc[0]
    assert summary["error_ratio"] > least_ratio
    assert 0.85 <= summary["coverage"] <= 0.95


def test_a_book_with_no_mature_vintage_gets_wide_forecasts(book):
    loans, performance = book
    young = loans[loans["vintage"] >= "2021-03"]
    rows = forecast(young, performance).query("label == 'mob12_dpd30' and basis == 'count'")
    worst = performance.groupby("application_id")["dpd"].max()
    actual = (worst > 30).groupby(young["vintage"]).mean().to_numpy()
    assert rows["expected"].isna().all()
    assert ((rows["lower"] < actual) & (actual < rows["upper"])).sum() >= 5


def test_the_summary_by_hand():
    rows = pd.DataFrame(
        {"forecast": [0.1, 0.2], "expected": 0.2, "actual": [0.12, 0.16], "lower": [0.1, 0.17]}
    ).assign(label="a", upper=0.3)
    # The widths are 0.2 and 0.13, and the second interval misses by 0.01.
    figures = [2, 0.03, 0.06, 2, 0.5, (0.2 + 0.13 + 20 * 0.01) / 2]
    assert backtest_summary(rows).iloc[0, 1:7].tolist() == pytest.approx(figures)
    rivals = backtest_summary(rows.assign(chain_ladder=0.3, bornhuetter_ferguson=0.05))
    assert rivals.iloc[0, 7:].tolist() == pytest.approx([0.16, 0.09, 3])


def test_the_actuarial_methods_by_hand():
    def vintage(second_month, third_month):
        early, late = [0, 0, 40, 70], [0, 0, 0, 40]
        return (
            [early] * second_month
            + [late] * third_month
            + [GOOD] * (100 - second_month - third_month)
        )

    paths = [vintage(4, 6), vintage(6, 4), vintage(8, 1), vintage(1, 1)]
    book = from_paths(dict(zip(months(4), paths, strict=True)))
    rows = backtest_vintages(*book, "2020-05", mobs=3, dpds=30)
    # The mature vintages reached 10%, half of it by month 2 and none by month 1.
    assert rows["age"].tolist() == [2, 1]
    assert rows["chain_ladder"].tolist() == pytest.approx([0.08 / 0.5, 0.1])
    assert rows["bornhuetter_ferguson"].tolist() == pytest.approx([0.08 + 0.5 * 0.1, 0.1])


@pytest.mark.parametrize(
    ("parameters", "spoil", "message"),
    [
        ({"operator": "=="}, None, "Allowed: >, >="),
        ({"mobs": [3.5]}, None, "mobs must be a whole number"),
        ({"score_col": "scor"}, None, "Did you mean 'score'"),
        ({}, lambda a, p: (pd.concat([a, a[:1]]), p), "loans holds '0' twice"),
        ({}, lambda a, p: (a, pd.concat([p, p[:1]])), "MOB 0 of '0' twice"),
        ({}, lambda a, p: (a, p.assign(mob=-1)), "whole number of months"),
        ({}, lambda a, p: (a, p.assign(application_id="x")), "No row of performance"),
        ({}, lambda a, p: (a.assign(vintage=202001), p), "must hold a date"),
        ({}, lambda a, p: (a.assign(vintage="1/2/2020"), p), "must hold dates"),
    ],
)
def test_bad_input_is_named_and_leaves_the_earlier_fit(parameters, spoil, message):
    loans, performance = random_book(0, loans=10, vintages=2)
    forecaster = clone(VintageForecaster()).fit(loans, performance)
    earlier = forecaster.predict()
    frames = spoil(loans, performance) if spoil else (loans, performance)
    with pytest.raises(InputError, match=message):
        forecaster.set_params(**parameters).fit(*frames)
    pd.testing.assert_frame_equal(forecaster.predict(), earlier)


def test_real_card_accounts_are_forecast_better_than_by_bin_rates(real_data):
    inbox = real_data / "card-accounts" / "inbox"
    accounts, performance = (
        pd.read_csv(inbox / f"{n}.csv.gz") for n in ("accounts", "performance")
    )
    rows = backtest_vintages(
        accounts, performance, mobs=12, dpds=30, id_col="ID", vintage_col="opened"
    )
    summary = backtest_summary(rows).iloc[0]
    assert summary["error_ratio"] >= 1.5
    assert 0.85 <= summary["coverage"] <= 0.95
