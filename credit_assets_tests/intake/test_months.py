"""A month that is added to what intake has kept gives what reading everything afresh gives."""

import shutil
from datetime import date

import pytest

from credit_assets.intake import matching, vintage_panel
from credit_assets_tests.intake.lender import csv

COLUMNS = {"id": "id", "date": "date", "decision": "decision", "dpd": "dpd", "mob": "mob"}
LOANS, LAST_MOB = 30, 1


def applications(month, numbers=range(LOANS), decision="approved", dated=None):
    return csv(*(f"{month}-{n},2024-0{dated or month}-05,{decision},1,OWN," for n in numbers))


def performance(month, dpd=0, more=()):
    vintages = range(max(1, month - LAST_MOB), month + 1)
    rows = [f"{v}-{n},{month - v},{dpd + n % 3}" for v in vintages for n in range(LOANS)]
    return csv(*rows, *more, header="id,mob,dpd")


@pytest.fixture
def book(lender):
    """Three months, of which the first reports on a loan whose application has not come."""
    lender.configure(
        vintages={"first": "2024-01", "last": "2024-04"},
        columns=COLUMNS,
        labels={"mob": [1], "dpd": [30]},
        performance=["inbox/p*"],
    )
    for month in (1, 2, 3):
        lender.put(applications(month), f"a{month}.csv")
        lender.put(performance(month, more=["1-99,0,5"] * (month == 1)), f"p{month}.csv")
    lender.take()
    return lender


def test_a_new_month_leaves_old_files_and_finished_vintages_alone(book, monkeypatch):
    before, sorted_rows, settled = book.inbox, [], []
    sort, slots = matching.Matcher._sort, vintage_panel.Slots
    monkeypatch.setattr(
        matching.Matcher, "_sort", lambda m, file: sorted_rows.append(len(file)) or sort(m, file)
    )
    monkeypatch.setattr(vintage_panel, "Slots", lambda *given: settled.append(1) or slots(*given))
    after = book.put(applications(4), "a4.csv").put(performance(4), "p4.csv").take()
    assert (sorted_rows, len(settled), after.as_of) == ([2 * LOANS], 2, date(2024, 4, 1))
    digests = before.performance_digests.items()
    assert [month.month for month, old in digests if old != after.performance_digests[month]] == [
        3,
        4,
    ]


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("a4.csv", applications(1, [99]), 151),
        ("a4.csv", applications(1, [7], decision="rejected"), 148),
        ("a4.csv", applications(2, [7], dated=1), 150),
        ("p4.csv", performance(2, dpd=40), 150),
        ("p3.csv", csv(header="id,mob,dpd"), 90),
    ],
    ids=["late application", "no loan after all", "other vintage", "corrected DPD", "emptied"],
)
def test_a_change_to_the_past_reaches_what_was_kept(book, name, content, rows):
    before = book.performance()
    kept = book.put(content, name).performance(), book.inbox
    assert kept[0] != before
    assert len(kept[0]) == rows
    shutil.rmtree(book.project.state)
    assert (book.performance(), book.inbox) == kept


def test_a_lost_working_file_of_a_vintage_is_made_again(book):
    before = book.performance(), book.inbox
    for kind in ("*.json", "*.rows", "performance-*"):
        for path in set(book.inbox.folder.glob(kind)) - {book.inbox.folder / "manifest.json"}:
            path.write_bytes(path.read_bytes()[:-20])
        assert (book.performance(), book.inbox) == before
