from credit_assets_tests.sql_models.given import (
    FEB,
    JAN,
    WRITTEN_OFF,
    application,
    history,
    rows_of,
    run,
    settings_with,
)


def test_moves_between_consecutive_months_are_weighted():
    rates = run(
        "roll_rates",
        settings_with(),
        [
            application("clean", _weight=3),
            application("gap"),
            application("rolls"),
            application("cures", FEB),
        ],
        history("clean", 0, 0, 0)
        + history("gap", 0, ..., 0, 0, None, 0)
        + history("rolls", 0, 30, 31, 90, 91, WRITTEN_OFF, WRITTEN_OFF)
        + history("cures", 5, 0),
    )
    assert rows_of(
        rates, "vintage", "from_bucket", "to_bucket", "transitions", "weight", "roll_rate"
    ) == [
        (JAN, "current", "current", 3, 7, 7 / 8),
        (JAN, "current", "1-30", 1, 1, 1 / 8),
        (JAN, "1-30", "31-60", 1, 1, 1),
        (JAN, "31-60", "61-90", 1, 1, 1),
        (JAN, "61-90", "91+", 1, 1, 1),
        (JAN, "91+", "written off", 1, 1, 1),
        (FEB, "1-30", "current", 1, 1, 1),
    ]


def test_no_performance_gives_no_rows():
    assert run("roll_rates", settings_with(), [application("a")]).empty
