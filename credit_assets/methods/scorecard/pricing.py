"""From a fit to the card that is published: rules for missing values, errors, and whole points."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from credit_assets.errors import InputError
from credit_assets.methods.binning.engine import FEWEST_APPLICATIONS
from credit_assets.methods.scorecard import regression
from credit_assets.methods.scorecard.candidates import WORST, Candidate
from credit_assets.methods.scorecard.card import Card, Characteristic, Scale, rounded
from credit_assets.methods.scorecard.fitting import Binned, Fitted, woe_design
from credit_assets.methods.scorecard.scorer import SHOWN_OF_DROPPED
from credit_assets.methods.scorecard.training import Training


def publish(
    scale: Scale, fitted: Fitted, candidates: Mapping[str, Candidate], data: Training
) -> tuple[Card, dict[str, dict[str, list[Any]]]]:
    """The card, in the order of the columns, and the sums in the dropped features' bins."""
    by_name = {binned.feature.name: binned for binned in fitted.kept}
    kept = [_as_given(by_name[n], c, data) for n, c in candidates.items() if n in by_name]
    for feature, _ in kept:
        if not feature.weight.any():
            raise InputError(
                f"'{feature.name}' can't be scored: none of its levels has {FEWEST_APPLICATIONS} "
                "applications. Leave it out, list its `groups`, or give more rows."
            )
    rules = {name: candidate.missing for name, candidate in candidates.items()}
    dropped = {binned.feature.name: binned.feature for binned, _ in fitted.dropped}
    shown: dict[str, dict[str, Any]] = {
        name: dict(zip(SHOWN_OF_DROPPED, (f.bins.labels, f.rows, f.goods, f.bads), strict=True))
        for name in candidates
        if (f := dropped.get(name))
    }
    return price(scale, fitted._replace(kept=kept), data, rules), shown


def price(
    scale: Scale, fitted: Fitted, data: Training, missing: Mapping[str, Any] | None = None
) -> Card:
    design = woe_design(fitted.kept, data)
    coefficients = np.array([fitted.intercept, *(f.coefficient for f, _ in fitted.kept)])
    errors = regression.standard_errors(design.rows(data.observed), coefficients)
    features = [_with_missing(f, (missing or {}).get(f.name)) for f, _ in fitted.kept]
    if any(feature.vif is None for feature in features):
        inflation = rounded(regression.variance_inflation(design), 3)
        features = [replace(f, vif=vif) for f, vif in zip(features, inflation, strict=True)]
    return Card.of(scale, features, coefficients, errors)


def calibrated(card: Card, data: Training) -> Fitted:
    """The card's log-odds, shifted and stretched to fit these rows best."""
    codes = [feature.codes(data.features[feature.name]) for feature in card.features]
    design = regression.WoeDesign(codes, [f.log_odds for f in card.features], data.bad, data.weight)
    shift, factor = regression.calibration(design, np.append(card.intercept, np.ones(len(codes))))
    features = (
        replace(
            feature,
            coefficient=factor * feature.coefficient,
            effects=rounded(np.round(np.multiply(factor, feature.effects), 7)) or (),
        )
        for feature in card.features
    )
    return Fitted(shift + factor * card.intercept, list(map(Binned, features, codes)), [])


def _as_given(binned: Binned, candidate: Candidate, data: Training) -> Binned:
    """Count missing values that were fitted as part of another bin in their own row again."""
    if candidate.missing in (None, WORST):
        return binned
    fitted = binned.feature
    codes = fitted.bins.codes(candidate.original, candidate.name)
    counted = data.describe(candidate.name, fitted.bins, codes)
    effects, slope = rounded(fitted.log_odds.round(7)), fitted.coefficient
    return Binned(
        replace(counted, effects=effects, coefficient=slope, p_value=fitted.p_value), codes
    )


def _with_missing(feature: Characteristic, rule: Any) -> Characteristic:
    if rule is None:
        return feature
    effects = feature.log_odds.round(7)
    if rule == WORST:
        effects[-2] = effects[:-1][feature.weight > 0].min()
    else:
        effects[-2] = effects[feature.bins.codes([rule], feature.name)[0]]
    return replace(feature, effects=rounded(effects), places_missing=True)
