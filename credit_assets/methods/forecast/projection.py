"""Run young loans forward through the chain, to each label's rate and its uncertainty.

Forwards, the chain gives the weight that ends in each state, and so the rate. Backwards, it gives
what a loan in each state is worth to that rate, and so the two parts of its variance: the loans'
luck, and the doubt about the chain's coefficients.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from credit_assets.methods.division import ratio
from credit_assets.methods.forecast.book import Book
from credit_assets.methods.forecast.chain import Chain
from credit_assets.methods.forecast.intervals import interval
from credit_assets.methods.forecast.loans import Codes, Outcome
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import Flags
from credit_assets.methods.ridge import one_thread

FIGURES = ("forecast", "lower", "upper", "observed_so_far")


def project(
    book: Book, outcomes: Sequence[Outcome], as_of: int, through: int, confidence: float, bases: int
) -> Floats:
    """The `FIGURES` by basis, vintage and label, as they stood in the month `as_of`.

    They are NaN for vintages after `through`, for closed windows, and where no arrears are known.
    """
    results = np.full((len(FIGURES), bases, len(book.loans.months), len(outcomes)), np.nan)
    taken = book.steps_taken(as_of)
    present = (book.loans.months[book.vintage] <= through) & book.weight[0].any(axis=1)
    if not taken[present].any() or (taken[present] == len(book.mobs)).all():
        return results
    with one_thread():
        chain = Chain(book, as_of, present)
        for mob in {outcome.mob or 0 for outcome in outcomes}:
            window = book.window(mob)
            young = np.unique(book.vintage[chain.cohorts][taken[chain.cohorts] < window])
            if not young.size:
                continue
            places = [place for place, outcome in enumerate(outcomes) if outcome.mob == mob]
            verdicts = _Verdicts.of(book, [outcomes[place] for place in places])
            future = _Future(chain, young, window)
            for basis in range(bases):
                figures = future.figures(verdicts, basis, confidence)
                results[:, basis, young[:, None], places] = figures
    return results


class _Verdicts(NamedTuple):
    """By state and label, what becomes of a loan whose window closes in that state."""

    bad: Flags
    labelled: Flags
    final: Flags  # no later month can change the label
    in_play: Flags  # it has a label, or may yet get one

    @classmethod
    def of(cls, book: Book, outcomes: Sequence[Outcome]) -> Self:
        states, rules = book.states, [outcome.rule for outcome in outcomes if outcome.rule]
        labels = np.column_stack([states.labels(rule, not book.columns) for rule in rules])
        labelled = ~np.isnan(labels)
        final = np.column_stack([states.is_final(rule) for rule in rules]) & labelled
        return cls(labels == 1, labelled, final, labelled | ~states.silent[:, None])

    def bounds(self, held: Floats) -> tuple[Floats, Floats]:
        """The lowest and the highest rate that loans `held` in these states can still reach."""
        surely_bad, surely_good = (
            np.nan_to_num(ratio(held @ (self.final & side), held @ self.in_play))
            for side in (self.bad, ~self.bad)
        )
        return surely_bad, 1 - surely_good


class _Slips(NamedTuple):
    """By step, cohort, segment and slip."""

    chance: Floats  # for a loan that has made the slips before it
    reach: Floats  # the chance of it and of all those before it
    flow: Floats  # the weight that makes it


class _Future:
    """The way of some vintages' cohorts to the end of one window."""

    def __init__(self, chain: Chain, vintages: Codes, window: int) -> None:
        book, self.chain = chain.book, chain
        self.cohorts = chain.cohorts[np.isin(book.vintage[chain.cohorts], vintages)]
        self.vintage = np.searchsorted(vintages, book.vintage[self.cohorts])
        self.by_vintage = np.eye(len(vintages))[self.vintage].T  # sums the cohorts
        self.taken = np.minimum(chain.steps_taken[self.cohorts], window)
        self.steps = range(self.taken.min(), window)
        self.to_come = np.arange(window)[:, None] >= self.taken  # by step and cohort

        # The design has a row for each slip that a cohort can make in a step to come.
        possible = self.to_come[..., None].repeat(len(chain.source), axis=2)
        self.step, self.cohort, self.slip = np.nonzero(possible)
        self.design = chain.design(self.step, self.cohorts[self.cohort], self.slip)

    def figures(self, verdicts: _Verdicts, basis: int, confidence: float) -> Floats:
        """The `FIGURES` by vintage and label."""
        places = zip(self.cohorts, self.taken, strict=True)
        holdings = [self.chain.book.holdings(cohort, taken, basis) for cohort, taken in places]
        held, held_squared = np.stack(holdings, axis=1)  # by cohort, segment and state
        ending, slips = self._run_forward(held, basis)
        now, ending = self.by_vintage @ held.sum(axis=1), self.by_vintage @ ending.sum(axis=1)
        labelled = ending @ verdicts.labelled
        forecast = ratio(ending @ verdicts.bad, labelled)

        # A rate's error is that of the sum of bad − forecast × labelled, divided by the labelled.
        excess = verdicts.bad - np.nan_to_num(forecast)[self.vintage, None] * verdicts.labelled
        of_one_loan, by_log_odds = self._run_backward(excess, slips)
        luck = self.by_vintage @ (held_squared[..., None] * of_one_loan).sum(axis=(1, 2))
        variance = ratio(self.chain.dispersion * luck + self._doubt(by_log_odds), labelled**2)

        one_loan = ratio(self.by_vintage @ held_squared.sum(axis=(1, 2)), now.sum(axis=1) ** 2)
        ends = interval(forecast, variance, *verdicts.bounds(now), one_loan[:, None], confidence)
        so_far = ratio(now @ verdicts.bad, now @ verdicts.labelled)
        return np.array([forecast, *ends, so_far]).clip(0, 1)

    def _run_forward(self, held: Floats, basis: int) -> tuple[Floats, _Slips]:
        """What is `held` at the window's end, and the slips on the way."""
        chain, held = self.chain, held.copy()
        traits = chain.traits[basis][:, self.cohorts[self.cohort]]
        chance = np.ones((*self.to_come.shape, chain.book.segments, len(chain.source)))
        chance[self.step, self.cohort, :, self.slip] = chain.chances(self.design, self.slip, traits)
        reach, flow = chain.reach(chance), np.zeros_like(chance)
        for step in self.steps:
            moving = self.to_come[step]
            flow[step, moving] = slipping = held[moving] @ chain.leaves.T * reach[step, moving]
            held[moving] = held[moving] @ chain.otherwise[step] + slipping @ chain.shift[step]
        return held, _Slips(chance, reach, flow)

    def _run_backward(self, final: Floats, slips: _Slips) -> tuple[Floats, Floats]:
        """For a `final` value by cohort, state and label: its variance for one loan, by cohort,
        segment, present state and label, and its total's derivative by each row's log-odds."""
        chain = self.chain
        mean = final[:, None].repeat(chain.book.segments, axis=1)
        square = mean**2
        derivative = np.zeros((*self.to_come.shape, len(chain.source), final.shape[-1]))
        for step in reversed(self.steps):
            moving = self.to_come[step]
            chance, reach, flow = (each[step, moving, ..., None] for each in slips)
            # A likelier slip makes every slip beyond it likelier too.
            gain = chain.leads_to @ (flow * (chain.shift[step] @ mean[moving]))
            derivative[step, moving] = (gain * (1 - chance)).sum(axis=1)
            for value in mean, square:
                by_slipping = chain.leaves.T @ (reach * (chain.shift[step] @ value[moving]))
                value[moving] = chain.otherwise[step] @ value[moving] + by_slipping
        return square - mean**2, derivative[self.step, self.cohort, self.slip]

    def _doubt(self, by_log_odds: Floats) -> Floats:
        """By vintage and label, the variance from not knowing the coefficients (delta method)."""
        model, vintages = self.chain.model, len(self.by_vintage)
        # Each vintage gets columns of its own, so that one pass gives all their gradients.
        columns = self.design.columns + model.size * self.vintage[self.cohort]
        apart = self.design._replace(columns=columns)
        gradients = np.array([apart.gather(rows, vintages * model.size) for rows in by_log_odds.T])
        gradients = gradients.reshape(-1, vintages, model.size)
        return ((gradients @ model.covariance) * gradients).sum(axis=-1).T
