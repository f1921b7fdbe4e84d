"""Weight of evidence: the one formula behind every search, table and score."""

import numpy as np

from credit_assets.methods.inputs import Floats

# A floor on shares, rather than half a row added to counts, gives the same answer when weights
# are rescaled or a weight stands for repeated rows, and leaves ordinary bins their textbook WoE.
SHARE_FLOOR = 0.0005


def woe_and_iv(good_share: Floats, bad_share: Floats) -> tuple[Floats, Floats]:
    """WoE = ln(g / b) and IV = (g − b)·WoE, from each bin's shares of all goods and all bads.

    Inside the logarithm a share counts as at least 0.0005, so a one-class bin is finite and an
    empty one is 0.

    >>> woe_and_iv(np.array([0.8, 0.2, 0.0]), np.array([0.4, 0.6, 0.0]))[0].round(3)
    array([ 0.693, -1.099,  0.   ])
    """
    woe = np.log(np.maximum(good_share, SHARE_FLOOR) / np.maximum(bad_share, SHARE_FLOOR))
    return woe, (good_share - bad_share) * woe


def evidence(goods: Floats, bads: Floats) -> tuple[Floats, Floats]:
    """WoE and IV from each bin's weight of goods and of bads. One class alone is no evidence."""
    if not (goods.any() and bads.any()):
        return np.zeros(len(goods)), np.zeros(len(goods))
    return woe_and_iv(goods / goods.sum(), bads / bads.sum())
