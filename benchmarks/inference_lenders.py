"""Lenders whose rejects' outcomes are known: simulated, or real loans under a simulated policy.

A seed draws a lender's whole design (size, features, shape of risk, bad rate, approval rate and
the old score's quality), so that a run over seeds is a run over many kinds of lender.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, ndtr, ndtri
from scipy.stats import poisson
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import ROOT
from credit_assets.project.loading import parse_settings
from credit_assets.project.simulation import simulate_lender

REAL_DATA = ROOT.parent / "shared" / "data"
RISKS = ("smooth", "stepped")
POLICIES = (
    "noisy cutoff",
    "hard cutoff",
    "old score knows more",
    "underwriters",
    "knock-outs",
    "drift",
)
REAL_SETS = ("taiwan-default", "hmeq", "south-german-credit", "lendingclub-2007", "auto-loans")
SPECIAL_CODE = -999.0
_FRESH_ROWS = 20_000

_MARGINS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "bell": lambda z: np.round(40 + 10 * z, 1),
    "skewed": lambda z: np.round(np.exp(9 + 0.7 * z)),
    "ratio": lambda z: np.round(100 * expit(1.1 * z - 0.5), 1),
    "count": lambda z: np.searchsorted(poisson.cdf(np.arange(30), 1.2), ndtr(z)).astype(float),
    "mostly zero": lambda z: np.floor(np.exp(1.3 * np.maximum(z - 0.3, 0))) - 1,
}
_CURVES: list[Callable[[np.ndarray, np.ndarray], np.ndarray]] = [
    lambda z, x: z,
    lambda z, x: z,
    lambda z, x: x.clip(*np.quantile(x, [0.002, 0.998])),
    lambda z, x: x.clip(*np.quantile(x, [0.002, 0.998])),
    lambda z, x: np.logaddexp(0, 2 * z - 1),
    lambda z, x: np.tanh(z),
    lambda z, x: z + 0.4 * z**2,
]


@dataclass
class Lender:
    """`applicants` hold everyone's true `bad`, the decision and its flags, and the `old_score`.

    `fresh` are other through-the-door applicants. Their `bad` is the true probability where that is
    known, which takes the luck of the draw out of differences in the Brier score.
    """

    applicants: pd.DataFrame
    fresh: pd.DataFrame
    features: list[str]
    has_old_score: bool
    special_values: dict[str, list[float]]

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        approved = self.applicants["approved"]
        return self.applicants[approved], self.applicants[~approved].drop(columns="bad")

    @property
    def roles(self) -> dict[str, object]:
        return {
            "features": self.features,
            "special_values": self.special_values,
            "old_score_col": "old_score" if self.has_old_score else None,
            "random_approval_col": "random_approval",
            "knock_out_col": "knock_out",
        }


def simulated_lender(
    risk: str, policy: str, random_approvals: float, seed: int, rows: int = 0, width: int = 0
) -> Lender:
    rng = np.random.default_rng([seed, RISKS.index(risk), POLICIES.index(policy)])
    rows = rows or int(rng.choice([6_000, 12_000, 20_000, 30_000]))
    width = width or int(rng.integers(6, 13))
    total = rows + _FRESH_ROWS
    time = np.append(rng.random(rows), np.full(_FRESH_ROWS, 1.0)) * (policy == "drift")
    factors = rng.standard_normal((3, total))

    columns, effects, beliefs, special = {}, [], [], {}
    strengths = rng.uniform(0.2, 1, width) * (rng.random(width) < 0.85) + 0.02
    for number in range(width):
        name, loading = f"x{number}", rng.uniform(0.1, 0.7)
        z = loading * rng.choice([1, 1, 1, -1]) * factors[number % 3]
        z += np.sqrt(1 - loading**2) * rng.standard_normal(total)
        z += rng.uniform(-0.2, 0.7) * (time - 0.5)
        if number in (3, 7):
            shares = rng.dirichlet(np.full(rng.integers(3, 9), 3.0))
            level = np.searchsorted(ndtri(shares.cumsum()[:-1]), z)
            columns[name] = pd.Categorical.from_codes(level, list("dagbhecf"[: len(shares)]))
            effect = belief = 0.7 * _standard(np.sort(rng.standard_normal(len(shares)))[level])
        else:
            margin = rng.choice(list(_MARGINS))
            sign = 1 if margin in ("count", "mostly zero") else rng.choice([1, -1])
            x = _MARGINS[margin](sign * z)
            belief = _normal_scores(sign * x)
            if risk == "smooth":
                effect = _standard(_CURVES[rng.integers(len(_CURVES))](belief, sign * x))
            else:
                cuts = np.quantile(sign * x, rng.uniform(0.08, 0.95, rng.integers(2, 5)))
                effect = _standard(sum(rng.uniform(0.3, 1) * (sign * x > cut) for cut in cuts))
            if number in (2, 5):
                unknown = rng.random(total) < rng.uniform(0.03, 0.15)
                x[unknown] = np.nan if number == 2 else SPECIAL_CODE
                effect[unknown] = rng.uniform(-0.3, 1.2)
                belief[unknown] = effect[unknown][0] + 0.4 * rng.standard_normal()
                special |= {name: [SPECIAL_CODE]} if number == 5 else {}
            columns[name] = x
        effects.append(effect)
        beliefs.append(belief)

    log_odds = _standard(strengths @ effects)
    if rng.random() < 0.3:
        log_odds += 0.15 * rng.choice([1, -1]) * effects[0] * effects[1]
    # The old score has the weights roughly right, and may have the shapes right too.
    old_weights = strengths * rng.lognormal(0, 0.4, width) * (rng.random(width) < 0.8) + 0.01
    old_risk = _standard(old_weights @ (effects if rng.random() < 0.5 else beliefs))
    if rng.random() < 0.5:
        old_risk += rng.uniform(0.1, 0.5) * rng.standard_normal(total)
    rules = [_oriented(columns[f"x{number}"], effects[number]) for number in (0, 1)]
    private = rng.standard_normal(total)
    decisions = _decide(policy, random_approvals, old_risk, private, rules, time, rng)

    log_odds = rng.uniform(0.8, 1.5) * log_odds + rng.uniform(0.3, 0.9) * private
    log_odds += rng.choice([0, 0.4, 0.8]) * decisions["knock_out"]
    bad_rate = rng.uniform(0.07, 0.25)
    p_bad = expit(log_odds + brentq(lambda b: expit(log_odds + b).mean() - bad_rate, -9, 9))
    everyone = pd.DataFrame({**columns, **decisions, "bad": p_bad})
    applicants = everyone[:rows].assign(bad=(rng.random(rows) < p_bad[:rows]).astype(int))
    has_old_score = policy == "old score knows more" or rng.random() < 0.7
    return Lender(applicants, everyone[rows:], list(columns), has_old_score, special)


def demo_lender(seed: int) -> Lender:
    """The project's own simulated lender, a design that had no part in choosing the settings."""
    lender = simulate_lender(40_000, seed=seed)
    settings = parse_settings((ROOT / "data" / "credit.yaml").read_text())
    everyone = lender.applications.assign(
        bad=lender.truth["mob12_dpd90"], approved=lender.truth["decision"] == "approved"
    ).query("decision != 'withdrawn'")
    return Lender(
        everyone[::2], everyone[1::2], list(settings.features), True, settings.special_values
    )


def real_lender(name: str, policy: str, seed: int) -> Lender:
    """A fifth of the loans trains the old score, half apply, and the rest are fresh."""
    rng = np.random.default_rng([seed, REAL_SETS.index(name), POLICIES.index(policy)])
    loans = real_loans(name)
    loans = loans.take(rng.permutation(len(loans))[:30_000]).reset_index(drop=True)
    past, bad = np.arange(len(loans)) < len(loans) // 5, loans["bad"]
    features = [column for column in loans if column != "bad"]
    boosted = rng.random() < 0.4

    def fitted_risk(columns: list[str]) -> np.ndarray:
        x = pd.get_dummies(loans[columns], dtype=float)
        if boosted:
            model = HistGradientBoostingClassifier(max_iter=30, max_depth=3, early_stopping=False)
        else:
            x = x.clip(x.quantile(0.01), x.quantile(0.99), axis=1)
            x = pd.concat([((x - x.mean()) / x.std()).fillna(0), x.isna()], axis=1).to_numpy(float)
            model = LogisticRegression(C=0.1)
        return _standard(model.fit(x[past], bad[past]).decision_function(x))

    shuffled = rng.permutation(features).tolist()
    private = np.zeros(len(loans))
    if policy in ("old score knows more", "underwriters"):
        unrecorded, features = shuffled[: len(shuffled) // 3], shuffled[len(shuffled) // 3 :]
        private = fitted_risk(unrecorded)
    old_risk = fitted_risk(
        rng.permutation(features).tolist()[: int(rng.uniform(0.5, 1.1) * len(features))]
    )
    numbers = loans[features].select_dtypes("number")
    numbers = numbers.fillna(numbers.median())
    telling = numbers.corrwith(bad).abs().nlargest(4).index[rng.permutation(4)[:2]]
    rules = [_oriented(numbers[column].to_numpy(), bad) for column in telling]
    decisions = _decide(policy, 0, old_risk, private, rules, np.zeros(len(loans)), rng)
    everyone, split = loans.assign(**decisions)[~past], len(loans) // 2
    has_old_score = policy == "old score knows more" or rng.random() < 0.7
    return Lender(everyone[:split], everyone[split:], features, has_old_score, {})


@cache
def real_loans(name: str) -> pd.DataFrame:
    """The features and `bad`. The data's README credits each publisher."""
    tables = REAL_DATA / "tables"
    if name == "taiwan-default":
        loans = pd.read_csv(tables / "taiwan-default.csv.gz").drop(columns="ID")
        return loans.rename(columns={"default_payment_next_month": "bad"})
    if name == "hmeq":
        return pd.read_csv(tables / "hmeq.csv").rename(columns={"BAD": "bad"})
    if name == "south-german-credit":
        loans = pd.read_csv(tables / "south-german-credit.txt", sep=" ")
        loans = loans.assign(bad=1 - loans.pop("kredit"))
        return loans.astype(dict.fromkeys(["moral", "verw", "famges", "wohn"], "str"))
    if name == "auto-loans":
        return pd.read_csv(REAL_DATA / name / "inbox" / "accepts.csv").drop(
            columns=["app_id", "weight"]
        )
    return lendingclub_2007().drop(columns=["approved", "old_score"])


def lendingclub_2007() -> pd.DataFrame:
    """Every loan's true `bad`; those funded outside the credit policy are not `approved`."""
    folder = REAL_DATA / "lendingclub-2007"
    loans = pd.read_csv(folder / "inbox" / "loans.csv.gz", index_col="loan_id")
    aside = pd.read_csv(folder / "outside-policy-outcomes.csv", index_col="loan_id")
    features = list(parse_settings((folder / "credit.yaml").read_text()).features)
    return (
        loans[features]
        .astype({"term": "str"})
        .assign(
            bad=(loans["loan_status"].fillna(aside["loan_status"]) == "Charged Off").astype(int),
            approved=loans["credit_policy"] == "met",
            old_score=loans["int_rate"],
        )
    )


def _decide(
    policy: str,
    random_approvals: float,
    old_risk: np.ndarray,
    private: np.ndarray,
    rules: list[np.ndarray],
    time: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    rows, insight = len(old_risk), rng.uniform(0.4, 0.9) * private
    if policy == "old score knows more":
        old_risk = old_risk + insight
    noise = {"hard cutoff": 0, "noisy cutoff": rng.uniform(0.3, 0.8)}.get(
        policy, rng.uniform(0, 0.4)
    )
    view = old_risk + noise * rng.standard_normal(rows) + rng.uniform(-0.6, 0.6) * time
    if policy == "underwriters":
        view += insight
    knock_out = np.zeros(rows, dtype=bool)
    if policy == "knock-outs":
        for rule in rules:
            knock_out |= rule > np.quantile(rule, rng.uniform(0.85, 0.95))
    passed = (view <= np.quantile(view, rng.uniform(0.45, 0.8))) & ~knock_out
    may_be_drawn = ~passed & (~knock_out | (rng.random() < 0.5))
    at_random = may_be_drawn & (rng.random(rows) < random_approvals)
    return {
        "old_score": np.round(650 - 60 * old_risk),
        "approved": passed | at_random,
        "random_approval": at_random,
        "knock_out": knock_out,
    }


def _oriented(values: np.ndarray, risk: np.ndarray) -> np.ndarray:
    return values * (1 if np.cov(values, risk)[0, 1] >= 0 else -1)


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def _normal_scores(values: np.ndarray) -> np.ndarray:
    return ndtri(pd.Series(values).rank().to_numpy() / (len(values) + 1))
