"""What another engine must do to score as `score` does, apart from any one language."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from credit_assets.intake.spelling import number_stem
from credit_assets.intake.values.text import YES, level_key
from credit_assets.methods.binning.bins import CategoryBins
from credit_assets.methods.scorecard.lookups import Branch, Lookup, bin_lookup, limit_lookup, listed
from credit_assets.models.model import Model
from credit_assets.project.formula import Formula, Input

_COMPARE = {"=": np.equal, "<": np.less, ">": np.greater}


class Plan(NamedTuple):
    """First the `inputs` are read, then the `derived` values made; the lookups read those by
    their `Input.name`, and plain numbers by their column's."""

    inputs: list[Input]
    derived: dict[Input, Formula]
    lookups: list[Lookup]
    flags: list[Lookup]
    knock_out: tuple[Lookup, str] | None

    @classmethod
    def of(cls, model: Model) -> Self:
        inputs: list[Input] = []
        derived, lookups = {}, []
        for feature in model.scorecard.card_.features:
            bins, lookup = feature.bins, bin_lookup(feature)
            value = Input(feature.name, "number" if lookup.is_number else "text")
            if formula := model.formulas.get(feature.name):
                inputs += formula.inputs
                derived[value] = formula
            elif not lookup.is_number:
                inputs.append(value)
            if isinstance(bins, CategoryBins):
                # As in `respell`, the last spelling of a level counts.
                known = [text for text in model.levels[feature.name] if text in bins.code_of]
                codes = [(text, bins.code_of[text]) for text in known]
                branches = [lookup.branches[0], *_level_branches(codes)]
                lookups.append(lookup._replace(column=value.name, branches=branches))
            else:
                lookups.append(lookup._replace(column=value.name) if formula else _single(lookup))
        flags = [_single(limit_lookup(*each)) for each in model.input_limits.items()]
        knock_out = None
        if model.knock_out:
            inputs.append(flag := Input(model.knock_out.column, "text"))
            branches = [Branch("missing", None, 0), *_level_branches([(yes, 1) for yes in YES])]
            knock_out = Lookup(flag.name, False, branches, 0), model.knock_out.reason
        return cls(list(dict.fromkeys(inputs)), derived, lookups, flags, knock_out)


def _level_branches(codes: list[tuple[str, int]]) -> list[Branch]:
    """For text that is in lower case, with single spaces."""
    keys = {level_key(text): code for text, code in codes}
    spellings = {each: keys[level_key(text)] for text, _ in codes for each in _lowered(text)}
    stems = {stem: code for key, code in keys.items() if (stem := number_stem(key))}
    return [*listed("in", spellings | keys), *listed("stem in", stems)]


def _lowered(level: str) -> Iterator[str]:
    """What LOWER may make of the level's usual spellings: some engines lower only A to Z."""
    text = " ".join(level.split())
    for cased in (text, text.lower(), text.upper(), text.title(), text.capitalize()):
        for spelling in (cased, unicodedata.normalize("NFD", cased)):
            if level_key(spelling) == level_key(level):
                yield from (spelling.lower(), spelling.encode().lower().decode())


def _single(lookup: Lookup) -> Lookup:
    """`score` reads a float32 as it is printed. Widened, its 0.7 would fall below a cut at 0.7."""
    missing, *tests = lookup.branches

    def result(number: float) -> int:
        holding = (each for each in tests if _COMPARE[each.operator](number, each.operand))
        return next((each.result for each in holding), lookup.otherwise)

    moved = [
        Branch("float32", float(single), result(float(str(single))))
        for single in _singles(each.operand for each in tests)
        if result(float(single)) != result(float(str(single)))
    ]
    return lookup._replace(branches=[missing, *moved, *tests])


def _singles(numbers: Iterable[float]) -> list[np.float32]:
    return list(dict.fromkeys(np.float32(number) for number in numbers if abs(number) < 1e38))
