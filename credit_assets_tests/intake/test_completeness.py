import numpy as np
import pytest

from credit_assets.methods.completeness import judge_months

MOBS = np.arange(60)


def book(cohorts, last, cap=59, size=1000, kept=0.97, first=0, only=None):
    """Loans by cohort and MOB, reported up to the month `last`."""
    random = np.random.default_rng(0)
    loans = np.zeros((cohorts, len(MOBS)), dtype=int)
    loans[:, 0] = size
    for mob in MOBS[1:]:
        loans[:, mob] = random.binomial(loans[:, mob - 1], kept(mob) if callable(kept) else kept)
    reported = (first <= MOBS) & (cap >= MOBS) & np.isin(MOBS, only or MOBS)
    return loans * reported * (month_of(loans) <= last)


def month_of(loans):
    return np.arange(len(loans))[:, None] + MOBS


def verdict(loans):
    months = judge_months(loans, month_of(loans)[loans > 0].max() + 1)
    latest = max(place for place, month in enumerate(months) if month.may_be_latest)
    return latest, [place for place in range(latest) if months[place].incomplete]


BOOKS = {
    "open": (book(24, 23), 23),
    "ends at MOB 12": (book(24, 35, cap=12), 35),
    "two vintages to MOB 12": (book(2, 13, cap=12), 13),
    "one vintage": (book(1, 12), 12),
    "from MOB 1": (book(12, 11, first=1), 11),
    "short loans": (book(24, 23, kept=0.7), 23),
    "a term ends at MOB 6": (book(4, 12, kept=lambda mob: 0.4 if mob == 7 else 0.98), 12),
    "small": (book(24, 23, size=6), 23),
    "only MOB 3, 6 and 12": (book(24, 23, only=[3, 6, 12]), 23),
}


@pytest.mark.parametrize("name", BOOKS)
def test_a_whole_panel_is_complete(name):
    loans, last = BOOKS[name]
    assert verdict(loans) == (last, [])


@pytest.mark.parametrize("name", BOOKS)
@pytest.mark.parametrize("delivered", [0, 0.5])
def test_a_gap_is_found_in_the_middle_and_cut_off_at_the_end(name, delivered):
    loans, last = BOOKS[name]

    def with_gap(month):
        return np.where(month_of(loans) == month, loans * delivered, loans).astype(int)

    assert verdict(with_gap(last - 3)) == (last, [last - 3])
    assert verdict(with_gap(last)) == (last - 1, [])


@pytest.mark.parametrize("name", BOOKS)
def test_stray_rows_do_not_move_the_latest_month(name):
    loans, last = BOOKS[name]
    loans = loans.copy()
    loans[0, [last + 1, last + 2, last + 3, 59]] += 1
    assert verdict(loans) == (last, [])


def test_a_panel_that_begins_long_after_the_loans_is_complete():
    loans = book(24, 23)
    assert verdict(loans * (month_of(loans) >= 18)) == (23, [])


def test_a_panel_of_one_mob():
    assert verdict(book(24, 23, only=[12])) == (23, [])
