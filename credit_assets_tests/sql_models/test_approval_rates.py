from credit_assets_tests.sql_models.given import FEB, JAN, application, rows_of, run, settings_with


def test_the_rate_is_weighted_and_leaves_other_decisions_out():
    rates = run(
        "approval_rates",
        settings_with(),
        [
            application("e", FEB, decision="other"),
            application("a", _weight=2.5),
            application("b", _weight=0.5),
            application("c", decision="rejected"),
            application("d", decision="other"),
        ],
    )
    assert rows_of(rates) == [(JAN, 4, 2, 1, 1, 3.0, 1.0, 0.75), (FEB, 1, 0, 0, 1, 0, 0, None)]
