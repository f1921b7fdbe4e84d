import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from credit_assets import CutoffOutlook, InputError, random_approval_plan
from credit_assets.methods.strategy.outlook import pooled_forecast


def people(random, rows, level=0.0, reject_odds=2.0, at_random=0.0):
    points = np.rint(random.normal(560, 30, rows))
    refused = points + random.normal(0, 25, rows) < 545
    risk = expit(-2.4 - (points - 560) / 30 + level + np.log(reject_odds) * refused)
    tested = refused & (random.random(rows) < at_random)
    return pd.DataFrame(
        {
            "points": points,
            "risk": risk,
            "bad": random.random(rows) < risk,
            "rejected": refused & ~tested,
            "random_approval": tested,
        }
    )


def forecast_of(applicants):
    rate = applicants.query("not rejected")["risk"].mean()
    return rate, rate * 0.9, rate * 1.1


@pytest.mark.parametrize("at_random", [0, 0.1])
def test_ranges_hold_the_truth_after_risk_has_doubled(at_random):
    held = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        loans = people(random, 5000, at_random=at_random).query("not rejected")
        today = people(random, 3000, level=0.7)
        table = CutoffOutlook(loans, today, forecast=forecast_of(today)).table([500, 550, 595])
        truth = [today.loc[today["points"] >= at, "bad"].mean() for at in table["cutoff"]]
        held += list((table["bad_rate_low"] <= truth) & (truth <= table["bad_rate_high"]))
        assert (table["bad_rate_high"] < 4 * table["bad_rate_low"])[1:].all()
    assert np.mean(held) >= 0.85


def test_random_approvals_overrule_a_wrong_inference():
    random = np.random.default_rng(0)
    past, today = people(random, 40_000, reject_odds=5, at_random=0.2), people(random, 20_000)
    true_rate = past.query("rejected")["risk"].mean()
    inferred = {"reject_bad_rate": expit(logit(true_rate) - np.log(4))}
    band = CutoffOutlook(past.query("not rejected"), today, **inferred).band
    assert band.basis == "random approvals"
    assert 3 < band.low < 4 < band.high < 5

    assumed = CutoffOutlook(past.query("not rejected and not random_approval"), today, **inferred)
    assert assumed.band[:4] == (1, 0.67, 3, "assumption")
    rejects = assumed.swap_set(9999).set_index("group").loc["still rejected"]
    assert rejects["bad_rate"] == pytest.approx(inferred["reject_bad_rate"], rel=0.01)


def test_shares_are_those_of_filtering_the_applicants():
    random = np.random.default_rng(1)
    today = people(random, 500).assign(
        weight=random.uniform(1, 3, 500), knock_out=random.random(500) < 0.1
    )
    outlook = CutoffOutlook(people(random, 2000).query("not rejected"), today)
    passes, weight = (today["points"] >= 552) & ~today["knock_out"], today["weight"]
    swaps = outlook.swap_set(552).set_index("group")["weight"]
    assert outlook.table([552])["approval_rate"].item() == pytest.approx(
        weight @ passes / weight.sum()
    )
    assert swaps["swapped in"] == pytest.approx(weight @ (passes & today["rejected"]))
    assert swaps["swapped out"] == pytest.approx(weight @ (~passes & ~today["rejected"]))


def test_a_repeated_row_stands_for_so_many():
    random = np.random.default_rng(3)
    rows = people(random, 3000, at_random=0.2).drop(columns="risk")
    rows["weight"] = random.integers(1, 3, 3000)
    alike = rows.value_counts().reset_index(name="repeats")
    whole, short = (CutoffOutlook(each.query("not rejected"), each) for each in (rows, alike))
    pd.testing.assert_frame_equal(whole.table(), short.table())
    assert whole.band.random_approvals == short.band.random_approvals == rows.random_approval.sum()


def test_following_the_plan_halves_the_band():
    random = np.random.default_rng(2)
    past, today = people(random, 20_000, reject_odds=1), people(random, 10_000, reject_odds=1)
    loans, rejects = past.query("not rejected"), past.query("rejected")
    plan = random_approval_plan(CutoffOutlook(loans, today))
    drawn = pd.concat(
        rejects[rejects["points"].between(band.min_points, band.max_points)].head(band.approve)
        for band in plan.table.itertuples()
    )
    band = CutoffOutlook(pd.concat([loans, drawn.assign(random_approval=True)]), today).band
    assert np.log(band.high / band.low) == pytest.approx(np.log(3 / 0.67) / 2, rel=0.2)
    assert plan.table["expected_bads"].sum() == pytest.approx(drawn["risk"].sum(), rel=0.2)


def test_matured_vintages_pool_to_their_jeffreys_interval():
    rates = dict.fromkeys(["forecast", "lower", "upper", "observed_so_far"], 9 / 396)
    pooled = pooled_forecast(pd.DataFrame({"loans": [200, 196], **rates}))
    assert pooled == pytest.approx((0.0227, 0.0113, 0.0411), abs=2e-4)


def test_loans_without_a_bad_still_give_a_range():
    loans = pd.DataFrame({"points": np.arange(500, 600), "bad": 0})
    row = CutoffOutlook(loans, loans, forecast=(0.005, 0.001, 0.03)).table([500]).iloc[0]
    assert row["bad_rate_low"] == 0 and 0.01 <= row["bad_rate_high"] < 0.1


def test_mistakes_are_named():
    loans = pd.DataFrame({"points": [500, 600], "bad": [1, 0]})
    with pytest.raises(InputError, match="whole numbers"):
        CutoffOutlook(loans.assign(points=[0.1, 0.2]), loans)
    with pytest.raises(InputError, match="applicants has no rows"):
        CutoffOutlook(loans, loans.iloc[:0])
    with pytest.raises(InputError, match="between 0 and 1"):
        CutoffOutlook(loans, loans, forecast=(9, 7, 11))
    with pytest.raises(InputError, match="needs rejected applicants"):
        random_approval_plan(CutoffOutlook(loans, loans))
