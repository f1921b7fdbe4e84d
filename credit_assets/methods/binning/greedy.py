"""The strategies that place or remove one edge at a time, and the mending that follows them."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from credit_assets.methods.binning.optimal import best_partition
from credit_assets.methods.binning.rules import Rules
from credit_assets.methods.binning.sums import TOLERANCE, Edges, RunningSums, first_best
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats

_SPLIT_CANDIDATES = 20_000
_CHI_START = 100
_CHI_SQUARE_AT_5_PERCENT = 3.841458820694124
_DOMINANT_SHARE = 0.75
# Claims have no non-events. As rare events among this many trials each, they are Poisson.
_TRIALS_PER_CLAIM = 10_000


def quantile_edges(sums: RunningSums, rules: Rules) -> Edges:
    """Equal weights. A value heavier than a bin gets its own, and the rest share the others."""
    if sums.steps <= rules.max_bins:
        return np.arange(sums.steps + 1)
    share = np.diff(sums.weight) / sums.weight[-1]
    heavy = np.zeros(sums.steps, dtype=bool)
    while (bins_left := rules.max_bins - heavy.sum()) > 1:
        heavier = heavy | (share > share[~heavy].sum() / bins_left + TOLERANCE)
        if heavier.sum() == heavy.sum():
            break
        heavy = heavier
    masses = np.flatnonzero(heavy)
    edges = np.unique(np.concatenate([[0, sums.steps], masses, masses + 1]))
    while len(edges) - 1 > rules.max_bins:
        pairs = (sums.weight[edges[2:]] - sums.weight[edges[:-2]]) / sums.weight[-1]
        edges = np.delete(edges, first_best(-pairs) + 1)

    stretches = np.diff(sums.weight[edges]) / sums.weight[-1]
    parts = np.ones(len(stretches), dtype=int)
    for _ in range(rules.max_bins - len(parts)):
        parts[first_best(np.where(parts < np.diff(edges), stretches / parts, 0))] += 1
    found = [edges]
    for (start, stop), count in zip(pairwise(sums.weight[edges]), parts, strict=True):
        targets = np.linspace(start, stop, count + 1)[1:-1]
        after = np.searchsorted(sums.weight, targets).clip(1)
        overshoot = sums.weight[after] + sums.weight[after - 1] - 2 * targets
        found.append(after - (overshoot > TOLERANCE * sums.weight[-1]))
    return np.unique(np.concatenate(found))


def uniform_edges(sums: RunningSums, rules: Rules, values: Floats) -> Edges:
    """Equal widths. A value that holds three quarters of the weight gets a bin of its own."""
    share = np.diff(sums.weight) / sums.weight[-1]
    mass = np.flatnonzero(share >= _DOMINANT_SHARE - TOLERANCE)
    fixed = np.unique(np.concatenate([[0, sums.steps], mass, mass + 1]))
    if len(fixed) - 1 > rules.max_bins:
        fixed = fixed[[0, -1]]
    bounds = np.linspace(values[0], values[-1], rules.max_bins - len(fixed) + 3)[1:-1]
    # A value on a bound belongs above it, though the bound be computed a hair too high.
    bounds -= 4 * np.spacing(np.abs(values[[0, -1]]).max())
    return np.union1d(fixed, np.searchsorted(values, bounds))


def tree_edges(sums: RunningSums, rules: Rules) -> Edges:
    """Best-first splits by the fall in squared error, which for a bad flag is Gini's."""

    def gain(start: int, inner: Edges, stop: int) -> Floats:
        left, right, whole = (
            _explained(sums, sums.weight[b] - sums.weight[a], sums.events[b] - sums.events[a])
            for a, b in ((start, inner), (inner, stop), (start, stop))
        )
        return left + right - whole

    return _split_best_first(sums, rules, gain)


def mdlp_edges(sums: RunningSums, rules: Rules) -> Edges:
    """Fayyad and Irani: the split of least entropy, while it pays for its description."""
    outcomes = sums.outcomes

    def describe(start: Edges | int, stop: Edges | int) -> tuple[Floats, Floats, Floats]:
        """A stretch's bits in all, its classes, and its entropy times those classes."""
        counts = _counts(sums, start, stop)
        shares = ratio(counts, counts.sum(axis=0), empty=0)
        entropy = -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=0)
        classes = (shares > TOLERANCE).sum(axis=0)
        return entropy * counts.sum(axis=0), classes, classes * entropy

    def gain(start: int, inner: Edges, stop: int) -> Floats:
        bits, classes, spread = describe(start, stop)
        left, right = describe(start, inner), describe(inner, stop)
        saved = bits - left[0] - right[0]
        best = first_best(saved / outcomes.effective_rows)
        share = (sums.weight[stop] - sums.weight[start]) / outcomes.total_weight
        cost = np.log2(max(share * outcomes.effective_rows - 1, 1) * (3.0**classes - 2))
        pays = saved[best] > cost - spread + left[2][best] + right[2][best]
        return saved / outcomes.effective_rows * pays

    return _split_best_first(sums, rules, gain)


def chi_edges(sums: RunningSums, rules: Rules) -> Edges:
    """ChiMerge: merge the most alike neighbours until few are left and all differ at 5%."""
    edges = sums.grid(max(_CHI_START, rules.max_bins))
    while len(edges) > 2:
        counts = _counts(sums, edges[:-1], edges[1:])
        (a, c), (b, d) = counts[:, :-1], counts[:, 1:]
        chi = ratio(
            (a + b + c + d) * (a * d - b * c) ** 2, (a + b) * (c + d) * (a + c) * (b + d), empty=0
        )
        weakest = first_best(-chi, slack=1e-7)
        if len(edges) - 1 <= rules.max_bins and chi[weakest] >= _CHI_SQUARE_AT_5_PERCENT:
            break
        edges = np.delete(edges, weakest + 1)
    return edges


def make_monotonic(sums: RunningSums, edges: Edges, rules: Rules) -> Edges:
    """Isotonic regression of the bins' rates: the merger of that shape with least squared error."""
    no_floors = replace(rules, min_bin_size=None, min_exposure=None, min_claims=None)
    return best_partition(sums, edges, lambda *bin_sums: _explained(sums, *bin_sums), no_floors)


def merge_small_bins(sums: RunningSums, edges: Edges, rules: Rules) -> Edges:
    """Merge the lightest bin under a floor into a neighbour, until none is left.

    A neighbour that is small too comes first, or a point mass would swallow the bins beside it
    one by one. Then comes the nearer in risk, and without a target the lighter.
    """
    while len(edges) > 2:
        weight = np.diff(sums.weight[edges])
        small = ~rules.big_enough(weight, np.diff(sums.claims[edges]), sums.outcomes)
        if not small.any():
            break
        share, rates = weight / weight.sum(), sums.rates(edges)
        lightest = first_best(np.where(small, -share, -np.inf))
        gaps = np.abs(np.diff(rates)) / rates.max() if rates.any() else share[1:] + share[:-1]
        costs = np.concatenate([[np.inf], gaps - 2 * (small[1:] & small[:-1]), [np.inf]])
        edges = np.delete(edges, lightest + first_best(-costs[lightest : lightest + 2]))
    return edges


def _split_best_first(
    sums: RunningSums, rules: Rules, gain: Callable[[int, Edges, int], Floats]
) -> Edges:
    candidates = sums.grid(_SPLIT_CANDIDATES)

    def best_split(start: int, stop: int) -> tuple[float, int]:
        inner = candidates[(candidates > start) & (candidates < stop)]
        for end in (start, stop):
            sides = (np.abs(of[inner] - of[end]) for of in (sums.weight, sums.claims))
            inner = inner[rules.big_enough(next(sides), next(sides), sums.outcomes)]
        if not len(inner):
            return 0.0, start
        gains = gain(start, inner, stop)
        return gains.max(), inner[first_best(gains)]

    edges, splits = [0, sums.steps], [best_split(0, sums.steps)]
    while len(splits) < rules.max_bins:
        chosen = first_best(np.array([gained for gained, _ in splits]))
        gained, edge = splits[chosen]
        if gained <= TOLERANCE:
            break
        edges.insert(chosen + 1, edge)
        splits[chosen : chosen + 1] = (best_split(*edges[i : i + 2]) for i in (chosen, chosen + 1))
    return np.array(edges)


def _explained(sums: RunningSums, weight: Floats, events: Floats) -> Floats:
    """A bin's part of the variance between bins, relative to the squared mean."""
    share = weight / sums.outcomes.total_weight
    return ratio((events / sums.outcomes.total_events - share) ** 2, share, empty=0)


def _counts(sums: RunningSums, start: Edges | int, stop: Edges | int) -> Floats:
    """Events and non-events between edges, as the numbers of rows that a test may count on."""
    outcomes = sums.outcomes
    events = sums.events[stop] - sums.events[start]
    others = outcomes.non_events(sums.weight[stop] - sums.weight[start], events)
    if outcomes.binary:
        others = np.where(others > TOLERANCE * outcomes.total_weight / 100, others, 0)
    else:
        others = others * _TRIALS_PER_CLAIM * outcomes.total_events / outcomes.total_weight
    return np.stack([events, others]) / (outcomes.dispersion or 1)
