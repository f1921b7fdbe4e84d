"""The monthly chances of falling behind and of repaying early, at every age to a loan's end."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from credit_assets.methods.division import ratio
from credit_assets.methods.forecast.book import Book
from credit_assets.methods.forecast.chain import Chain
from credit_assets.methods.forecast.loans import Codes, sums
from credit_assets.methods.forecast.mixed_logit import Effect, MixedLogit, SparseDesign
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import Flags
from credit_assets.methods.loss.contracts import Contracts
from credit_assets.methods.loss.lives import WORKOUT_MONTHS, Lives

NODES = 10  # levels of risk at which the chain is run; each loan lies between two
_LAST_MONTHS = 12  # before its term, in which a loan grows likelier to be repaid
_ROUNDS = 12


class LifeBook(Book):
    """A book that reaches every loan's end, and knows the loans' terms.

    Loans that are off the book make no moves: early repayment has a model of its own.
    """

    def __init__(self, contracts: Contracts, lives: Lives) -> None:
        self.loans, self.states, self.columns = contracts.loans, lives.states, True
        self._term = contracts.term
        longest = np.where(lives.is_open, np.maximum(contracts.term, lives.seen), 0).max()
        self.mobs = np.arange(max(longest + 2 * WORKOUT_MONTHS, len(lives.reported)) + 1)
        self._count(lives.reported, np.ones(len(lives.seen), dtype=bool))
        self.moves[..., self.states.silence] = 0
        self.seen = np.zeros(len(self.start), dtype=np.int64)
        self.seen[self.cohort] = lives.seen
        self.moves = _by_month(self.moves, self.seen, lives.spacing)

    def banded_traits(self) -> list[tuple[Floats, list[Flags]]]:
        term = np.log(self._term)
        cuts = [term > term.mean()] if np.ptp(self._term) else []
        return [*super().banded_traits(), (term, cuts)]

    def steps_taken(self, as_of: int) -> Codes:
        return np.minimum(self.seen + 1, len(self.moves))


class Slips(NamedTuple):
    """A cohort's log-odds by step, node and slip, and their design by step and slip."""

    log_odds: Floats
    design: SparseDesign


class Hazards:
    """The vintage forecasts' chain, for loans of any risk, and a logit of early repayment.

    A loan's score, amount and term make one index: what they add to the log-odds of a first miss.
    Early repayment depends on that, the age, the term, the months left and the calendar.
    """

    def __init__(self, contracts: Contracts, lives: Lives, as_of: int) -> None:
        self.book = book = LifeBook(contracts, lives)
        self.chain = Chain(book, as_of, book.weight[0].any(axis=1), lifelong=True)
        self._index_loans(contracts.loans.weight * contracts.amount + 1e-12)
        self._fit_repayment(contracts, lives)

    def _index_loans(self, money: Floats) -> None:
        book, chain, cohorts = self.book, self.chain, len(self.book.start)
        traits = (np.array(book.loan_traits) - chain.centre[:, 0]) / chain.spread[:, 0]
        index = chain.slopes[:, 0] @ traits
        low, high = np.quantile(index, [0.001, 0.999])
        self.nodes = np.linspace(low, high + 1e-6, NODES)
        gap = self.nodes[1] - self.nodes[0]
        self.position = ((index - low) / gap).clip(0, NODES - 1 - 1e-9)

        # The other kinds of slip follow the index as far as their own slopes agree with it.
        total = sums(book.cohort, money, cohorts)
        means = np.array([sums(book.cohort, money * t, cohorts) / total for t in traits])
        within = traits - means[:, book.cohort]
        together = chain.slopes.T @ ((within * money) @ within.T) @ chain.slopes[:, 0]
        lean = (
            together / together[0] if together[0] > 1e-9 * money.sum() else np.eye(len(together))[0]
        )
        middle = means.T @ chain.slopes
        self._effects = middle[:, None] + (self.nodes - middle[:, :1])[..., None] * lean

        # A band's chance is above that of its mean loan, and a chord above the curve between two
        # nodes. Each would raise every loan's chance by half of a variance.
        in_band = ratio(np.bincount(book.cell, index), np.bincount(book.cell))[book.cell]
        self._effects -= (np.mean((index - in_band) ** 2) + gap**2 / 6) / 2 * lean**2

    def slips(self, cohort: int, steps: Codes, at_booking: bool = False) -> Slips:
        chain, count = self.chain, len(self.chain.kind)
        step, slip = np.repeat(steps, count), np.tile(np.arange(count), len(steps))
        design = chain.design(step, np.full(len(step), cohort), slip, at_booking)
        shared = chain.log_odds(design, slip).reshape(len(steps), 1, count)
        return Slips(shared + self._effects[cohort][:, chain.kind], design)

    def moves(self, steps: Codes, chance: Floats) -> Floats:
        """From state to state, for chances by step, any other axes, and slip."""
        chain, states = self.chain, self.book.states.count
        each = (chain.leaves[:, :, None] * chain.shift[steps][:, :, None]).reshape(
            len(steps), -1, states**2
        )
        slipped = chain.reach(chance).reshape(len(steps), -1, chance.shape[-1]) @ each
        moves = slipped + chain.otherwise[steps].reshape(len(steps), 1, -1)
        return moves.reshape(*chance.shape[:-1], states, states)

    def _fit_repayment(self, contracts: Contracts, lives: Lives) -> None:
        book, weight = self.book, contracts.loans.weight
        weight = weight * weight.sum() / (weight**2).sum()
        shape = (len(book.start), NODES, contracts.term.max() + 1)
        node = np.rint(self.position).astype(np.int64)
        cell, keys = pd.factorize(
            np.ravel_multi_index((book.cohort, node, contracts.term), shape), sort=True
        )
        cohort, node, term = np.unravel_index(keys, shape)
        steps = np.arange(len(lives.reported))
        trials = np.array([sums(cell, weight * (row == 0), len(keys)) for row in lives.reported])
        rows = np.flatnonzero(lives.repaid & (lives.ended < len(steps)))
        ended = lives.ended[rows].astype(np.int64)
        events = sums(ended * len(keys) + cell[rows], weight[rows], trials.size).reshape(
            trials.shape
        )
        trials, events = (_by_month(n, book.seen[cohort], lives.spacing) for n in (trials, events))
        step, at = np.nonzero((trials > 0) & (steps[:, None] > 0) & (steps[:, None] < term))
        trials, events = trials[step, at], np.minimum(events, trials)[step, at]

        self._usual_term = np.log(contracts.term).mean()
        self._base = logit((events.sum() + 0.01) / (trials.sum() + 1))
        months = np.ptp(book.start) + len(book.mobs)
        self.repayment = model = MixedLogit(
            {
                "base": Effect.independent(1, 2),
                "slopes": Effect.independent(2, 0.5),
                "age": Effect.random_walk(self.chain.clock, 0.2),
                "left": Effect.random_walk(np.log(np.arange(1, _LAST_MONTHS + 1)), 0.3),
                "month": Effect.independent(months, 0.05, learned=True),
                "cycle": Effect.fading(months, 0.15, memory=0.95),
            }
        )
        design = self._design(step, cohort[at], node[at], term[at])
        for done in range(_ROUNDS):
            chance = expit(self._base + design.times(model.mean))
            moved = model.step(design, events - trials * chance, trials * chance * (1 - chance))
            if done >= 3 and moved < 0.7:
                break

    def _design(self, step: Codes, cohort: Codes, node: Codes, term: Codes) -> SparseDesign:
        month = self.book.start[cohort] - self.book.start.min() + step
        return self.repayment.design(
            [
                ("base", 0 * step, 1),
                ("slopes", 0 * step, self.nodes[node]),
                ("slopes", 0 * step + 1, np.log(term) - self._usual_term),
                ("age", self.chain.knot[step], 1),
                ("left", (term - step).clip(1, _LAST_MONTHS) - 1, 1),
                ("month", month, 1),
                ("cycle", month, 1),
            ]
        )

    def repayments(
        self, cohort: int, steps: Codes, terms: Codes, grace: int
    ) -> tuple[Floats, SparseDesign]:
        """By step, node and term, the chance that a loan which is up to date leaves the book.

        It is certain to `grace` months after its term.
        """
        step, node, term = np.meshgrid(steps, np.arange(NODES), terms, indexing="ij")
        design = self._design(step.ravel(), np.full(step.size, cohort), node.ravel(), term.ravel())
        early = expit(self._base + design.times(self.repayment.mean)).reshape(step.shape)
        return np.where(step < term, early, step >= term + grace), design


def _by_month(counts: Floats, seen: Codes, spacing: int) -> Floats:
    """Counts by MOB and by something `seen` for so long, spread over the months between reports.

    Otherwise a quarterly panel would show two months in which nothing happens, and a terrible one.
    """
    if spacing == 1:
        return counts
    seen, column = np.minimum(seen, len(counts) - 1), np.arange(len(seen))
    last = np.minimum(np.arange(len(counts)).clip(1)[:, None] + spacing - 1, seen)
    last *= seen >= spacing
    so_far = counts.cumsum(axis=0)
    spread = (so_far[last, column] - so_far[(last - spacing).clip(0), column]).clip(0) / spacing
    spread[0] = counts[0]
    return spread
