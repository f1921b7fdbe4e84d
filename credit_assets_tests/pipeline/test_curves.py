import numpy as np
import pytest

from credit_assets.pipeline.curves import vintage_curves
from credit_assets.pipeline.labels import Labelling, loan_labels
from credit_assets.project.months import add_months, months_between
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


def curves_of(settings, applications, performance=(), as_of=AS_OF):
    outcomes = run("loan_outcomes", settings, applications, performance)
    return vintage_curves(
        Labelling(outcomes, settings, as_of), list({row["mob"] for row in performance})
    )


def test_curves_are_cumulative_weighted_and_end_at_the_vintage_s_age():
    curves = curves_of(
        settings_with(),
        [
            application("repaid", _weight=2),
            application("cured"),
            application("lost"),
            application("never booked"),
            application("young", FEB),
        ],
        history("repaid", 0)
        + history("cured", 0, 45, 0)
        + history("lost", 0, 10)
        + history("young", 0, WRITTEN_OFF),
        as_of=MAR,
    )
    assert rows_of(curves) == [
        (JAN, 30, 0, 3, 0, 4, 0, 0),
        (JAN, 30, 1, 3, 1, 4, 1, 1 / 4),
        (JAN, 30, 2, 2, 1, 3, 1, 1 / 3),
        (FEB, 30, 0, 1, 0, 1, 0, 0),
        (FEB, 30, 1, 1, 1, 1, 1, 1),
    ]


def test_dpd_columns_give_a_point_for_each_column():
    curves = curves_of(
        settings_with({"mob": {"MOB1": 1, "MOB2": 2}, "dpd": [7, 30]}),
        [
            application("a", _dpd_mob1=10, _dpd_mob2=40),
            application("b", _dpd_mob1=0),
            application("c", FEB, _dpd_mob1=0, _dpd_mob2=0),
        ],
        as_of=MAR,
    )
    assert rows_of(curves, "vintage", "dpd", "mob", "loans", "bad_rate") == [
        (JAN, 7, 1, 2, 0.5),
        (JAN, 7, 2, 1, 1),
        (JAN, 30, 1, 2, 0),
        (JAN, 30, 2, 1, 1),
        (FEB, 7, 1, 1, 0),
        (FEB, 30, 1, 1, 0),
    ]


@pytest.mark.parametrize("labels", [None, {"bad": ["x"], "good": ["y"]}])
def test_no_performance_gives_no_rows(labels):
    assert curves_of(settings_with(labels), [application("a")]).empty


@pytest.mark.parametrize(
    ("operator", "drop_grey"), [(">", False), (">", True), (">=", True), ("<", True), ("<=", False)]
)
def test_a_curve_meets_the_label_s_observed_rate_on_an_untidy_panel(operator, drop_grey):
    random = np.random.default_rng(1)
    states = [0] * 12 + [15, 30, 45, None, ..., WRITTEN_OFF]
    applications, performance = [], []
    for name in map(str, range(400)):
        vintage = add_months(JAN, int(random.integers(10)))
        booked = add_months(vintage, int(random.integers(2)))
        applications.append(application(name, vintage, _booked=booked, _weight=random.random()))
        months = [states[pick] for pick in random.integers(len(states), size=random.integers(9))]
        rows = history(name, *months, first_mob=int(random.choice([0, 0, 0, 1, 1, 4])))
        # The files begin in March.
        visible = range(months_between(booked, MAR), months_between(booked, AS_OF) + 1)
        performance += [row for row in rows if row["mob"] in visible]
    rule = {"mob": [2, 5], "dpd": [30], "operator": operator, "drop_grey": drop_grey}
    settings = settings_with(rule)
    outcomes = run("loan_outcomes", settings, applications, performance)
    labels = loan_labels(outcomes, settings, AS_OF).assign(weight=outcomes["weight"])
    curves = curves_of(settings, applications, performance)
    for name, mob, _ in settings.labels.all:
        expected = [
            (vintage.date(), len(loans), pytest.approx(np.average(loans[name], None, loans.weight)))
            for vintage, loans in labels.dropna(subset=name).groupby("vintage")
        ]
        assert rows_of(curves[curves["mob"] == mob], "vintage", "loans", "bad_rate") == expected
