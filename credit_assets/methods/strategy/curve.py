"""The log-odds of bad by points, with draws that carry the doubt about them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtri

from credit_assets.methods.inputs import Floats
from credit_assets.methods.ridge import fit_ridge

DRAWS = 1000
Z_95 = float(ndtri(0.975))
# Prior standard deviations, in log-odds, with the points in standard deviations.
_LEVEL, _SLOPE, _BEND, _VINTAGE = 10.0, 2.0, 0.1, 0.25
REJECT_LEVEL, _REJECT_SLOPE = 1.0, 0.15
_SHARED_TERMS = 5


@dataclass(frozen=True)
class RiskCurve:
    """A logit on points, with a bend, a level for each vintage, and a line of the rejects' own.

    Row 0 of `draws` is the estimate, and the others are drawn from its posterior.
    """

    draws: Floats
    vintages: pd.Index
    centre: float
    spread: float
    reject_centre: float

    @classmethod
    def fit(cls, loans: pd.DataFrame, reject_centre: float, random: np.random.Generator) -> Self:
        """`loans` has points, bad, weight, its squares, vintage and random_approval."""
        # As many equal loans as would fix a rate as closely; random approvals are weighed apart.
        sums = loans.groupby("random_approval")[["weight", "squares"]].transform("sum")
        weight = (loans["weight"] * sums["weight"] / sums["squares"]).to_numpy()
        centre = np.average(loans["points"], weights=weight)
        spread = np.sqrt(np.average((loans["points"] - centre) ** 2, weights=weight)) or 1.0
        cells = loans.assign(weight=weight, bad=weight * loans["bad"])
        cells = cells.groupby(["vintage", "points", "random_approval"], as_index=False)[
            ["weight", "bad"]
        ].sum()

        codes, vintages = pd.factorize(cells["vintage"], sort=True)
        blank = cls(np.empty(0), vintages, float(centre), float(spread), reject_centre)
        own = codes == np.arange(len(vintages))[:, None]
        design = np.vstack([blank._terms(cells["points"], cells["random_approval"]), own])
        priors = [_LEVEL, _SLOPE, _BEND, REJECT_LEVEL, _REJECT_SLOPE, *[_VINTAGE] * len(vintages)]
        rate = (cells["bad"] / cells["weight"]).to_numpy()
        fit = fit_ridge(design, rate, cells["weight"].to_numpy(), np.array(priors) ** -2)
        noise = normal_draws(random, len(priors)) @ np.linalg.cholesky(fit.covariance).T
        return cls(fit.coefficients + noise, vintages, blank.centre, blank.spread, reject_centre)

    def log_odds(self, points: ArrayLike, as_reject: ArrayLike, estimate: bool = False) -> Floats:
        """In an average vintage: a row for each draw, or the estimate's alone."""
        return self.draws[0 if estimate else slice(None), :_SHARED_TERMS] @ self._terms(
            points, as_reject
        )

    def levels(self, vintage: ArrayLike) -> Floats:
        """By draw, what each vintage adds; NaN for one without loans."""
        known = np.column_stack([self.draws[:, _SHARED_TERMS:], np.full(DRAWS + 1, np.nan)])
        return known[:, self.vintages.get_indexer(vintage)]

    def _terms(self, points: ArrayLike, as_reject: ArrayLike) -> Floats:
        score, reject = np.asarray(points, float), np.asarray(as_reject, float)
        z = (score - self.centre) / self.spread
        bend = np.minimum(z**2, 6)  # far from the loans, the curve goes on straight
        among_rejects = (score - self.reject_centre) / self.spread
        return np.array([np.ones(len(z)), z, bend, reject, reject * among_rejects])


def normal_draws(random: np.random.Generator, columns: int = 1) -> Floats:
    """A row of zeros for the estimate, then evenly spread normals, each column shuffled."""
    even = ndtri((np.arange(DRAWS) + 0.5) / DRAWS)
    return np.vstack([np.zeros(columns), random.permuted(np.tile(even, (columns, 1)), axis=1).T])


def between(lower: float, middle: float, upper: float, random: np.random.Generator) -> Floats:
    """Draws about `middle`, of which 2.5% lie beyond each end."""
    z = normal_draws(random)[:, 0] / Z_95
    return middle + z * np.where(z < 0, middle - lower, upper - middle)


def mean_log_odds(log_odds: Floats, weight: Floats) -> Floats:
    """The log-odds of each row's weighted mean rate."""
    return logit((expit(log_odds) @ weight / weight.sum()).clip(1e-12, 1 - 1e-12))


def shift_to(wanted: Floats, log_odds: Floats, weight: Floats) -> Floats:
    """What to add to each row for its mean rate to have the `wanted` log-odds, as a column."""
    shift = np.zeros((len(log_odds), 1))
    for _ in range(30):
        gap = wanted - mean_log_odds(log_odds + shift, weight)
        shift += gap[:, None]
        if np.abs(gap).max() < 1e-4:
            break
    return shift


def ends(draws: Floats) -> tuple[Floats, Floats, Floats]:
    """The estimate, and the ends of a 95% range that holds it."""
    lower, upper = np.quantile(draws[1:], [0.025, 0.975], axis=0)
    return draws[0], np.minimum(lower, draws[0]), np.maximum(upper, draws[0])
