"""The two ways from candidates to a regression: `joint` and `woe`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from credit_assets.methods.binning.bins import CategoryBins, Codes
from credit_assets.methods.binning.rules import Rules
from credit_assets.methods.inputs import Floats
from credit_assets.methods.scorecard import regression, selection
from credit_assets.methods.scorecard.candidates import Candidate
from credit_assets.methods.scorecard.card import Characteristic, rounded
from credit_assets.methods.scorecard.cells import Cells, cells_of
from credit_assets.methods.scorecard.joint import Backfit, Curve, strongest_first
from credit_assets.methods.scorecard.selection import Criteria
from credit_assets.methods.scorecard.training import Training

# In the classic fit, a missing or special bin's WoE counts in full from this many rows.
_CREDIBLE_ROWS = 50
_MOST_FREEDOM = 100
# In the joint fit, a feature over this p-value must move the log-odds by this much to stay. That is
# one point, where 20 double the odds.
_DOUBTFUL, _LEAST_SPREAD = 0.1, 0.035


class Binned(NamedTuple):
    feature: Characteristic
    codes: Codes


class Fitted(NamedTuple):
    intercept: float
    kept: list[Binned]
    dropped: list[tuple[Binned, str]]


def fit_joint(candidates: Sequence[Candidate], data: Training, criteria: Criteria) -> Fitted:
    curves = strongest_first([Curve(c.name, cells_of(c, data), c.rules, data) for c in candidates])
    fit, reasons = Backfit(curves, data), dict[str, str]()
    turned_back: set[str] = set()

    def drop(found: dict[str, str]) -> bool:
        found = {name: why for name, why in found.items() if name not in criteria.keep}
        if len(found) == len(fit.curves):
            del found[fit.curves[0].name]
        reasons.update(found | dict.fromkeys(turned_back & found.keys(), selection.WRONG_SIGN))
        fit.drop(set(found))
        return bool(found)

    def insignificant(highest_p: float = 0) -> dict[str, str]:
        real = selection.likely_real(*np.array([(c.support, c.own.support) for c in curves]).T)
        return {
            curve.name: selection.adds_little(curve.p_value)
            for curve, is_real in zip(curves, real, strict=True)
            if curve.name not in reasons
            and curve.p_value > highest_p
            and (not is_real or curve.p_value > criteria.max_p_value or _is_negligible(curve))
        }

    def mend_signs(turned: dict[str, str]) -> bool:
        """A number keeps the part of its curve that follows its own trend, if that is enough."""
        if again := fit.turn_back(turned):
            turned_back.update(again)
            return True
        spent = (c.name for c in fit.curves if c.name in turned_back and c.spread < _LEAST_SPREAD)
        return drop(turned or dict.fromkeys(spent, selection.WRONG_SIGN))

    fit.settle(2)
    # Many weak features crowd each other out, so this first cut is lenient.
    drop(insignificant(highest_p=_DOUBTFUL))
    fit.settle()
    drop(insignificant())
    fit.merge()
    while True:
        fit.settle()
        kept = [_binned(curve, data) for curve in fit.curves]
        features = [binned.feature for binned in kept]
        if not (
            drop(selection.screen(features, woe_design(kept, data), criteria))
            or drop(dict.fromkeys(fit.contradicted(), selection.ONLY_INFERRED))
            or mend_signs(selection.turned_round(features, criteria.keep))
            or fit.flatten(_turned_within(features) - set(criteria.keep))
            or drop(insignificant())
        ):
            break
    gone = [curve for curve in curves if curve.name in reasons]
    dropped = [(_binned(curve.alone(), data), reasons[curve.name]) for curve in gone]
    return Fitted(fit.intercept(), kept, dropped)


def refit_joint(
    features: Sequence[Characteristic], data: Training, trends: dict[str, Any], keep: set[str]
) -> Fitted:
    """New points on the same bins. Trends stay, and what would turn round goes flat."""
    curves = []
    for feature in features:
        cells = Cells(feature.bins, feature.codes(data.features[feature.name]))
        is_free = not Rules(monotonic=trends.get(feature.name, "auto")).monotonic
        rules = Rules(monotonic=False if is_free else selection.trend_of(feature))
        curves.append(Curve(feature.name, replace(cells, settled=cells.main), rules, data))
    fit = Backfit(strongest_first(curves), data)
    fit.settle()
    fit.merge()
    fit.settle()
    while True:
        kept = []
        for feature, curve in zip(features, curves, strict=True):
            _, codes, effects = curve.result()
            kept.append(Binned(with_effects(feature, effects), codes))
        refitted = [feature for feature, _ in kept]
        if turned := selection.turned_round(refitted, keep):
            fit.drop(set(turned))
        elif not fit.flatten(_turned_within(refitted) - keep):
            return Fitted(fit.intercept(), kept, [])
        fit.settle()


def fit_woe(candidates: Sequence[Candidate], data: Training, criteria: Criteria) -> Fitted:
    binned, freedom = [], []
    for candidate in candidates:
        bins = candidate.classic_bins(data)
        codes = bins.codes(candidate.column, candidate.name)
        binned.append(Binned(data.describe(candidate.name, bins, codes), codes))
        freedom.append(_freedom(binned[-1].feature, candidate))
    features = [feature for feature, _ in binned]
    design = woe_design(binned, data, shrunk=True)
    reasons = selection.screen(features, design, criteria)
    rest = [i for i, feature in enumerate(features) if feature.name not in reasons]
    evidence = data.credit * data.weight.sum() / data.unit
    test = selection.WaldTest(evidence, np.array(freedom), criteria.max_p_value)
    free = [i for i in rest if features[i].name in criteria.keep]
    fit = selection.eliminate(design, rest, free, test)
    reasons |= {features[i].name: why for i, why in fit.dropped.items()}
    kept = [
        _priced(binned[i], design.woe[i], slope, p_value)
        for i, slope, p_value in zip(fit.kept, fit.coefficients[1:], fit.p_values, strict=True)
    ]
    dropped = [(b, reasons[b.feature.name]) for b in binned if b.feature.name in reasons]
    return Fitted(fit.coefficients[0], kept, dropped)


def refit_woe(features: Sequence[Characteristic], data: Training, keep: set[str]) -> Fitted:
    """New coefficients for the same WoE. One that would take the wrong sign becomes 0."""
    binned = [Binned(feature, feature.codes(data.features[feature.name])) for feature in features]
    design = woe_design(binned, data, shrunk=True)
    free = [i for i, feature in enumerate(features) if feature.name in keep]
    fit = selection.eliminate(design, range(len(features)), free)
    slopes = np.zeros(len(features))
    slopes[fit.kept] = fit.coefficients[1:]
    kept = [
        _priced(one, woe, slope, one.feature.p_value)
        for one, woe, slope in zip(binned, design.woe, slopes, strict=True)
    ]
    return Fitted(fit.coefficients[0], kept, [])


def woe_design(
    binned: Sequence[Binned], data: Training, shrunk: bool = False
) -> regression.WoeDesign:
    woe = [_shrunk_woe(feature, data) if shrunk else feature.woe for feature, _ in binned]
    return regression.WoeDesign([codes for _, codes in binned], woe, data.bad, data.weight)


def with_effects(feature: Characteristic, effects: Floats) -> Characteristic:
    """With these log-odds of good, and their slope on the WoE as its coefficient."""
    feature = replace(feature, effects=rounded(effects.round(7)))
    return replace(feature, coefficient=selection.slope_on_woe(feature))


def _is_negligible(curve: Curve) -> bool:
    return curve.p_value > _DOUBTFUL and curve.spread < _LEAST_SPREAD


def _turned_within(features: Sequence[Characteristic]) -> set[str]:
    return {feature.name for feature in features if selection.is_turned_within(feature)}


def _binned(curve: Curve, data: Training) -> Binned:
    bins, codes, effects = curve.result()
    feature = with_effects(data.describe(curve.name, bins, codes), effects)
    return Binned(replace(feature, p_value=rounded(curve.p_value, 3)[0]), codes)


def _priced(binned: Binned, woe: Floats, slope: float, p_value: float | None) -> Binned:
    feature = binned.feature
    effects = () if np.array_equal(woe, feature.woe) else rounded((slope * woe).round(7))
    p_value = None if p_value is None else rounded(p_value, 3)[0]
    return Binned(
        replace(feature, coefficient=float(slope), effects=effects, p_value=p_value), binned.codes
    )


def _shrunk_woe(feature: Characteristic, data: Training) -> Floats:
    apart = slice(selection.ordinary_bins(feature).stop, -1)
    rows = (
        np.append(feature.weight, 0) * data.weight.sum() / (feature.weight.sum() or 1) / data.unit
    )
    woe = feature.woe.copy()
    woe[apart] *= np.minimum(rows[apart] / _CREDIBLE_ROWS, 1).round(9)
    return woe


def _freedom(feature: Characteristic, candidate: Candidate) -> int:
    """The degrees of freedom that went into a feature's WoE, the search for its bins included."""
    used = int(np.count_nonzero(feature.weight))
    if isinstance(feature.bins, CategoryBins):
        levels = sum(map(len, feature.bins.groups)) if candidate.groups is None else 0
        return max(used, min(levels, _MOST_FREEDOM), 2) - 1
    return max(used - 1 + (candidate.cuts is None and used > 2), 1)
