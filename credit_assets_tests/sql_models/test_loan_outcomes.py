from credit_assets_tests.sql_models.given import (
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


def test_a_panel_gives_the_worst_dpd_by_each_mob_and_the_span_of_the_rows():
    outcomes = run(
        "loan_outcomes",
        settings_with({"mob": [1, 3], "dpd": [30]}),
        [
            application("a-silent", FEB, _booked=MAR),
            application("cured"),
            application("blank"),
            application("lost"),
            application("refused", decision="rejected"),
        ],
        history("cured", 0, 30, 45, 0, 90)
        + history("blank", None, 0, 15, None)
        + history("lost", 0, 0, WRITTEN_OFF),
    )
    assert rows_of(
        outcomes, "application_id", "booking_month", "worst_dpd_mob1", "worst_dpd_mob3"
    ) == [
        ("blank", JAN, 0, 15),
        ("cured", JAN, 30, 45),
        ("lost", JAN, 0, 0),
        ("a-silent", MAR, None, None),
    ]
    assert rows_of(
        outcomes, "has_performance", "months_reported", "first_mob", "last_mob", "last_dpd"
    ) == [
        (True, 2, 1, 2, 15),
        (True, 5, 0, 4, 90),
        (True, 3, 0, 2, 0),
        (False, 0, None, None, None),
    ]
    assert rows_of(outcomes, "first_late_mob", "first_mob_dpd30", "written_off_mob") == [
        (2, None, None),
        (1, 2, None),
        (2, 2, 2),
        (None, None, None),
    ]


def test_dpd_columns_give_the_worst_so_far_and_nothing_where_the_month_is_missing():
    outcomes = run(
        "loan_outcomes",
        settings_with({"mob": {"MOB1": 1, "MOB3": 3}, "dpd": [30]}),
        [
            application("a", _dpd_mob1=40, _dpd_mob3=0),
            application("b", _dpd_mob1=40),
            application("c", _dpd_mob3=10),
        ],
    )
    assert rows_of(outcomes, "worst_dpd_mob1", "worst_dpd_mob3") == [
        (40, 40),
        (40, None),
        (None, 10),
    ]


def test_an_outcome_column_is_passed_on():
    outcomes = run(
        "loan_outcomes",
        settings_with({"bad": ["x"], "good": ["y"]}),
        [application("a", _outcome="bad", _weight=2.5, _amount=100), application("b")],
    )
    assert rows_of(outcomes, "outcome", "weight", "amount") == [("bad", 2.5, 100), (None, 1, None)]
