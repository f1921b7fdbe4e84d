import random
from datetime import date, timedelta

import pytest

from credit_assets.errors import InputError
from credit_assets.project import columns as c
from credit_assets_tests.intake.lender import COLUMNS, csv

HEADER = "id,date,decision,customer,status"
BUREAU = {"files": "inbox/bureau*", "key": "customer"}
DATED = BUREAU | {"dated": "pulled"}


def applying(lender, *joins, rows=40, **sections):
    """Application n is customer n's, on 20 January."""
    lines = [f"A{n},2024-01-20,approved,C{n},good" for n in range(rows)]
    return lender.configure(joins=list(joins), **sections).put(csv(*lines, header=HEADER))


def customers(rows=40):
    return csv(*(f"C{n},{n},OWN" for n in range(rows)), header="customer,income,home")


def test_a_dated_join_takes_the_latest_row_that_was_known_on_the_day(lender):
    draw = random.Random(0)
    days = [date(2024, 1, 1) + timedelta(n) for n in range(50)]
    applied = [(n, draw.choice(days), draw.randrange(60)) for n in range(400)]
    pulls = draw.sample([(who, day) for who in range(5, 70) for day in days], 300)
    lender.put(csv(*(f"{n},{day},rejected,{who}," for n, day, who in applied), header=HEADER))
    rows = [f"{who},{day},{n},H{n % 3}" for n, (who, day) in enumerate(pulls)]
    for part in range(2):
        lender.put(csv(*rows[part::2], header="customer,pulled,income,home"), f"bureau{part}.csv")

    def latest(who, day):
        known = [(when, n) for n, (whose, when) in enumerate(pulls) if whose == who and when <= day]
        return max(known)[1] if known else None

    expected = {str(n): latest(who, day) for n, day, who in applied}
    assert lender.configure(joins=[DATED]).column("income") == expected
    assert lender.column("home") == {
        k: None if n is None else f"H{n % 3}" for k, n in expected.items()
    }
    assert lender.counts() == {"for_joins": 150, "title_footer": 1}
    lost = list(expected.values()).count(None)
    assert f"{lost} of 400 applications have no row" in " ".join(lender.inbox.messages)


def test_a_join_is_read_by_its_own_source(lender):
    source = DATED | {
        **{"header": ["Kunde", "pulled", "income", "home"], "rename": {"Kunde": "customer"}},
        **{"decimal": ",", "date_format": "sas", "missing": ["."]},
        "values": {"home": {"1": "OWN"}},
    }
    applying(lender, source, rows=2).put("C0;23395;1.234,5;1\nC1;23300;.;.\nC0;23396;9;2", "bureau")
    assert [(row["income"], row["home"]) for row in lender.rows()] == [
        (1234.5, "OWN"),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("join", "name", "place"),
    [(BUREAU, "bureau.csv", "bureau.csv, line 42"), (BUREAU, "bureau2.csv", "bureau2.csv, line 2")],
)
def test_a_key_with_rows_that_differ_is_an_error_that_quotes_no_cell(lender, join, name, place):
    applying(lender, join).put(customers(), "bureau.csv")
    lender.put(customers(40 * (name == "bureau.csv")) + "C7,7001,OWN\n", name)
    with pytest.raises(
        InputError, match=f"line 9 and inbox/{place} have the same customer"
    ) as error:
        lender.take()
    assert "C7" not in str(error.value) and "7001" not in str(error.value)


def test_two_rows_of_one_day_are_an_error_too(lender):
    rows = csv("C0,2024-01-02,1,OWN", "C0,2024-01-02,2,OWN", header="customer,pulled,income,home")
    with pytest.raises(InputError, match="same customer and pulled"):
        applying(lender, DATED).put(rows, "bureau.csv").take()


def test_a_row_given_twice_counts_once(lender):
    applying(lender, BUREAU).put(customers(), "bureau.csv").put(customers(3), "bureau2.csv")
    assert lender.column("income") == {f"A{n}": n for n in range(40)}
    assert lender.counts(1) == {"repeated": 3, "title_footer": 1}


def test_an_unreadable_joined_cell_quarantines_its_application_and_says_where_it_is(lender):
    applying(lender, BUREAU).put(customers().replace("C3,3,", "C3,lots,"), "bureau.csv")
    assert lender.quarantine("file", "line", "rule", "value") == [
        ("inbox/a.csv", 5, "number", "lots (inbox/bureau.csv, line 5)")
    ]


def test_an_empty_key_joins_nothing(lender):
    applying(lender, BUREAU).put(customers().replace("C9,", ","), "bureau.csv")
    lender.put(csv("B,2024-01-20,rejected,,", header=HEADER), "a2.csv")
    assert lender.column("income")["B"] is None
    assert lender.quarantine("file", "rule") == [("inbox/bureau.csv", "required")]


def test_keys_may_have_several_columns_or_come_from_an_earlier_join(lender):
    regions = {"files": "inbox/regions.csv", "key": ["region", "decision"]}
    applying(lender, BUREAU, regions, rows=3)
    lender.put(csv("C0,1,N", "C1,2,S", "C2,3,", header="customer,income,region"), "bureau.csv")
    rows = ("N,approved,OWN", "N,rejected,BOAT", "S,approved,RENT")
    lender.put(csv(*rows, header="region,decision,home"), "regions.csv")
    assert lender.column("home") == {"A0": "OWN", "A1": "RENT", "A2": None}


def test_one_file_may_be_joined_by_two_keys(lender):
    partner = BUREAU | {"key": "partner", "rename": {"customer": "partner", "income": "theirs"}}
    lender.configure(joins=[BUREAU, partner], features={"income": "number", "theirs": "number"})
    lender.put(csv("A,2024-01-20,approved,C1,good,C2", header=f"{HEADER},partner"))
    (row,) = lender.put(customers(), "bureau.csv").rows()
    assert (row["income"], row["theirs"]) == (1, 2)


def test_the_applications_own_column_wins_but_two_joins_may_not_compete(lender):
    lender.configure(joins=[BUREAU]).put(customers(), "bureau.csv")
    lender.put(csv("A,2024-01-20,approved,C1,good,500", header=f"{HEADER},income"))
    assert lender.column("income") == {"A": 500}
    assert "applications' own is used" in " ".join(lender.inbox.messages)
    lender.configure(joins=[BUREAU, BUREAU | {"files": "inbox/crm.csv"}])
    with pytest.raises(InputError, match=r"both .* have a column 'home'"):
        lender.put(customers(), "crm.csv").take()


def test_an_outcome_may_be_joined_but_never_from_before_the_application(lender):
    lender.put(
        csv("A,2024-01-20,approved,C1,1,OWN", header="id,date,decision,customer,income,home")
    )
    lender.put(csv("C1,2024-01-01,bad,2.5", header="customer,pulled,status,lent"), "bureau.csv")
    (row,) = lender.configure(joins=[BUREAU], columns=COLUMNS | {"amount": "lent"}).rows()
    assert (row[c.OUTCOME], row[c.AMOUNT]) == ("bad", 2.5)
    with pytest.raises(InputError, match="no column 'status'"):
        lender.configure(joins=[DATED]).take()


@pytest.mark.parametrize(
    ("join", "content", "said"),
    [
        (BUREAU, customers().replace("C", "00"), "no application has a row"),
        (BUREAU, customers(0), "no application has a row"),
        (BUREAU, customers().replace("customer", "client"), "bureau.csv, line 1: there is no col"),
        (BUREAU | {"key": "client"}, customers().replace("customer", "client"), "a.csv, line 1"),
        (BUREAU | {"files": "inbox/b?.csv"}, customers(), "joins.files: no file matches"),
        (DATED, customers(), "no column 'pulled'"),
    ],
)
def test_a_join_that_cannot_work_stops_the_run(lender, join, content, said):
    with pytest.raises(InputError, match=said):
        applying(lender, join).put(content, "bureau.csv").take()


def test_a_group_without_rows_is_warned_of_until_its_file_arrives(lender):
    applying(lender, BUREAU).put(customers(), "bureau.csv")
    lines = [f"B{n},2024-02-03,rejected,C{n}," for n in range(40, 70)]
    january = (
        lender.put(csv(*lines, header=HEADER), "a2.csv").take().vintage_digests[date(2024, 1, 1)]
    )
    assert (
        "most of the rejected applications and those of 2024-02 have no row"
        in lender.inbox.warnings[0]
    )
    assert lender.put(customers(70), "bureau2.csv").column("income")["B69"] == 69
    assert not lender.inbox.warnings
    assert lender.inbox.vintage_digests[date(2024, 1, 1)] == january


def test_new_applications_leave_the_other_files_parsed(lender):
    applying(lender, BUREAU).put(customers(), "bureau.csv").take()
    lender.put(csv("B,2024-02-03,rejected,C5,", header=HEADER), "a2.csv").take()
    assert lender.parsed == ["Reading files: inbox/a2.csv (1 of 1)"]
