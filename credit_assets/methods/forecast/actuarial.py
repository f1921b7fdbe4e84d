"""What an actuary would forecast from the same triangle: the yardsticks of every backtest."""

import numpy as np

from credit_assets.methods.division import ratio
from credit_assets.methods.forecast.book import Book
from credit_assets.methods.forecast.loans import Outcome, sums
from credit_assets.methods.inputs import Floats

YARDSTICKS = ("chain_ladder", "bornhuetter_ferguson")
_LATEST_VINTAGES = 12
_LEAST_DEVELOPED = 0.1


def actuarial_forecasts(book: Book, outcome: Outcome, as_of: int, expected: Floats) -> Floats:
    """The `YARDSTICKS` by vintage, as they stood in the month `as_of`.

    A vintage is as developed as the latest twelve to have passed each age say. Chain ladder divides
    its rate so far by that share, once it is a tenth; before, it gives `expected`, the bin rates'
    prediction. Bornhuetter–Ferguson adds the undeveloped share of `expected` to the rate so far.
    """
    assert outcome.rule is not None and outcome.mob is not None
    window, vintages = book.window(outcome.mob), len(book.loans.months)
    labels = book.states.labels(outcome.rule, not book.columns)[book.states.next]
    moves, weight = book.cohort_moves[:window], book.weight[0].sum(axis=1)
    bad, labelled = (np.tensordot(moves, labels >= least) for least in (1, 0))
    rates = np.nan_to_num(ratio(bad, labelled))  # by step and cohort
    taken = np.minimum(book.steps_taken(as_of), window)

    developed = np.ones(window + 1)
    for step in reversed(range(1, window)):
        passed = (taken > step) & (weight > 0)
        passed &= np.isin(book.vintage, np.unique(book.vintage[passed])[-_LATEST_VINTAGES:])
        before, after = rates[step - 1 : step + 1] @ (weight * passed)
        developed[step] = developed[step + 1] * (before / after if after else 1)
    developed[0] = 0

    so_far = np.where(taken > 0, rates[taken - 1, np.arange(len(taken))], 0)
    share, prior = developed[taken], expected[book.vintage]
    ladder = np.where(share >= _LEAST_DEVELOPED, ratio(so_far, share), prior)
    total = sums(book.vintage, weight, vintages)
    by_cohort = ladder, so_far + (1 - share) * prior
    return np.array([ratio(sums(book.vintage, weight * f, vintages), total) for f in by_cohort])
