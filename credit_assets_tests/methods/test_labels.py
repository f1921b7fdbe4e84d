import numpy as np
import pytest
from numpy.testing import assert_array_equal

from credit_assets.methods.labels import BadRule, LoanHistories

NAN = np.nan


@pytest.mark.parametrize(
    ("operator", "plain", "without_grey"),
    [
        (">", [0, 0, 0, 1], [0, NAN, NAN, 1]),
        (">=", [0, 0, 1, 1], [0, NAN, 1, 1]),
        ("<", [1, 1, 0, 0], [1, 1, 0, 0]),
        ("<=", [1, 1, 1, 0], [1, 1, 1, 0]),
    ],
)
def test_operators_and_grey_loans(operator, plain, without_grey):
    days = np.array([0, 1, 30, 31, NAN])
    assert_array_equal(BadRule(30, operator).label(days), [*plain, NAN])
    assert_array_equal(BadRule(30, operator, drop_grey=True).label(days), [*without_grey, NAN])


def test_an_unknown_operator_lists_the_allowed():
    with pytest.raises(ValueError, match=">, >=, <, <="):
        BadRule(30, "==")


@pytest.mark.parametrize(
    ("first_mobs", "ages", "usual"),
    [
        ([0] * 9 + [1], [9] * 10, 0),
        ([1] * 9 + [0], [9] * 10, 1),
        ([0] * 6 + [1] * 4, [9] * 10, 1),
        ([0] * 4 + [6] * 6, [9] * 10, 0),
        # The files begin when the first three vintages are already one to three months old.
        ([3, 2, 1, 0, 0], [9, 8, 7, 6, 5], 0),
        ([NAN], [9], 0),
    ],
)
def test_the_usual_start_of_a_history(first_mobs, ages, usual):
    unknown = np.full(len(ages), NAN)
    loans = LoanHistories(np.array(ages), np.array(first_mobs, float), unknown, unknown, unknown)
    assert loans.usual_first_mob == usual
