"""Tries the methods on loans whose outcomes are known, but hidden from them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.base import clone

from credit_assets.errors import InputError
from credit_assets.methods.hashing import seeded_uniform
from credit_assets.methods.inference.applicants import Applicants
from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.catalogue import METHODS, reject_inferrer
from credit_assets.methods.inference.draws import first_are_bad, identities
from credit_assets.methods.inference.options import INFERRED, WEIGHT
from credit_assets.methods.inference.prescore import read_score
from credit_assets.methods.inference.reading import shared_features
from credit_assets.methods.inputs import Floats, as_pandas, in_range
from credit_assets.methods.metrics import auc, brier

Methods = Iterable[str | RejectInferrer] | Mapping[str, RejectInferrer]

_TEST_SHARE, _POLICY_SHARE = 0.3, 0.15
_POLICY_NOISE = 0.3  # in standard deviations of the score: real cutoffs have their overrides
_DESCRIBING_THE_LOANS = (
    "features",
    "weight_col",
    "id_col",
    "old_score_col",
    "special_values",
    "categorical",
)
_AT_RANDOM = "\0approved at random"


def compare_inferrers(
    approved: pd.DataFrame,
    target_col: str = "bad",
    features: Sequence[str] | None = None,
    methods: Methods | None = None,
    *,
    hidden_share: float = 0.3,
    random_approvals: float = 0.0,
    repeats: int = 5,
    max_rows: int = 40_000,
    random_state: int | None = None,
    progress: Callable[[str], None] | None = None,
    **shared: Any,
) -> pd.DataFrame:
    """A row per method: how well it makes up for the hidden outcomes of the riskiest loans.

    Each repeat sets 30% of the loans aside as a test. Of the rest it hides the riskiest
    `hidden_share`, by the old score, else by `score_col`, else by a scorecard of other loans, and
    reveals a share `random_approvals` of those again. Each method infers the hidden loans, and a
    scorecard is fitted on the result. `methods` are names or inferrers; `shared` are parameters
    for all of them, such as `weight_col`. The columns, each with a standard error in `_se`:

    - `gap_recovered`: (B₀ − B) / (B₀ − B₁), with B the Brier score on the test, B₀ that of the
      visible loans alone and B₁ that of all true outcomes. It is NaN unless B₁ is better than B₀
      by the standard error of the repeats' mean.
    - `auc`: on the test.
    - `bad_rate_error`: the scorecard's mean probability for the hidden loans, less their bad rate.

    Repeats share their loans, so the errors have the variance s²·(1/repeats + test/training rows).
    """
    if not isinstance(target_col, str):
        raise InputError("compare_inferrers takes the approved loans only, then `target_col`.")
    approved = as_pandas(approved)
    in_range(hidden_share, "hidden_share", 0, 1, brackets="()")
    in_range(random_approvals, "random_approvals", 0, 1, brackets="[)")
    in_range(repeats, "repeats", 2, whole=True)
    in_range(max_rows, "max_rows", 500, whole=True)
    shared |= {"target_col": target_col, "features": features, "random_state": random_state}
    approved_only = reject_inferrer("none", **shared)
    if features is None:
        features = shared["features"] = shared_features(approved_only, approved, approved)
    loans, _ = approved_only.set_params(features=features).fit_tables(approved, approved.iloc[:0])
    if not features:
        raise InputError("Name the columns for the scorecard in `features`.")
    inferrers = _inferrers(methods, shared)

    keys = identities(loans, approved_only)
    trials = []
    for repeat in range(repeats):
        if progress:
            progress(f"Comparing {len(inferrers)} methods: repeat {repeat + 1} of {repeats}")
        seed = (random_state or 0) * repeats + repeat
        order = np.argsort(seeded_uniform(keys, seed))[:max_rows]
        rng = np.random.default_rng(seed)
        trial = _Trial(approved_only, loans.take(order), hidden_share, random_approvals, rng)
        trials.append([trial.score_truth(), trial.score(approved_only)])
        trials[-1] += [trial.score(inferrer) for inferrer in inferrers.values()]
    return _table(list(inferrers), np.array(trials))


class _Trial:
    """One split of shuffled loans into a test, the visible and the hidden."""

    def __init__(
        self,
        approved_only: RejectInferrer,
        loans: Applicants,
        hidden_share: float,
        random_approvals: float,
        rng: np.random.Generator,
    ) -> None:
        self.approved_only = approved_only
        place = np.arange(len(loans)) / len(loans)
        self.test = loans.take(place < _TEST_SHARE)
        training, risk = self._rank(loans.take(place >= _TEST_SHARE))
        ranks = pd.Series(risk).rank().fillna(len(risk) / 2).to_numpy() / (len(risk) + 1)
        order = np.argsort(-ndtri(ranks) + _POLICY_NOISE * rng.standard_normal(len(risk)))
        refused = first_are_bad(order, training.weight, hidden_share) == 1
        at_random = refused & (rng.random(len(risk)) < random_approvals)
        hidden = refused & ~at_random
        self.training, self.hidden = training, training.take(hidden)
        self.visible = _frame(training).assign(**{_AT_RANDOM: at_random})[~hidden]
        for bad in (training.bad[~hidden], self.test.bad):
            _require_both_classes(bad)

    def score(self, inferrer: RejectInferrer) -> tuple[float, float, float]:
        target = self.approved_only.target_col
        method = clone(inferrer)
        for name in _DESCRIBING_THE_LOANS:
            if getattr(method, name) is None:
                setattr(method, name, getattr(self.approved_only, name))
        # The real policy's flags say nothing about the trial's.
        method.set_params(
            target_col=target, random_approval_col=_AT_RANDOM, knock_out_col=None, reject_rate=None
        )
        rows = method.infer(self.visible, _frame(self.hidden).drop(columns=target))
        return self._measure(self._card(rows, rows[target], rows[WEIGHT], ~rows[INFERRED]))

    def score_truth(self) -> tuple[float, float, float]:
        return self._measure(
            self._card(_frame(self.training), self.training.bad, self.training.weight)
        )

    def _rank(self, loans: Applicants) -> tuple[Applicants, Floats]:
        """The loans to train on, and their risk as the trial's policy sees it."""
        if (~np.isnan(loans.old_score)).mean() > 0.5:
            reading = read_score("old_score_col", loans.old_score, loans.bad, loans.weight)
            return loans, reading.log_odds(loans.old_score)
        if self.approved_only.score_col is not None:
            return loans, loans.log_odds
        # A policy fitted on the training loans would have seen the outcomes that it hides.
        for_policy = np.arange(len(loans)) < _POLICY_SHARE * len(loans)
        earlier, loans = loans.take(for_policy), loans.take(~for_policy)
        _require_both_classes(earlier.bad)
        return loans, self._p_bad(self._card(_frame(earlier), earlier.bad, earlier.weight), loans)

    def _card(self, rows: pd.DataFrame, bad: Any, weight: Any, observed: Any = None) -> Any:
        card = self.approved_only.reader_.new_scorecard()
        return card.fit(
            rows[self.approved_only.features_], bad, sample_weight=weight, observed=observed
        )

    def _p_bad(self, card: Any, loans: Applicants) -> Floats:
        return card.predict_proba(_frame(loans)[self.approved_only.features_])[:, 1]

    def _measure(self, card: Any) -> tuple[float, float, float]:
        test, hidden = self.test, self.hidden
        p_bad = self._p_bad(card, test)
        return (
            brier(test.bad, p_bad, test.weight),
            auc(test.bad, p_bad, test.weight),
            np.average(self._p_bad(card, hidden) - hidden.bad, weights=hidden.weight),
        )


def _frame(loans: Applicants) -> pd.DataFrame:
    assert loans.frame is not None
    return loans.frame


def _require_both_classes(bad: Floats) -> None:
    if min(bad.sum(), len(bad) - bad.sum()) < 3:
        raise InputError(
            "There are too few good or bad loans to compare the methods on: a part of the trial "
            f"holds {bad.sum():,.0f} bads among {len(bad):,} loans. It takes a few hundred of each."
        )


def _inferrers(methods: Methods | None, shared: dict[str, Any]) -> dict[str, RejectInferrer]:
    if isinstance(methods, Mapping):
        return dict(methods)
    names = {kind: name for name, kind in METHODS.items()}
    inferrers = {}
    for method in (
        METHODS if methods is None else [methods] if isinstance(methods, str) else methods
    ):
        inferrer = reject_inferrer(method, **shared) if isinstance(method, str) else method
        name = names.get(type(inferrer), type(inferrer).__name__)
        if name in inferrers:
            raise InputError(f"'{name}' is in `methods` twice. Pass a dict to name each variant.")
        inferrers[name] = inferrer
    return inferrers


def _table(names: list[str], trials: Floats) -> pd.DataFrame:
    """`trials` is repeats × (the truth, the visible alone, each method) × (Brier, AUC, error)."""
    briers, aucs, errors = trials[:, 2:].transpose(2, 0, 1)
    gap, gains = trials[:, 1, :1] - trials[:, 0, :1], trials[:, 1, :1] - briers
    inflation = np.sqrt(1 / len(trials) + _TEST_SHARE / (1 - _TEST_SHARE))
    # A share of a gap that may well be none would be noise, of any size and sign.
    mean_gap = gap.mean() if gap.mean() > gap.std(ddof=1) / np.sqrt(len(gap)) else np.nan
    recovered = gains.mean(axis=0) / mean_gap
    # The ratio's first-order expansion has its mean, and gives its standard error.
    shares = recovered + (gains - recovered * gap) / mean_gap
    table = pd.DataFrame({"method": names})
    for name, values in {"gap_recovered": shares, "auc": aucs, "bad_rate_error": errors}.items():
        table[name], table[f"{name}_se"] = (
            values.mean(axis=0),
            values.std(axis=0, ddof=1) * inflation,
        )
    return table
