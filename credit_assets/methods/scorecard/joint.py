"""The joint fit: all the bins' points together, by penalised backfitting.

A sweep visits the features in turn and takes a Newton step for each, so its cost is linear in rows
and in features.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from credit_assets.methods.binning.bins import Bins, Codes
from credit_assets.methods.binning.rules import Rules
from credit_assets.methods.binning.sums import Edges, first_best, sum_by
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats
from credit_assets.methods.scorecard.cells import Cells
from credit_assets.methods.scorecard.smoothing import Shape, best_shape, merge, smooth, terms_of
from credit_assets.methods.scorecard.training import Training

_BLOCK_ROWS = 16_384
_LONGEST_STEP = 1.5  # in log-odds; a longer Newton step may overshoot
_MOST_SWEEPS = 8
_MOST_TRUST = 3
# Sweeps end once one moves the fit by less than this χ², or this share of the information.
_SETTLED, _SETTLED_SHARE = 1.0, 0.002
# A small sample misjudges how features overlap, so each curve is drawn towards the one that it has
# alone. The share is this much for each feature, over the information; both have their limits.
_BLEND, _MOST_OVERLAPPING, _MOST_BLEND = 1.2, 20, 0.3


class Curve:
    """A feature's log-odds of bad in each of its cells. The last cell is that of unseen values."""

    def __init__(self, name: str, cells: Cells, rules: Rules, data: Training) -> None:
        self.name, self.cells, self.rules = name, cells, rules
        size, self.main = len(cells.bins) + 1, cells.main
        self.slots = cells.codes.astype(np.min_scalar_type(-size - 1))
        self.slots[self.slots < 0] = size - 1
        weight, bads, _ = data.outcomes.per_bin(cells.codes, size - 1)
        self.weight, self.bads = weight / data.unit, bads / data.unit
        self.terms = terms_of(self.weight[: self.main], cells.is_number)
        rate = self.bads.sum() / self.weight.sum()
        self.information = self.own_information = self.weight * rate * (1 - rate)
        self.surplus = self.bads - self.weight * rate
        self.own = smooth(self.information, self.surplus, self.main, self.terms, 1, False)
        self.effects, self.credit = np.zeros(size), data.credit
        # Probabilities are smoothed already, and hold no noise that would need shrinking again.
        self.trust = min(1 / data.credit, _MOST_TRUST) if data.has_soft_labels else 1
        self.evidence = self.support = 0.0
        self.owner: Edges | None = None  # each main cell's bin, once they are merged
        self.shape = Shape()
        self.is_flat = False  # the main cells share one effect

    @property
    def p_value(self) -> float:
        """Of the likelihood ratio test that the curve's variance is zero."""
        return float(chdtrc(1, self.evidence) / 2)

    @property
    def spread(self) -> float:
        """The standard deviation of its log-odds."""
        return float(np.sqrt(np.cov(self.effects, aweights=self.weight, ddof=0)))

    def aim(self, information: Floats, pull: Floats, blend: float) -> Floats:
        """The best effects under this quadratic approximation of the log-likelihood."""
        self.information, credit, trust = information, self.credit, self.trust
        effects, self.evidence, self.support = smooth(
            information * trust, pull * trust, self.main, self.terms, credit / trust, self.is_flat
        )
        if not self.is_flat:
            apart = self.own.effects - effects
            effects += blend * (apart - information @ apart / information.sum())
        return self._shaped(effects, pull, credit)

    def merge(self) -> Floats:
        """Settle the bins, and return the effects averaged over each."""
        settled, effects = self.cells.settled, self.effects.copy()
        owner = np.arange(self.main)
        free = owner[settled:].copy()
        if not self.cells.is_number:
            free = free[np.argsort(effects[free].round(9), kind="stable")]
        owner[free] = settled + merge(
            effects[free],
            self.information[free],
            self.weight[free],
            max(1, self.rules.max_bins - settled),
            (self.rules.min_bin_size or 0) * self.weight.sum(),
        )
        self.owner = owner
        if self.shape.turn is not None:
            means = self._means(effects[: self.main])[0]
            self.shape = self.shape._replace(turn=first_best(self.shape.direction * means))
        effects[: self.main] = self._binned(effects[: self.main])
        return effects

    def flatten(self) -> Floats:
        """Leave only the missing and special values their say. The user's bins stay apart."""
        self.is_flat, effects = True, self.effects.copy()
        self.owner = np.arange(self.main).clip(max=self.cells.settled)
        main = slice(self.main)
        effects[main] = np.average(effects[main], weights=self.information[main] + 1e-9)
        return effects

    def follow_own_trend(self) -> bool:
        """Undo the merge of a number whose trend was free, and give it the one it has alone."""
        if not self.cells.is_number or self.rules.monotonic != "auto":
            return False
        main = slice(self.main)
        alone = self.own.effects[main], self.own_information[main], self.surplus[main]
        rises = best_shape("auto", *alone, credit=1e-9).direction > 0
        self.rules = replace(self.rules, monotonic="increasing" if rises else "decreasing")
        self.owner = None
        return True

    def alone(self) -> "Curve":
        """Merged by its own bad rates, whatever the other features say."""
        self.owner, self.is_flat, self.information = None, False, self.own_information
        self.effects = self._shaped(self.own.effects.copy(), self.surplus, 1)
        self.merge()
        return self

    def result(self) -> tuple[Bins, Codes, Floats]:
        """The bins, the training rows' codes, and each code's log-odds of good."""
        assert self.owner is not None
        bins = self.cells.merged(self.owner)
        others = np.arange(len(bins) - (len(self.effects) - 1 - self.main), len(bins))
        code = np.concatenate([self.owner, others, [-1]]).astype(np.min_scalar_type(-len(bins) - 1))
        effects = np.zeros(len(bins) + 1)
        effects[code] = np.average(self.effects, weights=self.weight) - self.effects
        return bins, code.take(self.slots), effects

    def _shaped(self, effects: Floats, pull: Floats, credit: float) -> Floats:
        main = slice(self.main)
        if self.owner is not None:
            effects[main] = self._binned(effects[main])
        elif self.cells.is_number:
            curve = effects[main], self.information[main]
            self.shape = best_shape(self.rules.monotonic, *curve, pull[main], credit)
            effects[main] = self.shape.hold(*curve)
        return effects

    def _means(self, values: Floats) -> tuple[Floats, Floats]:
        assert self.owner is not None
        information = self.information[: self.main] + 1e-9
        held = sum_by(self.owner, information)
        return ratio(sum_by(self.owner, information * values), held, empty=0), held

    def _binned(self, values: Floats) -> Floats:
        return self.shape.hold(*self._means(values))[self.owner]


class Backfit:
    """The curves, and each row's odds of bad under them."""

    def __init__(self, curves: Sequence[Curve], data: Training) -> None:
        self.curves, self.data, self.weight = list(curves), data, data.weight / data.unit
        rate = np.average(data.bad, weights=data.weight)
        self.level = float(np.log(rate / (1 - rate)))
        self.odds = np.full(len(data.bad), np.exp(self.level))

    def settle(self, most_sweeps: int = _MOST_SWEEPS) -> None:
        for _ in range(most_sweeps if self.curves else 0):
            moved = sum(map(self._update, self.curves))
            if moved < max(_SETTLED, _SETTLED_SHARE * self.curves[0].information.sum()):
                break

    def merge(self) -> None:
        for curve in self.curves:
            self._move(curve, curve.merge() - curve.effects)

    def turn_back(self, names: Collection[str]) -> set[str]:
        """Fit these curves again, held to their own trends. Returns those that had a free one."""
        curves = [c for c in self.curves if c.name in names and c.follow_own_trend()]
        for curve in curves:
            self._update(curve)
            self._update(curve)
            self._move(curve, curve.merge() - curve.effects)
        return {curve.name for curve in curves}

    def flatten(self, names: set[str]) -> bool:
        """Whether any of these curves was not flat yet."""
        curves = [curve for curve in self.curves if curve.name in names and not curve.is_flat]
        for curve in curves:
            self._move(curve, curve.flatten() - curve.effects)
        return bool(curves)

    def drop(self, names: set[str]) -> None:
        for curve in self.curves:
            if curve.name in names:
                self._move(curve, np.average(curve.effects, weights=curve.weight) - curve.effects)
                self.level += curve.effects[0]
        self.curves = [curve for curve in self.curves if curve.name not in names]

    def intercept(self) -> float:
        """The log-odds of good at every feature's mean, at which the bad rate comes out right."""
        shift, bads = 0.0, self.weight @ self.data.bad
        for _ in range(20):
            risk = self.odds / (self.odds + np.exp(-shift))
            step = (bads - self.weight @ risk) / (self.weight @ (risk * (1 - risk)))
            shift += float(np.clip(step, -1, 1))
            if abs(step) < 1e-3:
                break
        means = (np.average(curve.effects, weights=curve.weight) for curve in self.curves)
        return -(self.level + shift + sum(means))

    def contradicted(self) -> set[str]:
        """The curves that only the inferred labels show: observed loans reject them for none."""
        rows, found = self.data.observed, set[str]()
        if isinstance(rows, slice):
            return found
        weight, risk = self.weight[rows], self.odds[rows] / (1 + self.odds[rows])
        spread, surprise = weight * risk * (1 - risk), weight * (self.data.bad[rows] - risk)
        for curve in self.curves:
            effect = curve.effects.take(curve.slots[rows])
            effect -= spread @ effect / spread.sum()
            size = np.sqrt(spread @ effect**2) + 1e-9
            against = -(surprise @ effect) / size
            if against > 3 and size - against < 2:
                found.add(curve.name)
        return found

    def _update(self, curve: Curve) -> float:
        """One Newton step. Returns how far it moved the fit, as a χ²."""
        size = len(curve.effects)
        expected, information = np.zeros((2, size))
        for first in range(0, len(self.odds), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            slots, good = curve.slots[rows].astype(np.intp), 1 / (1 + self.odds[rows])
            bads = self.weight[rows] * self.odds[rows] * good
            expected += np.bincount(slots, bads, size)
            information += np.bincount(slots, bads * good, size)
        pull = curve.bads - expected + information * curve.effects
        blend = _BLEND * min(len(self.curves), _MOST_OVERLAPPING) / information.sum()
        step = curve.aim(information, pull, min(blend, _MOST_BLEND)) - curve.effects
        step /= max(1, np.abs(step).max() / _LONGEST_STEP)
        self._move(curve, step)
        return float(information @ step**2)

    def _move(self, curve: Curve, step: Floats) -> None:
        curve.effects = curve.effects + step
        factors = np.exp(step)
        for first in range(0, len(self.odds), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            self.odds[rows] *= factors.take(curve.slots[rows])


def strongest_first(curves: Sequence[Curve]) -> list[Curve]:
    """By what each says alone, so that the order of the columns changes nothing."""
    return sorted(curves, key=lambda curve: (-round(curve.own.support, 4), curve.name))
