from datetime import date

import numpy as np
import pandas as pd
import pytest

from credit_assets.pipeline.labels import collapsed_vintages, loan_labels, mature_vintages
from credit_assets.project.folder import Project
from credit_assets.project.months import add_months
from credit_assets_tests.sql_models.given import (
    AS_OF,
    FEB,
    JAN,
    MAR,
    WRITTEN_OFF,
    application,
    history,
    rows_of,
    run,
    settings_with,
)

APR = date(2024, 4, 1)
OUTCOME = {"bad": ["x"], "good": ["y"]}


def labelled(settings, applications, performance=(), as_of=AS_OF):
    outcomes = run("loan_outcomes", settings, applications, performance)
    return loan_labels(outcomes, settings, as_of)


def test_each_kind_of_history_in_a_panel():
    expected = {
        "at the threshold": ((0, 30, 0, 0), 0),
        "cured": ((0, 31, 0, 0), 1),
        "bad after the window": ((0, 0, 30, 60), 0),
        "repaid": ((0, 0), 0),
        "stops in arrears": ((0, 10), None),
        "stops when bad": ((0, 40), 1),
        "written off": ((0, WRITTEN_OFF), 1),
        "written off after the window": ((0, 0, 0, WRITTEN_OFF), 0),
        "starts late": ((..., ..., 0, 0), None),
        "starts late and bad": ((..., ..., 60, 90), None),
        "all blank": ((None, None, None), None),
        "silent": ((), None),
    }
    labels = labelled(
        settings_with(),
        [application(name) for name in expected],
        [row for name, (states, _) in expected.items() for row in history(name, *states)],
        as_of=APR,
    )
    assert dict(rows_of(labels, "application_id", "mob2_dpd30")) == {
        name: label for name, (_, label) in expected.items()
    }
    assert labels.loc[~labels["booked"], "application_id"].tolist() == ["silent"]


def test_a_label_waits_for_its_window_from_the_month_of_booking_even_when_bad():
    labels = labelled(
        settings_with(),
        [application("a"), application("b", _booked=FEB)],
        history("a", 0, 40, 70) + history("b", 0, 40),
        as_of=MAR,
    )
    assert rows_of(labels, "age", "mob2_dpd30") == [(2, 1), (1, None)]
    assert mature_vintages(labels, settings_with(), MAR) == []


def test_a_loan_that_had_no_chance_to_report_counts_as_booked():
    labels = labelled(
        settings_with(),
        [application("a"), application("b", _booked=FEB), application("c", FEB)],
        history("a", 0, first_mob=1),
        as_of=FEB,
    )
    assert labels["booked"].all()


def test_a_missing_or_premature_dpd_column_has_no_label():
    settings = settings_with({"mob": {"MOB1": 1, "MOB2": 2}, "dpd": [30]})
    applications = [
        application("a", _dpd_mob1=40, _dpd_mob2=0),
        application("b", _dpd_mob1=0),
        application("c", FEB, _dpd_mob1=0, _dpd_mob2=0),
    ]
    labels = labelled(settings, applications, as_of=MAR)
    assert rows_of(labels, "booked", "mob1_dpd30", "mob2_dpd30") == [
        (True, 1, 1),
        (True, 0, None),
        (True, 0, None),
    ]
    assert mature_vintages(labels, settings, MAR) == [JAN]
    early = settings.labels.model_copy(update={"target": "mob1_dpd30"})
    assert mature_vintages(labels, settings.model_copy(update={"labels": early}), MAR) == [JAN, FEB]


@pytest.mark.parametrize(
    ("through", "mature"), [(None, [JAN, MAR]), ("2024-01", [JAN]), ("2024-02", [JAN, FEB])]
)
def test_an_outcome_column_matures_with_a_tenth_pending_or_as_told(through, mature):
    settings = settings_with(OUTCOME | {"mature_through": through})
    applications = [
        application(f"{vintage}-{row}", vintage, _outcome=outcome)
        for vintage, pending in [(JAN, 1), (FEB, 2), (MAR, 0)]
        for row, outcome in enumerate(["bad"] + ["good"] * (9 - pending) + [None] * pending)
    ]
    labels = labelled(settings, applications)
    assert (labels["bad"].count(), labels["bad"].sum()) == (27, 3)
    assert mature_vintages(labels, settings, AS_OF) == mature


@pytest.mark.parametrize("rule", [None, OUTCOME])
def test_a_project_without_approved_loans_has_no_vintages(rule):
    settings = settings_with(rule)
    labels = labelled(settings, [])
    assert mature_vintages(labels, settings, AS_OF) == collapsed_vintages(labels, settings) == []


@pytest.mark.parametrize(
    ("volumes", "through", "collapsed"),
    [
        ([100, 110, 90, 100, 70, 40, 20, 5], None, [5, 6, 7]),
        ([100, 110, 90, 100, 70, 40, 20, 5], "2024-05", []),
        ([100, 110, 90, 20, 20, 100, 110, 120], None, []),
        ([100, 100, 100, 900, 100, 100, 100, 100], None, []),
        ([9, 8, 9, 9, 3, 2], None, []),
    ],
)
def test_only_a_lasting_fall_in_volume_is_a_collapse(volumes, through, collapsed):
    vintages = pd.date_range(JAN, periods=len(volumes), freq="MS").repeat(volumes)
    labels = pd.DataFrame({"vintage": vintages, "booked": True, "age": 0, "bad": 0.0})
    settings = settings_with(OUTCOME | {"mature_through": through})
    assert collapsed_vintages(labels, settings) == [add_months(JAN, step) for step in collapsed]


def test_card_accounts_have_the_published_counts(real_data):
    folder = real_data / "card-accounts"
    accounts = pd.read_csv(folder / "inbox/accounts.csv.gz", usecols=["ID", "opened"])
    accounts = pd.DataFrame(application(accounts["ID"], pd.to_datetime(accounts["opened"])))
    panel = pd.read_csv(folder / "inbox/performance.csv.gz").rename(
        columns={"ID": "application_id"}
    )
    settings = Project.load(folder).settings
    labels = labelled(settings, accounts, panel.assign(written_off=False), date(2019, 12, 1))
    counts = labels[["mob3_dpd30", "mob6_dpd30", "mob12_dpd30"]].agg(["count", "sum"])
    assert np.array_equal(counts, [[34_740, 32_104, 26_876], [1_379, 2_415, 3_035]])
