"""How a value finds its bin, as plain tests that another engine can be given."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from credit_assets.methods.binning.bins import UNSEEN, NumberBins
from credit_assets.methods.scorecard.card import Characteristic, Limits

# "float32" is "=" for a single-precision column; "stem in" is "in" once the last zeros are cut.
Operator = Literal["missing", "=", "<", ">", "float32", "in", "stem in"]


class Branch(NamedTuple):
    operator: Operator
    operand: Any
    result: int


class Lookup(NamedTuple):
    """The first branch that holds for `column` gives the result; if none does, `otherwise`."""

    column: str
    is_number: bool
    branches: Sequence[Branch]
    otherwise: int

    def giving(self, results: Sequence[int]) -> "Lookup":
        """With `results[code]` for each code, and without the last branches that change nothing."""
        branches = [branch._replace(result=results[branch.result]) for branch in self.branches]
        otherwise = results[self.otherwise]
        while branches and branches[-1].result == otherwise:
            branches.pop()
        return self._replace(branches=branches, otherwise=otherwise)


def bin_lookup(feature: Characteristic) -> Lookup:
    """Gives the code of the bin, empty or not, or -1."""
    bins = feature.bins
    missing = Branch("missing", None, len(bins) - 1)
    if not isinstance(bins, NumberBins):
        return Lookup(feature.name, False, [missing, *listed("in", bins.code_of)], UNSEEN)
    special = enumerate(bins.special_values, start=len(bins.cuts) + 1)
    branches = [
        missing,
        *(Branch("=", number, code) for code, number in special),
        *_beyond(feature.minimum, feature.maximum, UNSEEN),
        *(Branch("<", cut, code) for code, cut in enumerate(bins.cuts)),
    ]
    return Lookup(feature.name, True, branches, len(bins.cuts))


def limit_lookup(column: str, limits: Limits) -> Lookup:
    """Gives 1 for a number that breaks the limits."""
    allowed = [Branch("missing", None, 0), *(Branch("=", number, 0) for number in limits.special)]
    return Lookup(column, True, [*allowed, *_beyond(limits.minimum, limits.maximum, 1)], 0)


def unseen_lookup(feature: Characteristic, lookup: Lookup) -> Lookup:
    """Gives 1 where the feature's `lookup` finds no bin, or an empty one."""
    empty = [int(code in feature.empty_bins) for code in range(len(feature.bins))]
    return lookup.giving([*empty, 1])


def points_lookup(feature: Characteristic, lookup: Lookup) -> Lookup:
    codes = (UNSEEN if code in feature.empty_bins else code for code in range(len(feature.points)))
    return lookup.giving([feature.points[code] for code in codes])


def listed(operator: Operator, results: Mapping[str, int]) -> list[Branch]:
    """A branch for each result, with all the texts that give it."""
    texts: dict[int, list[str]] = {}
    for text, result in results.items():
        texts.setdefault(result, []).append(text)
    return [Branch(operator, texts[result], result) for result in sorted(texts)]


def _beyond(minimum: float | None, maximum: float | None, result: int) -> list[Branch]:
    branches = [Branch("<", minimum, result), Branch(">", maximum, result)]
    return [branch for branch in branches if branch.operand is not None]
