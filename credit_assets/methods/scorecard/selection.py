"""Which features stay in the scorecard, and why the others go."""

from collections.abc import Collection, Sequence

import numpy as np

from credit_assets.methods.binning.sums import first_best
from credit_assets.methods.inputs import Floats
from credit_assets.methods.scorecard.regression import WoeDesign, correlations, fit_logistic


def select(
    design: WoeDesign,
    names: Sequence[str],
    observed_iv: Floats,
    keep: Collection[str],
    min_iv: float,
    max_correlation: float,
) -> tuple[list[int], Floats, dict[str, str]]:
    """The positions of the features that stay, their coefficients, and the others' reasons."""
    strongest_first = np.argsort(-observed_iv.round(10), kind="stable").tolist()
    protected = [i for i in strongest_first if names[i] in keep]
    strong = [
        i
        for i in strongest_first
        if names[i] not in keep and observed_iv[i] >= max(min_iv - 1e-10, 1e-12)
    ]
    ranked = protected + strong or strongest_first[:1]
    dropped = {
        names[i]: f"low IV: {observed_iv[i]:.4f}, against a floor of {min_iv:g}"
        for i in sorted(set(strongest_first) - set(ranked))
    }

    correlation = np.abs(correlations(design.features(ranked))).round(10)
    unlike: list[int] = []
    for place, i in enumerate(ranked):
        if names[i] in keep or correlation[place, unlike].max(initial=0) <= max_correlation:
            unlike.append(place)
        else:
            twin = unlike[first_best(correlation[place, unlike])]
            found = f"{correlation[place, twin]:.2f} with '{names[ranked[twin]]}'"
            dropped[names[i]] = f"high correlation: {found}"

    kept = sorted(ranked[place] for place in unlike)
    signed, coefficients = fit_right_signs(design, kept, free=protected)
    for i in sorted(set(kept) - set(signed)):
        dropped[names[i]] = "wrong sign: beside the other features, riskier bins would score higher"
    return signed, coefficients, dropped


def fit_right_signs(
    design: WoeDesign, features: Sequence[int], free: Collection[int], start: Floats | None = None
) -> tuple[list[int], Floats]:
    """Fit, leaving out the most clearly negative coefficient until none is left outside `free`."""
    kept = list(features)
    while True:
        coefficients, hessian = fit_logistic(design.features(kept), start)
        covariance, fitted = np.linalg.inv(hessian), len(kept)
        while len(kept) > 1:
            z = np.where(np.isin(kept, list(free)), 0, coefficients[1:])
            z = z / np.sqrt(np.diag(covariance)[1:])
            worst = first_best(-z) + 1
            if z[worst - 1] > -1e-9:
                break
            # The quadratic approximation of a refit without it, which spares a pass over the rows.
            effect = covariance[:, worst] / covariance[worst, worst]
            rest = np.arange(len(coefficients)) != worst
            coefficients = (coefficients - effect * coefficients[worst])[rest]
            covariance = (covariance - np.outer(effect, covariance[worst]))[np.ix_(rest, rest)]
            del kept[worst - 1]
        if len(kept) == fitted:
            return kept, coefficients
        start = coefficients if np.abs(coefficients[1:]).max() < 5 else None
