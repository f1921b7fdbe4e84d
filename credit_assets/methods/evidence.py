"""How much evidence weighted rows hold, in a way that neither rescaling nor repetition changes."""

import numpy as np

from credit_assets.methods.inputs import Floats


def unit_weight(weights: Floats) -> float:
    """The weight that counts as one row.

    With the smallest, rescaling all weights changes nothing and weight 2 equals a repeated row.
    The floor keeps one tiny weight from making the rest look like overwhelming evidence.
    """
    positive = weights[weights > 0]
    return max(positive.min(), positive.mean() / 5) if positive.size else 1.0


def counting_unit(weights: Floats) -> float | None:
    """The weight of one row, if the weights could stand for repeated rows.

    >>> counting_unit(np.array([0.5, 0, 1.5])), counting_unit(np.array([1, 4.75]))
    (0.5, None)
    """
    unit = float(unit_weight(weights))
    counts = weights / unit
    return unit if np.abs(counts - counts.round()).max() < 1e-6 else None


def design_unit(weights: Floats, bad: Floats) -> float:
    """The weight that holds one row's evidence on the bad rate, under unequal sampling."""
    spread = weights * (bad - np.average(bad, weights=weights)) ** 2
    return float(np.average(weights, weights=spread if spread.any() else weights))
