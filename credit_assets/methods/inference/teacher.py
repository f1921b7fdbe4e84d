"""The model behind `auto`: one additive ridge logit, smooth so that it extrapolates."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.linalg.blas import dtrmm
from scipy.special import expit, logit

from credit_assets.methods.inference.additive import PENALTY, PLAIN_ROWS, fit_policy
from credit_assets.methods.inference.applicants import (
    OLD_SCORE,
    Applicants,
    Features,
    weighted_quantiles,
)
from credit_assets.methods.inference.basis import Basis
from credit_assets.methods.inference.jumps import Residuals, find_jumps
from credit_assets.methods.inference.prescore import is_probability, to_log_odds
from credit_assets.methods.inference.reading import is_for_approved_only
from credit_assets.methods.inputs import Flags, Floats
from credit_assets.methods.ridge import (
    Fit,
    fit_ridge,
    gram,
    inverse_mills,
    reestimate_penalties,
)

# A penalty is one over the prior variance of a coefficient, in log-odds.
_FEATURE_PENALTY = {**PENALTY, "linear": 50, "level": 25, "code": 1, "hinge": 200, "step": 100}
_POLICY_PENALTY = {**PENALTY, "hinge": 25, "step": 25}
_JUMP_PENALTY = 10
_OLD_SCORE_PENALTY = {"linear": 1, "rank": 10, "hinge": 100, "mass": 50, "code": 1}
# The terms that the past decisions add. They are the design's last rows, in this order.
_DECISION_PENALTY = {
    "policy index": 2,
    "explained old score": 2,
    "refused": 30,
    "knocked out": 5,
    "refused × risk": 50,
    "private": 11,
}
_INDEX, _EXPLAINED, _REFUSED, _KNOCKED_OUT, _SLOPE, _PRIVATE = range(-len(_DECISION_PENALTY), 0)

# The prior that decisions knew something unrecorded, and how much it then matters.
_PRIVATE_CHANCE, _PRIVATE_MEAN, _PRIVATE_SPREAD = 0.15, 0.7, 0.3
# The model's own variance leaves out that its form may be wrong.
_VARIANCE_FACTOR = 4
_UNDAMPED_SHARE = 0.95  # of the approved


class Teacher:
    """P(bad | rejected), from the loans' outcomes and from what the decisions give away.

    1. A probit of the policy's verdict gives an index z. The lender's own view of risk enters the
       logit as z, as the old score, and as the part of the old score that the features explain.
       Without an old score the probit has bends, as only the verdicts then show that view's shape.
    2. Each feature enters through the terms of a `Basis`. Their penalties are re-estimated by kind
       and then by feature, so the data decide between straight, bent and stepped risk.
       Where risk clearly jumps, a step is put at that very place.
    3. What the verdict knew beyond z enters as its expected residual, the inverse Mills ratio. Its
       coefficient is the posterior mean under a prior with most of its mass at zero.
    4. Random approvals add a shift for the refused, one for knock-outs, and a change of slope.
    5. Log-odds beyond the approved's 95th percentile are damped, the more so if risk is stepped.
       The result is averaged over the coefficients' uncertainty: σ(μ / √(1 + π·s²/4)).
    """

    def __init__(self, sample: Applicants, special_values: Mapping[str, Sequence[float]]) -> None:
        missing, approved = np.isnan(sample.old_score), sample.approved
        shares = (missing[side].sum() / max(side.sum(), 1) for side in (approved, ~approved))
        self._has_old_score = not missing.all() and not is_for_approved_only(*shares)
        self._old_score_is_probability = is_probability(sample.old_score)
        self._random_approvals = int(sample.random_approval.sum())
        features = self._features(sample)
        self._basis = Basis(features, sample.weight, sample.labelled, special_values, bends=True)
        straight = self._basis.design(features, self._basis.straight)
        self._straight_penalty = self._basis.per_term(PENALTY, len(straight))
        self._learn_decisions(sample, straight)
        loans = sample.take(sample.labelled)
        start = self._learn_jumps(loans, straight.compress(sample.labelled, axis=1))
        self._terms = len(self._basis.kinds) + len(self._jumps) + len(_DECISION_PENALTY)
        self._learn_outcomes(loans, np.pad(start, (0, self._terms - len(start))))

    def p_bad(self, rejected: Applicants) -> Floats:
        p_bad = np.empty(len(rejected))
        for rows, design in self._basis.blocks(self._features(rejected), self._terms):
            self._complete(design, np.ones(design.shape[1], bool), rejected.knock_out[rows])
            design[_SLOPE] = design[_REFUSED] * (self._first_fit @ design - self._refused_risk)
            log_odds = self._coefficients @ design
            log_odds -= self._damping * (log_odds - self._knee).clip(0)
            spread = dtrmm(1.0, self._covariance_root, design.T, side=1, lower=1, overwrite_b=1)
            variance = _VARIANCE_FACTOR * np.einsum("ij,ij->i", spread, spread)
            p_bad[rows] = expit(log_odds / np.sqrt(1 + np.pi / 8 * variance))
        return p_bad

    def _features(self, rows: Applicants) -> Features:
        if not self._has_old_score:
            return rows.features
        score = to_log_odds(rows.old_score) if self._old_score_is_probability else rows.old_score
        return {**rows.features, OLD_SCORE: score}

    def _learn_decisions(self, sample: Applicants, straight: Floats) -> None:
        kinds, old = self._basis.kinds, self._basis.owners == OLD_SCORE
        self._old_levels = np.flatnonzero(old & np.isin(kinds, ["linear", "rank"]))
        self._old_codes = np.flatnonzero(old & (kinds == "code"))
        # A score that only rejects lack is a gap in the records, and says nothing about their risk.
        self._gaps = self._old_codes[straight[self._old_codes] @ sample.approved == 0]
        self._explaining = np.zeros(len(straight))
        if self._has_old_score:
            moments = gram(straight, sample.weight * ~straight[self._old_codes].any(axis=0))
            others = np.flatnonzero(~old[: len(straight)])
            self._explaining[others] = np.linalg.solve(
                moments[np.ix_(others, others)] + 10 * np.eye(len(others)),
                moments[others, self._old_levels[0]],
            )
            self._fill_old_score(straight)

        self._policy = fit_policy(straight, sample, self._straight_penalty)
        if self._has_old_score:
            index = self._policy @ straight
        else:
            # Every verdict is known, so a part of the sample shows the policy's shape well enough.
            sample = sample.take(np.arange(0, len(sample), -(-len(sample) // PLAIN_ROWS)))
            design = self._basis.design(sample.features)
            start = np.pad(self._policy, (0, len(design) - len(straight)))
            self._policy = fit_policy(design, sample, self._basis.per_term(_POLICY_PENALTY), start)
            index = self._policy @ design
        self._index_mean = np.average(index, weights=sample.weight)
        self._index_variance = np.average((index - self._index_mean) ** 2, weights=sample.weight)

    def _fill_old_score(self, design: Floats) -> Floats:
        """Put the features' estimate of the old score where it is missing, and return it."""
        explained = self._explaining @ design[: len(self._explaining)]
        missing = design[self._old_codes].any(axis=0)
        for term in self._old_levels[self._old_levels < len(design)]:
            design[term, missing] = explained[missing]
        design[self._gaps] = 0
        return explained

    def _learn_jumps(self, loans: Applicants, straight: Floats) -> Floats:
        """Returns the coefficients of the straight logit whose residuals show the jumps."""
        kinds, owners = self._basis.kinds[: len(straight)], self._basis.owners[: len(straight)]
        # The old score stays out: it may hold the same jumps, and would hide them.
        straight[owners == OLD_SCORE] = 0
        start = np.zeros(len(straight))
        start[0] = logit(np.average(loans.bad, weights=loans.weight))
        fit = fit_ridge(straight, loans.bad, loans.weight, self._straight_penalty, start=start)
        risk = expit(fit.coefficients @ straight)
        self._jumps: list[tuple[int, float]] = []
        for term in np.flatnonzero((kinds == "linear") & (owners != OLD_SCORE)):
            coded = straight[(owners == owners[term]) & (kinds == "code")].any(axis=0)
            weight = loans.weight * ~coded
            residuals = Residuals(weight, weight * (loans.bad - risk), weight * risk * (1 - risk))
            self._jumps += [(int(term), cut) for cut in find_jumps(straight[term], residuals)]
        return fit.coefficients

    def _complete(self, design: Floats, refused: Flags, knock_out: Flags) -> None:
        """Fill in the rows after the basis: the jumps, then the decisions."""
        for row, (term, cut) in enumerate(self._jumps, start=len(self._basis.kinds)):
            design[row] = design[term] > cut
        design[_EXPLAINED] = self._fill_old_score(design)
        index = self._policy @ design[: len(self._policy)]
        design[_INDEX] = (self._index_mean - index) / np.sqrt(max(self._index_variance, 0.25))
        side = np.where(refused, 1.0, -1.0)
        design[_PRIVATE] = side * inverse_mills(-side * index) * ~knock_out
        design[_REFUSED] = refused & (self._random_approvals > 0)
        design[_KNOCKED_OUT] = knock_out & (self._random_approvals > 0)
        design[_SLOPE] = 0

    def _learn_outcomes(self, loans: Applicants, start: Floats) -> None:
        design = self._basis.design(self._features(loans), self._terms)
        self._complete(design, loans.random_approval, loans.knock_out)
        kinds = np.array([*self._basis.kinds, *["jump"] * len(self._jumps), *_DECISION_PENALTY])
        owners = np.append(self._basis.owners, [None] * (len(kinds) - len(self._basis.kinds)))
        old = owners == OLD_SCORE
        tables: dict[bool, Mapping[str, float]] = {
            False: {**_FEATURE_PENALTY, "jump": _JUMP_PENALTY, **_DECISION_PENALTY},
            True: _OLD_SCORE_PENALTY,
        }
        penalty = np.array([tables[o][k] for k, o in zip(kinds, old, strict=True)], np.float64)

        fit = fit_ridge(design, loans.bad, loans.weight, penalty, start=start)
        self._first_fit, risk = fit.coefficients, fit.coefficients @ design
        refused_weight = loans.weight * loans.random_approval
        self._refused_risk = refused_weight @ risk / (refused_weight.sum() or 1)
        design[_SLOPE] = design[_REFUSED] * (risk - self._refused_risk)

        adaptive = pd.notna(owners) & ~old & (kinds != "code")
        fit = reestimate_penalties(fit, (pd.factorize(kinds)[0] + 1) * adaptive, trust=0.2)
        # How freely the data let the steps vary, where 1 is just as assumed.
        loosening = (penalty / fit.penalty)[kinds == "step"].max(initial=0)
        self._damping = self._choose_damping(loosening / (1 + loosening))
        fit = reestimate_penalties(fit, (pd.factorize(owners)[0] + 1) * adaptive, trust=4)
        fit = fit_ridge(design, loans.bad, loans.weight, fit.penalty, start=fit.coefficients)

        # Given the private coefficient, the others follow it along their covariance with it.
        covariance = fit.covariance
        follow = covariance[_PRIVATE] / covariance[_PRIVATE, _PRIVATE]
        private = self._private_effect(fit, covariance[_PRIVATE, _PRIVATE])
        self._coefficients = fit.coefficients + follow * (private - fit.coefficients[_PRIVATE])
        covariance -= np.outer(follow, covariance[_PRIVATE])
        self._covariance_root = np.zeros_like(covariance, order="F")
        self._covariance_root[:-1, :-1] = np.linalg.cholesky(covariance[:-1, :-1])

        risk = self._coefficients @ design
        order = np.argsort(risk)
        self._knee = weighted_quantiles(risk[order], loans.weight[order], _UNDAMPED_SHARE)

    def _private_effect(self, fit: Fit, variance: float) -> float:
        """The posterior mean, under a spike at zero and a slab of positive values."""
        effects = np.linspace(0, 1.5, 31)
        prior = np.exp(-(((effects - _PRIVATE_MEAN) / _PRIVATE_SPREAD) ** 2) / 2)
        # Decisions that ignore the features are no sign of insight into anything else.
        chance = _PRIVATE_CHANCE * self._index_variance / (self._index_variance + 0.25)
        prior *= chance / prior.sum()
        prior[0] += 1 - chance
        precision = 1 / variance - fit.penalty[_PRIVATE]
        evidence = effects * fit.coefficients[_PRIVATE] / variance - precision * effects**2 / 2
        return float(np.average(effects, weights=prior * np.exp(evidence - evidence.max())))

    def _choose_damping(self, stepped: float) -> float:
        """Steps end somewhere, and old scores overstate their tails. Random approvals show both."""
        if self._random_approvals:
            return 0.2 * stepped / (1 + self._random_approvals / 500)
        return 0.2 * stepped + 0.06 * self._has_old_score
