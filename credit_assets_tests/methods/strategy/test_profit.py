import numpy as np
import pandas as pd
import pytest

from credit_assets import CutoffOutlook, InputError, LoanEconomics

TERM, RATE, LGD, LAG, FUNDS = 24, 20.0, 0.8, 4, 5.0


def lived(random, rows):
    """Each loan month by month, with its real cash flows."""
    points = np.rint(random.normal(560, 30, rows))
    hazard, monthly = 0.007 * np.exp(-(points - 560) / 30), RATE / 1200
    instalment = 1000 * monthly / (1 - (1 + monthly) ** -TERM)
    owed, earned, loss, ended = (
        np.full(rows, 1000.0),
        np.zeros(rows),
        np.zeros(rows),
        np.zeros(rows),
    )
    for month in range(1, TERM + 1):
        stops = (ended == 0) & (random.random(rows) < hazard)
        earned -= (ended == 0) * owed * FUNDS / 1200
        loss[stops], ended[stops] = LGD * owed[stops], month + LAG - 1
        earned += (ended == 0) * owed * monthly
        owed = owed * (1 + monthly) - instalment
        ended[(ended == 0) & ((random.random(rows) < 0.015) | (month == TERM))] = month
    known = {"amount": 1000, "term": TERM, "rate": RATE, "loss": loss, "written_off": loss > 0}
    bad = (loss > 0) & (ended <= 12)
    return pd.DataFrame(
        {"points": points, "bad": bad, "ended": ended, "earned": earned - loss, **known}
    )


@pytest.fixture(scope="module")
def books():
    random = np.random.default_rng(0)
    past, today = lived(random, 40_000), lived(random, 20_000)
    past["age"] = random.integers(12, 40, len(past))
    past["ended"] = past["ended"].where(past["ended"] <= past["age"])
    outlook = CutoffOutlook(past, today)
    return past, today, outlook, LoanEconomics.fit(past, outlook.log_odds_of(past), lag=LAG)


def test_expected_profit_is_what_the_loans_go_on_to_earn(books):
    _, today, outlook, economics = books
    assert economics.lgd == pytest.approx(LGD)
    table = outlook.table([400, 540, 580], outlook.profits(economics, FUNDS))
    earned = [today.loc[today["points"] >= at, "earned"].sum() for at in table["cutoff"]]
    assert table["profit"][:2].tolist() == pytest.approx(earned[:2], rel=0.05)
    assert ((table["profit_low"] < earned) & (earned < table["profit_high"])).all()


def test_the_best_cutoff_is_judged_at_the_cautious_end(books):
    _, today, outlook, economics = books
    profits = outlook.profits(economics, FUNDS)
    every = outlook.table(today["points"], profits).set_index("cutoff")
    assert outlook.best_cutoff(profits) == every["profit_low"].idxmax() > every["profit"].idxmax()
    assert outlook.best_cutoff(outlook.profits(economics, 30)) is None


def test_rejects_are_offered_what_the_approved_were(books):
    past, today, _, economics = books
    today = today.assign(rejected=today["points"] < 540)
    blank = today.assign(**{name: today[name].mask(today["rejected"]) for name in ("rate", "term")})
    stated, filled = (CutoffOutlook(past, each).profits(economics) for each in (today, blank))
    assert filled[0] == pytest.approx(stated[0])


def test_too_few_write_offs_are_refused(books):
    with pytest.raises(InputError, match="20 write-offs"):
        LoanEconomics.fit(books[0].head(30), np.zeros(30))
