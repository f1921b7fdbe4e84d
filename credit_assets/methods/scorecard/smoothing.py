"""One feature's curve, given the others: shrunk by the evidence, held to a trend, and merged.

All of it works on the log-likelihood's quadratic approximation, Σ pull·f − ½ Σ information·f²,
where f is each cell's log-odds of bad.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from credit_assets.methods import ridge
from credit_assets.methods.binning.optimal import best_partition
from credit_assets.methods.binning.rules import Rules
from credit_assets.methods.binning.sums import Edges, Outcomes, RunningSums, first_best
from credit_assets.methods.inputs import Floats

# The prior variances that a feature may have, all equally likely.
_VARIANCES = np.geomspace(1e-2, 4, 16)[:, None]
# The prior variance of a steady trend, beside that of the random walk around it.
_DRIFT = 0.5
_MOST_EXACT_LEVELS = 64
# A peak or valley must beat the best trend by this χ², and by this share of what it explains.
_TURN_EVIDENCE, _TURN_SHARE = 6, 0.005
# A bin must earn this χ², and this share of what the curve explains.
_BIN_PRICE, _BIN_SHARE = 0.02, 0.0002
# Even a flat curve leaves room for what the missing and special values say.
_LEAST_SUPPORT = -10
_TINY = 1e-9


class Smoothed(NamedTuple):
    effects: Floats
    evidence: float  # twice the log of the likelihood ratio against no effect at all
    support: float  # the same, averaged over the prior: twice the log of the Bayes factor


class Shape(NamedTuple):
    """Risk takes `direction` up to the position `turn`, and the other from there. 0 is free."""

    direction: int = 0
    turn: int | None = None

    def hold(self, values: Floats, weights: Floats) -> Floats:
        """The nearest values of this shape."""
        if not self.direction:
            return values
        turn, rising = len(values) if self.turn is None else self.turn, self.direction > 0
        held = values.copy()
        for part, up in ((slice(turn), rising), (slice(turn, None), not rising)):
            if len(held[part]) > 1:
                held[part] = isotonic_regression(
                    values[part], weights=weights[part] + _TINY, increasing=up
                ).x
        return held


class Terms(NamedTuple):
    """A curve's ridge regression: a row per term and a column per cell, and each term's penalty."""

    design: Floats
    penalty: Floats  # under a variance of 1


def terms_of(weight: Floats, ordered: bool) -> Terms | None:
    """A number's curve is a straight line plus a step at each cut, over its normal scores.

    A category has a term for each level, or None if they are so many that each is solved alone.
    """
    cells = len(weight)
    if not ordered:
        return Terms(np.eye(cells), np.ones(cells)) if cells <= _MOST_EXACT_LEVELS else None
    share = (weight + _TINY) / (weight + _TINY).sum()
    place = ndtri((share.cumsum() - share / 2).clip(1e-3, 1 - 1e-3))
    design = np.vstack([place, 1 - np.tri(cells)[:-1]])
    return Terms(design, 1 / np.append(_DRIFT, np.diff(place).clip(_TINY)))


def smooth(
    information: Floats, pull: Floats, main: int, terms: Terms | None, credit: float, flat: bool
) -> Smoothed:
    """The posterior mean of each cell, averaged over the prior's variance.

    The main cells as a whole, and each of the others, are drawn to the feature's mean, and the
    more firmly the less they hold. The last cell, of unseen values, stays at that mean. `credit`
    is the share of the information that counts as evidence. If `flat`, the main cells don't differ.
    """
    mean = pull.sum() / information.sum()
    pull = pull - information * mean
    held = np.append(information[:main].sum(), information[main:-1]) + _TINY
    pulled = np.append(pull[:main].sum(), pull[main:-1])
    variance = np.minimum(0.1 + held / 4, 4)
    parts = variance * pulled / (1 + variance * held)
    seen = credit * variance * held
    evidence = credit * pulled**2 / held * seen / (1 + seen) - np.log1p(seen)
    evidence[held.argmax()] = 0

    effects = np.concatenate([np.full(main, parts[0]), parts[1:], [0]])
    factors = np.zeros(1)
    if main > 1 and not flat:
        centred = pull[:main] - information[:main] * pulled[0] / held[0]
        curve, factors = _posterior(information[:main] + _TINY, centred, terms, credit)
        effects[:main] += curve
    effects -= information @ effects / information.sum()
    apart = evidence.clip(0).sum()
    best = factors.max()
    support = max(2 * (best + np.log(np.exp(factors - best).mean())), _LEAST_SUPPORT)
    return Smoothed(mean + effects, 2 * max(best, 0) + apart, support + apart)


def _posterior(
    information: Floats, pull: Floats, terms: Terms | None, credit: float
) -> tuple[Floats, Floats]:
    """The mean curve, and each variance's log Bayes factor by the information that is credited."""
    share = information / information.sum()
    if terms is None:
        signal = _VARIANCES * information

        def factors(counted: float) -> Floats:
            seen = counted * signal
            return (counted * pull**2 / information * seen / (1 + seen) - np.log1p(seen)).sum(1) / 2

        curves = _VARIANCES * pull / (1 + signal)
    else:
        design = terms.design - (terms.design @ share)[:, None]
        held, pulled = ridge.gram(design, information), design @ pull
        penalties = terms.penalty / _VARIANCES

        def factors(counted: float) -> Floats:
            return ridge.log_bayes_factor(counted * held, penalties, counted * pulled)

        curves = ridge.solve(held, penalties, pulled) @ design
    fits = factors(1)
    belief = np.exp(fits - fits.max())
    curve = belief @ curves / belief.sum()
    return curve - share @ curve, fits if credit == 1 else factors(credit)


def best_shape(
    trend: object, curve: Floats, information: Floats, pull: Floats, credit: float
) -> Shape:
    """The shape that a `monotonic` setting gives this curve."""
    if trend in (False, "increasing", "decreasing") or len(curve) < 2:
        return Shape({"increasing": 1, "decreasing": -1}.get(str(trend), 0))
    turns = {"peak": Shape(1, first_best(curve)), "valley": Shape(-1, first_best(-curve))}
    if trend != "auto":
        return turns[str(trend)]
    shapes = [Shape(1), Shape(-1)]
    shapes += [shape for shape in turns.values() if 0 < (shape.turn or 0) < len(curve) - 1]
    held = np.array([shape.hold(curve, information) for shape in shapes])
    gains = 2 * held @ pull - held**2 @ information - pull.sum() ** 2 / (information.sum() + _TINY)
    gains[2:] -= max(_TURN_EVIDENCE / credit, _TURN_SHARE * gains.max())
    return shapes[first_best(gains, 1e-6)]


def merge(
    curve: Floats, information: Floats, weight: Floats, most: int, least_weight: float
) -> Edges:
    """Each cell's bin, among the runs of cells that follow the curve best, by squared error."""
    if len(curve) < 2 or not information.any():
        return np.zeros(len(curve), dtype=np.intp)
    explained = information @ (curve - np.average(curve, weights=information)) ** 2
    price = max(_BIN_PRICE, _BIN_SHARE * float(explained))
    lifted = information * (curve - curve.min())
    sums = RunningSums.of_steps(information, lifted, weight, Outcomes(information))

    def gain(held: Floats, total: Floats) -> Floats:
        return (total**2 / (held + _TINY) - price) / (information @ curve**2 + 1)

    rules = Rules("optimal", most, min_claims=least_weight)
    edges = best_partition(sums, sums.grid(max(_MOST_EXACT_LEVELS, 2 * most)), gain, rules)
    return np.repeat(np.arange(len(edges) - 1), np.diff(edges))
