"""Run young loans forward through the chain, to each label's rate and its uncertainty."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv

from credit_assets.methods.division import ratio
from credit_assets.methods.forecast.book import Book
from credit_assets.methods.forecast.chain import Chain
from credit_assets.methods.forecast.loans import (
    Codes,
    Outcome,
)
from credit_assets.methods.inputs import Floats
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
            vintages = np.unique(book.vintage[chain.cohorts][taken[chain.cohorts] < window])
            if vintages.size:
                labels = [place for place, outcome in enumerate(outcomes) if outcome.mob == mob]
                future = _Future(chain, [outcomes[place] for place in labels], vintages, window)
                for basis in range(bases):
                    results[:, basis, vintages[:, None], labels] = future.figures(basis, confidence)
    return results


class _Future:
    """Some vintages' way to the end of one window.

    Axes are named c (cohort), g (segment), s (state), j (slip), l (label) and v (vintage).
    """

    def __init__(
        self, chain: Chain, outcomes: Sequence[Outcome], vintages: Codes, window: int
    ) -> None:
        book, states = chain.book, chain.book.states
        self.chain, self.window = chain, window
        self.cohorts = chain.cohorts[np.isin(book.vintage[chain.cohorts], vintages)]
        self.vintage = np.searchsorted(vintages, book.vintage[self.cohorts])
        self.members = np.eye(len(vintages))[self.vintage].T
        self.taken = np.minimum(chain.steps_taken[self.cohorts], window)

        rules = [outcome.rule for outcome in outcomes if outcome.rule]
        labels = np.column_stack([states.labels(rule, not book.columns) for rule in rules])
        self.bad, self.labelled = labels == 1, ~np.isnan(labels)
        self.final = np.column_stack([states.is_final(rule) for rule in rules]) & self.labelled
        self.in_play = self.labelled | ~states.silent[:, None]

        self.to_come = np.arange(window)[:, None] >= self.taken
        self.step, self.place, self.slip = np.nonzero(
            self.to_come[..., None].repeat(len(chain.source), axis=2)
        )
        self.design = chain.design(self.step, self.cohorts[self.place], self.slip)

    def figures(self, basis: int, confidence: float) -> Floats:
        chain, cohorts = self.chain, zip(self.cohorts, self.taken, strict=True)
        held, held_squared = np.stack([chain.book.holdings(*at, basis) for at in cohorts], axis=1)
        traits = chain.traits[basis][:, self.cohorts[self.place]]
        chance = np.ones((*self.to_come.shape, held.shape[1], len(chain.source)))
        chance[self.step, self.place, :, self.slip] = chain.chances(self.design, self.slip, traits)
        reach = chain.reach(chance)

        ending, flows = self._run_forward(held, reach)
        now, ending = self.members @ held.sum(axis=1), self.members @ ending.sum(axis=1)
        labelled = ending @ self.labelled
        forecast = ratio(ending @ self.bad, labelled)

        # A rate's error is that of the sum of bad − forecast × labelled, divided by the labelled.
        excess = self.bad - np.nan_to_num(forecast)[self.vintage, None] * self.labelled
        mean, square, by_log_odds = self._run_backward(excess, chance, reach, flows)
        luck = np.einsum("cgs,cgsl->cl", held_squared, square - mean**2)
        variance = chain.dispersion * self.members @ luck + self._doubt(by_log_odds)

        in_play = now @ self.in_play
        floor = np.nan_to_num(ratio(now @ (self.final & self.bad), in_play))
        ceiling = 1 - np.nan_to_num(ratio(now @ (self.final & ~self.bad), in_play))
        squared = self.members @ held_squared.sum(axis=(1, 2))
        one_loan = ratio(squared, now.sum(axis=1) ** 2)[:, None]
        ends = interval(
            forecast, ratio(variance, labelled**2), floor, ceiling, one_loan, confidence
        )
        return np.array([forecast, *ends, ratio(now @ self.bad, now @ self.labelled)]).clip(0, 1)

    def _run_forward(self, held: Floats, reach: Floats) -> tuple[Floats, Floats]:
        """The weight in each state at the window's end, and the weight making each slip."""
        chain, held, flows = self.chain, held.copy(), np.zeros_like(reach)
        for step in range(self.taken.min(), self.window):
            moving = self.to_come[step]
            flows[step, moving] = flow = held[moving] @ chain.leaves.T * reach[step, moving]
            held[moving] = held[moving] @ chain.otherwise[step] + flow @ chain.shift[step]
        return held, flows

    def _run_backward(
        self, value: Floats, chance: Floats, reach: Floats, flows: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The mean and mean square of a final `value` from each present state, and the derivative
        of its total by the log-odds of every slip to come."""
        chain, labels = self.chain, value.shape[-1]
        values = np.concatenate([value, value**2], axis=-1)[:, None].repeat(reach.shape[2], axis=1)
        derivatives = np.zeros((*self.to_come.shape, reach.shape[-1], labels))
        for step in reversed(range(self.taken.min(), self.window)):
            moving = self.to_come[step]
            gain = chain.shift[step] @ values[moving]
            onward = chain.leads_to @ (flows[step, moving, ..., None] * gain[..., :labels])
            derivatives[step, moving] = (onward * (1 - chance[step, moving, ..., None])).sum(axis=1)
            slipping = chain.leaves.T @ (reach[step, moving, ..., None] * gain)
            values[moving] = chain.otherwise[step] @ values[moving] + slipping
        by_log_odds = derivatives[self.step, self.place, self.slip]
        return values[..., :labels], values[..., labels:], by_log_odds

    def _doubt(self, by_log_odds: Floats) -> Floats:
        """The variance that comes from not knowing the coefficients, by the delta method."""
        model, vintages = self.chain.model, len(self.members)
        apart = self.design._replace(
            columns=self.design.columns + model.size * self.vintage[self.place]
        )
        gradients = np.array([apart.gather(rows, vintages * model.size) for rows in by_log_odds.T])
        gradients = gradients.reshape(-1, vintages, model.size)
        return ((gradients @ model.covariance) * gradients).sum(axis=-1).T


def interval(
    mean: Floats,
    variance: Floats,
    floor: Floats,
    ceiling: Floats,
    one_loan: Floats,
    confidence: float,
) -> tuple[Floats, Floats]:
    """The central interval of a beta distribution on [floor, ceiling] with these moments.

    Loans come whole, so an end within half a loan of its bound is the bound.
    """
    room = ceiling - floor
    share = np.nan_to_num(ratio(mean - floor, room)).clip(1e-9, 1 - 1e-9)
    size = (share * (1 - share) * room**2 / variance.clip(1e-18) - 1).clip(0.01, 1e10)
    lower, upper = (
        floor + room * betaincinv(share * size, (1 - share) * size, (1 + side * confidence) / 2)
        for side in (-1, 1)
    )
    lower = np.where(lower - floor < one_loan / 2, floor, lower)
    upper = np.where(ceiling - upper < one_loan / 2, ceiling, upper)
    return np.minimum(lower, mean), np.maximum(upper, mean)
