"""Keeps a wide table's additive models small: their cost grows with the cube of their terms."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from credit_assets.methods.inference.applicants import Applicants, is_category
from credit_assets.methods.inputs import Floats

_FOR_OUTCOME, _FOR_DECISION = 36, 14
_PARTS = 8
_PRIOR_ROWS = 50


def shortlisted(sample: Applicants) -> Applicants:
    """With at most 50 features: those that add most to the outcome, or to the decision."""
    if len(sample.features) <= _FOR_OUTCOME + _FOR_DECISION:
        return sample
    cells = [_cells(values) for values in sample.features.values()]
    chosen = {
        *_forward(cells, np.nan_to_num(sample.bad), sample.weight * sample.labelled, _FOR_OUTCOME),
        *_forward(cells, sample.approved.astype(float), sample.weight, _FOR_DECISION),
    }
    features = (item for place, item in enumerate(sample.features.items()) if place in chosen)
    return replace(sample, features=dict(features))


def _cells(values: NDArray[np.generic]) -> NDArray[np.integer]:
    if is_category(values):
        return np.unique(values, return_inverse=True)[1].astype(np.int32)
    ordered = np.sort(values[~np.isnan(values)])
    cuts = ordered[np.arange(1, _PARTS) * len(ordered) // _PARTS] if len(ordered) else ordered
    cells = sum((values > cut for cut in cuts), np.zeros(len(values), np.int8))
    return np.where(np.isnan(values), _PARTS, cells).astype(np.int8)


def _forward(
    cells: list[NDArray[np.integer]], target: Floats, weight: Floats, most: int
) -> list[int]:
    """Orthogonal matching pursuit, with each feature coded by its cells' shrunken means."""
    residual, roots = target - np.average(target, weights=weight), np.sqrt(weight)
    coded, chance = np.empty((len(cells), len(target)), np.float32), np.empty(len(cells))
    for place, cell in enumerate(cells):
        held = np.bincount(cell, weight)
        column = (np.bincount(cell, weight * residual) / (held + _PRIOR_ROWS))[cell] * roots
        coded[place] = column / (np.linalg.norm(column) or 1)
        chance[place] = np.count_nonzero(held) * np.average(residual**2, weights=weight)
    chosen: list[int] = []
    axes, residual = np.zeros((0, len(target))), residual * roots
    for _ in range(most):
        gains = (coded @ residual.astype(np.float32)) ** 2 - chance
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        axis = coded[chosen[-1]] - (axes @ coded[chosen[-1]]) @ axes
        axes = np.vstack([axes, axis / max(float(np.linalg.norm(axis)), 1e-3)])
        residual -= (axes[-1] @ residual) * axes[-1]
    return chosen
