from datetime import date

import pytest

from credit_assets.errors import InputError
from credit_assets_tests.intake.lender import HEADER, csv, sound_rows

COLUMNS = {"id": "id", "date": "date", "decision": "decision", "dpd": "dpd", "status": "state"}
JANUARY, FEBRUARY, MARCH, APRIL = (date(2024, month, 1) for month in (1, 2, 3, 4))


def configure(lender, columns=None, **sections):
    labels = {"mob": [3], "dpd": [30], "written_off": ["WO"]}
    roles = COLUMNS | (columns or {"mob": "mob"})
    return lender.configure(columns=roles, labels=labels, performance=["inbox/p*"], **sections)


def panel(mobs, loans=40, dpd=0):
    return [f"A{n:03},{mob},{dpd},open" for mob in mobs for n in range(loans)]


def put_panel(lender, *rows, name="p.csv"):
    return lender.put(csv(*rows, header="id,mob,dpd,state"), name)


@pytest.fixture
def loans(lender):
    others = ["R1,2024-01-01,rejected,1,,", "OLD,2020-01-01,approved,1,,"]
    return configure(lender).put(csv(*sound_rows(), *others))


def test_every_line_is_accounted_for(loans):
    rows = [
        *("A000,3,-4,open", "A001,3,,wo", "A001,3.0,,WO", "A002,3,10,open", "A002,3,20,open"),
        *("R1,0,0,open", "A003,-1,0,open", "A003,1.5,0,open", "A003,3,late,open", ",3,0,open"),
        *("OLD,0,0,open", "NOBODY,0,0,open", "A004,40,0,open"),
    ]
    put_panel(loans, *rows, *panel(range(3)), *panel([3])[5:])
    assert loans.counts(1) == {
        "performance": 157,
        "repeated": 1,
        "out_of_scope": 3,
        "quarantined": 7,
        "title_footer": 1,
    }
    assert loans.quarantine() == [
        *((5, "conflict"), (6, "conflict"), (7, "not_approved"), (8, "mob"), (9, "mob")),
        *((10, "number"), (11, "required")),
    ]
    assert loans.inbox.as_of == APRIL
    assert loans.performance()[3:8:4] == [
        ("A000", JANUARY, 3, 0, False, APRIL),
        ("A001", JANUARY, 3, None, True, APRIL),
    ]


def test_a_correction_supersedes_and_touches_no_vintage(loans):
    before = put_panel(loans, *panel(range(2))).take()
    put_panel(loans, "A000,1,60,open", "A001,1,0,open", name="p-fixed.csv")
    assert [row[3] for row in loans.performance()[:4]] == [0, 60, 0, 0]
    assert loans.counts(1) == {"performance": 78, "superseded": 2, "title_footer": 1}
    assert (
        "inbox/p-fixed.csv supersedes 2 rows of inbox/p.csv: 1 changed (dpd in 1)."
        in loans.inbox.messages
    )
    assert loans.inbox.vintage_digests == before.vintage_digests
    assert loans.inbox.performance_digests != before.performance_digests


def test_the_digest_ignores_order_and_split(loans):
    rows = panel(range(3))
    before = put_panel(loans, *rows).take().performance_digests
    put_panel(put_panel(loans, *rows[:49:-1]), *rows[:50], name="p2.csv")
    assert loans.take().performance_digests == before


def test_snapshots_count_from_the_booking_month(lender):
    configure(lender, {"snapshot": "on", "booked": "booked"})
    loans = ["1,2024-01-30,approved,1,,,2024-02-02", "2,2024-01-30,approved,1,,,"]
    lender.put(csv(*loans, "3,2024-01-30,rejected,1,,,1900-01-01", header=HEADER + ",booked"))
    rows = [
        "1,31/01/2024,0,",
        "1,29/02/2024,0,",
        "1,31/03/2024,5,",
        "2,29/02/2024,0,",
        "2,31/03/2024,7,",
    ]
    lender.put(csv(*rows, *rows[-1:] * 20, header="id,on,dpd,state"), "p.csv")
    assert [(row[0], row[2], row[3], row[5]) for row in lender.performance()] == [
        *(("1", 0, 0, FEBRUARY), ("1", 1, 5, MARCH), ("2", 1, 0, FEBRUARY), ("2", 2, 7, MARCH))
    ]
    assert lender.quarantine() == [(2, "snapshot")]
    assert lender.column("_booked") == {"1": FEBRUARY, "2": None, "3": None}


@pytest.mark.parametrize(
    "late", [panel([3], loans=20), panel([3, 4], dpd="")], ids=["half", "padding"]
)
def test_a_last_month_that_is_not_whole_is_out_of_scope(loans, late):
    put_panel(loans, *panel(range(3)), *late)
    assert (loans.counts(1)["out_of_scope"], loans.inbox.as_of) == (len(late), MARCH)
    assert any("after 2024-03" in warning for warning in loans.inbox.warnings)


def test_a_missing_month_stops_by_name_and_each_mend_works(loans):
    put_panel(loans, *panel([0, 1, 3, 4]))
    with pytest.raises(InputError, match=r"performance of 2024-03 is missing.*`as_of: 2024-02`"):
        loans.take()
    assert len(configure(loans, as_of="2024-02").performance()) == 80
    assert configure(loans, accept_incomplete=["2024-03"]).take().as_of == date(2024, 5, 1)


def test_as_of_beyond_the_files_stops(loans):
    with pytest.raises(InputError, match="performance of 2024-03 is missing"):
        put_panel(configure(loans, as_of="2024-06"), *panel(range(2))).take()


def test_a_file_that_matches_no_loan_stops(loans):
    with pytest.raises(InputError, match=r"p.csv matches no loan.*'0'.*'A000'"):
        put_panel(loans, "0,0,0,open", "1,0,0,open").take()


def test_without_performance_rows_as_of_is_the_latest_application_month(loans):
    assert (loans.performance(), loans.inbox.as_of) == ([], JANUARY)
    assert "no file matches 'inbox/p*'" in loans.inbox.warnings[0]
    assert (put_panel(loans).performance(), loans.inbox.as_of) == ([], JANUARY)


def test_a_vintage_that_never_reports_is_named(loans):
    put_panel(loans.put(csv("B1,2024-02-01,approved,1,,"), "a2.csv"), "B1,0,0,wo")
    assert loans.take().warnings == [
        "No loan of 2024-01 has performance rows, or a label, though later loans do."
    ]
