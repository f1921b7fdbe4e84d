"""One cohort's open loans, run through the chain to their ends."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from credit_assets.methods.division import ratio
from credit_assets.methods.forecast.loans import Codes
from credit_assets.methods.inputs import Floats
from credit_assets.methods.loss.hazards import NODES, Hazards
from credit_assets.methods.loss.lives import DEFAULT_DPD, WORKOUT_MONTHS

YEAR = 12
_FADING_MONTHS = 12


class Scenario(NamedTuple):
    """The odds of falling behind are `odds` times the base's for `months`, and then fade back."""

    name: str
    odds: float = 1.0
    months: int = YEAR
    weight: float = 0.0

    def shift(self, ahead: Codes) -> Floats:
        """What it adds to the log-odds, so many months from now."""
        strength = (1 - (ahead - self.months) / _FADING_MONTHS).clip(0, 1)
        return np.log(self.odds) * strength * (ahead > 0)


class Curves(NamedTuple):
    """Chances by scenario, kind of loan and step. A kind is a node, a term and a present state."""

    write_off: Floats
    write_off_of_year: Floats  # of those loans only that default within twelve months
    default: Floats  # for the first time from now
    up_to_date: Floats
    in_arrears: Floats


class RunOff:
    """Axes are h (step), x (scenario), n (node), t (term), k (present state) and s (state)."""

    def __init__(
        self, hazards: Hazards, cohort: int, terms: Codes, starts: Codes, as_of: int, hidden: int
    ) -> None:
        """`hidden` is the months for which a loan is behind unseen; 0 if arrears are reported."""
        book, states = hazards.book, hazards.book.states
        self.hazards, self.cohort, self.hidden = hazards, cohort, hidden
        self.terms, self.starts, self.seen = terms, starts, int(book.seen[cohort])
        self.unseen = min(as_of - int(book.start[cohort]) - self.seen, len(book.mobs))
        last = max(terms.max(), self.seen) + max(WORKOUT_MONTHS, hidden)
        self.steps = np.arange(self.seen + 1, last + 1)
        self.ahead = self.steps - self.seen - self.unseen
        self.slips = hazards.slips(cohort, self.steps)
        self.repay, self._repay_design = hazards.repayments(cohort, self.steps, terms, hidden)

        self.lost = states.worst == states.top
        self.in_default = self.lost | (states.first_days[states.latest] > DEFAULT_DPD)
        self.current = (states.latest == 0) & ~states.silent

    def curves(self, scenarios: Sequence[Scenario]) -> Curves:
        shift = np.column_stack([each.shift(self.ahead - self.hidden) for each in scenarios])
        shift = shift[..., None, None] * self.hazards.chain.is_miss
        moves = self.hazards.moves(self.steps, expit(self.slips.log_odds[:, None] + shift))
        # Three copies of each loan: followed whole, only if it defaults within the year, and only
        # until it defaults.
        kept = np.ones((len(self.steps), 3, len(self.lost))) * ~self.lost
        kept[self.ahead >= YEAR, 1] *= self.in_default
        kept[:, 2] *= ~self.in_default
        seen = self._forward(moves, self.repay, kept, self.starts)
        shape = (len(scenarios), -1, len(self.steps))
        pairs = (0, 0), (1, 0), (2, 1), (0, 2), (0, 3)
        return Curves(
            *(
                np.moveaxis(seen[:, :, :, copy, ..., figure], 0, -1).reshape(shape)
                for copy, figure in pairs
            )
        )

    def missed_at_write_off(self) -> Floats:
        """By kind and step, the mean payments that a loan written off then has missed.

        One that goes bankrupt while up to date owes less than one that has slid for months.
        """
        shape = (NODES, len(self.terms), len(self.starts), len(self.lost))
        missed = self.hazards.book.states.latest + 1
        falls = (self._base_moves @ self.lost)[..., None] * np.c_[missed, np.ones(len(missed))]
        staying = (1 - self.repay[..., None, None] * self.current) * ~self.lost
        held = np.broadcast_to(np.eye(shape[-1])[self.starts], shape).reshape(NODES, -1, shape[-1])
        sums = np.zeros((len(self.steps), *held.shape[:2], 2))
        for step, move in enumerate(self._base_moves):
            sums[step] = held @ falls[step]
            held = ((held @ move).reshape(shape) * staying[step]).reshape(held.shape)
        mean = ratio(sums[..., 0], sums[..., 1], empty=1)
        return mean.reshape(len(self.steps), -1).T

    @cached_property
    def _base_moves(self) -> Floats:
        return self.hazards.moves(self.steps, expit(self.slips.log_odds))

    def default_expected_at_booking(self) -> Floats:
        """By node and term: the chance of a default in the months now left, as it seemed then."""
        hazards, steps = self.hazards, np.arange(1, self.steps[-1] + 1)
        chance = expit(hazards.slips(self.cohort, steps, at_booking=True).log_odds)
        repay, _ = hazards.repayments(self.cohort, steps, self.terms, self.hidden)
        kept = np.tile(~self.in_default, (len(steps), 1, 1))
        moves = hazards.moves(steps, chance[:, None])
        seen = self._forward(moves, repay, kept, np.zeros(1, dtype=np.int64))[:, 0, :, 0, :, 0]
        lost, default, up_to_date, in_arrears = np.moveaxis(seen, -1, 0)
        performing = (up_to_date + in_arrears + lost - default)[self.seen - 1] if self.seen else 1
        return default[self.seen :].sum(axis=0) / np.maximum(performing, 1e-12)

    def _forward(self, moves: Floats, repay: Floats, kept: Floats, starts: Codes) -> Floats:
        """By h, x, n, copy, t and k: the chance to be lost, in default, up to date and behind."""
        scenarios, count = moves.shape[1], len(self.lost)
        shape = (scenarios, NODES, kept.shape[1], len(self.terms), len(starts), count)
        held = np.broadcast_to(np.eye(count)[starts], shape)
        figures = np.array([self.lost, self.in_default, self.current, ~self.current & ~self.lost])
        figures = np.ascontiguousarray(figures.T, dtype=np.float64)
        staying = 1 - repay[:, :, None, :, None, None] * self.current
        seen = np.empty((len(moves), np.prod(shape[:-1]), 4))
        for step, move in enumerate(moves):
            held = (held.reshape(scenarios, NODES, -1, count) @ move).reshape(shape)
            held *= staying[step]
            np.matmul(held.reshape(-1, count), figures, out=seen[step])
            held *= kept[step, :, None, None]
        return seen.reshape(len(moves), *shape[:-1], 4)

    def sensitivity(self, money: Floats, exposure: Floats) -> tuple[Floats, Floats]:
        """The derivatives of the base loss's logarithm by the coefficients of both models.

        `money` is what each kind of loan owes, and `exposure` the share of it at risk by h and t.
        """
        hazards, chain = self.hazards, self.hazards.chain
        chance = expit(self.slips.log_odds)
        moves, staying = self._base_moves, 1 - self.repay[..., None] * self.current
        held = money.reshape(NODES, len(self.terms), -1) @ np.eye(len(self.lost))[self.starts]
        before, worth = np.zeros((2, len(moves), *held.shape))
        for step, move in enumerate(moves):
            before[step] = held
            held = held @ move * staying[step] * ~self.lost
        value = np.zeros_like(held)
        for step in reversed(range(len(moves))):
            worth[step] = np.where(self.lost, exposure[step, :, None], value * staying[step])
            value = worth[step] @ moves[step].swapaxes(1, 2)
        total = max((before[0] * value).sum(), 1e-300)

        gain = worth @ chain.shift[self.steps].swapaxes(1, 2)[:, None]
        flows = (before[..., chain.source] * gain).sum(axis=2) * chain.reach(chance)
        by_slip = (flows @ chain.leads_to.T * (1 - chance)).sum(axis=1)
        by_repayment = -(before @ moves * worth) @ self.current * self.repay
        return (
            self.slips.design.gather(by_slip.ravel() / total, chain.model.size),
            self._repay_design.gather(by_repayment.ravel() / total, hazards.repayment.size),
        )
