"""Finds where risk jumps along a number, as it does at a product's limit or a bureau's band.

A smooth model blurs a jump, and takes it for a trend that goes on among the rejects.
"""

from typing import NamedTuple

import numpy as np

from credit_assets.methods.binning.sums import first_best
from credit_assets.methods.inference.applicants import weighted_quantiles
from credit_assets.methods.inference.basis import HINGE_SHARES
from credit_assets.methods.inputs import Floats

_CELLS = 128  # to a standard deviation at first, and then in all
_REACH = 50  # standard deviations
_MOST_JUMPS = 4
_LEAST_EVIDENCE = 9  # a χ², beside a slope, its hinges and the jumps found so far
_SLOPE_PENALTY, _HINGE_PENALTY, _JUMP_PENALTY, _FREE = 1, 30, 5, 1e-3


class Residuals(NamedTuple):
    """Each loan's weight, and the slope and curvature of its weighted log-likelihood."""

    weight: Floats
    pull: Floats
    information: Floats


def find_jumps(standardised: Floats, residuals: Residuals) -> list[float]:
    """The cuts at which a step passes a score test, the strongest first.

    >>> x = np.linspace(-2, 2, 2001)
    >>> for pull in (x / 4, (x > 0.7) / 4):
    ...     print(np.round(find_jumps(x, Residuals(np.ones(2001), pull, np.full(2001, 0.5))), 1))
    []
    [0.7]
    """
    cuts, (weight, pull, information, moment) = _cells(standardised, residuals)
    if len(cuts) < 2:
        return []
    place, roots = moment / information, np.sqrt(information)
    lower, upper = weighted_quantiles(place, weight, [HINGE_SHARES, 1 - HINGE_SHARES])[..., None]
    hinges = np.vstack([lower - place, place - upper]).clip(0)
    known = np.vstack([np.ones(len(place)), place, hinges]) * roots
    penalty = [_FREE, _SLOPE_PENALTY, *[_HINGE_PENALTY] * len(hinges)]
    steps, working = (1 - np.tri(len(place))[:-1]) * roots, pull / roots
    found: list[float] = []
    while len(found) < _MOST_JUMPS:
        beyond = (
            steps - np.linalg.solve(known @ known.T + np.diag(penalty), known @ steps.T).T @ known
        )
        evidence = (beyond @ working) ** 2 / ((beyond * steps).sum(axis=1) + _JUMP_PENALTY)
        best = first_best(evidence, 1e-6)
        if evidence[best] < _LEAST_EVIDENCE:
            break
        found.append(cuts[best])
        known, penalty = np.vstack([known, steps[best]]), [*penalty, _FREE]
    return found


def _cells(standardised: Floats, residuals: Residuals) -> tuple[Floats, Floats]:
    """The cuts between cells of about equal weight, and each one's sums. No row is sorted."""
    slots = np.rint(standardised.clip(-_REACH, _REACH) * _CELLS).astype(np.intp)
    lowest = slots.min()
    amounts = (*residuals, residuals.information * standardised)
    sums = np.array([np.bincount(slots - lowest, amount) for amount in amounts], float)
    held = np.flatnonzero(sums[2] > 0)
    sums = sums[:, held]
    middles = (sums[0].cumsum() - sums[0] / 2) / sums[0].sum()
    starts = np.flatnonzero(np.diff(np.floor((middles * _CELLS).round(6)), prepend=-1))
    cuts = (lowest + (held[starts[1:] - 1] + held[starts[1:]]) / 2) / _CELLS
    return cuts, np.add.reduceat(sums, starts, axis=1) if len(held) else sums
