"""Who applies in a month, how risky they really are, and what the lender's policy decides."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit, ndtri

from credit_assets.methods.hashing import seeded_uniform
from credit_assets.methods.inputs import Floats

INCOME_UNVERIFIED = -1
NEVER_IN_ARREARS = 999
DECISIONS = ("approved", "rejected", "withdrawn")

# Each level's share of the applications, and what it adds to the log-odds of a missed payment.
_LEVELS = {
    "housing": {
        "owner": (0.14, -0.25),
        "mortgage": (0.34, -0.15),
        "rent": (0.41, 0.12),
        "with_family": (0.11, 0.25),
    },
    "purpose": {
        "car": (0.22, -0.2),
        "home_improvement": (0.18, -0.15),
        "education": (0.04, -0.05),
        "wedding": (0.01, 0.0),
        "other": (0.13, 0.05),
        "debt_consolidation": (0.33, 0.1),
        "medical": (0.05, 0.25),
        "small_business": (0.04, 0.5),
    },
    "channel": {"branch": (0.35, -0.2), "broker": (0.2, 0.25), "online": (0.45, 0.05)},
}


def draw_applicants(
    rng: np.random.Generator, customers: NDArray[np.int64], seed: int, drift: float, years: float
) -> tuple[dict[str, pa.Array], Floats]:
    """The application form's columns, and each applicant's log-odds of a missed payment.

    The log-odds are centred near 0. Part of them is private: no column shows it.
    """
    rows = len(customers)
    shift = drift * (years - 1.5) / 1.5

    def trait(number: int) -> Floats:
        # Drawn from the customer's number, so that a repeat customer keeps it.
        uniform = seeded_uniform(customers.astype(np.uint64), 8 * seed + number)
        return ndtri(uniform.clip(1e-9))

    def like(signal: Floats, strength: float) -> Floats:
        return strength * signal + np.sqrt(1 - strength**2) * rng.standard_normal(rows)

    wealth, maturity, private = trait(0), trait(1), trait(2)
    strain = like(trait(3), 0.8) + 0.15 * shift

    income = np.round(np.exp(10.75 + 0.06 * shift + 0.48 * like(wealth, 0.95)), -2)
    amount = np.round(np.exp(9.1 + 0.12 * shift + 0.6 * like(wealth, 0.45)), -2).clip(1000, 40000)
    term = np.array([24, 36, 48, 60])[
        np.digitize(like(np.log(amount) - 9.1, 0.7), [-0.7, 0.2, 0.7])
    ]
    dti = np.round(85 * expit(-1.0 + 0.65 * like(strain, 0.5)), 1)
    employed = np.floor(np.exp(3.6 + 1.0 * like(maturity, 0.5))).clip(0, 480)
    history = np.floor(np.exp(4.6 + 0.7 * like(maturity, 0.9))).clip(3, 600)
    utilisation = np.round(45 + 4 * shift + 30 * like(strain, 0.65)).clip(0, 120)
    inquiries = rng.poisson(np.exp(0.4 * strain - 0.1 + 0.12 * shift))
    accounts = rng.poisson(np.exp(1.6 + 0.2 * maturity + 0.1 * wealth))
    had_arrears = like(strain, 0.55) > 0.6
    since_arrears = np.where(had_arrears, rng.integers(0, 72, rows), NEVER_IN_ARREARS)
    no_employer = rng.random(rows) < 0.06
    no_card = like(maturity, 0.5) < -1.4
    unverified = rng.random(rows) < 0.04

    bureau = (
        np.where(no_card, 0.2, 0.9 * (utilisation / 100) ** 2 - 0.27)
        + 0.16 * (np.minimum(inquiries, 6) - 1)
        + 0.9 * np.exp(-since_arrears / 30)
        - 0.25 * (np.log(history) - 4.6)
        + 0.04 * np.abs(accounts - 6)
        - 0.2
    )
    form = (
        np.where(unverified, 0.3, 0.022 * np.maximum(dti - 18, 0) - 0.17)
        - 0.55 * (np.log(income) - 10.75)
        + 0.2 * (np.log(amount) - 9.1)
        + 0.007 * (term - 40)
        + np.where(no_employer, 0.3, -0.15 * (np.log1p(employed) - 3.6))
    )
    columns = {
        "loan_amount": _whole(amount),
        "term_months": _whole(term),
        "annual_income": _whole(income),
        "debt_to_income": pa.array(np.where(unverified, INCOME_UNVERIFIED, dti)),
        "employment_months": _whole(employed, no_employer),
        "credit_history_months": _whole(history),
        "card_utilisation": _whole(utilisation, no_card),
        "inquiries_6m": _whole(inquiries),
        "open_accounts": _whole(accounts),
        "months_since_arrears": _whole(since_arrears),
    }
    leanings = {
        "housing": like(-maturity, 0.5),
        "purpose": like(strain, 0.2),
        "channel": rng.standard_normal(rows) + 0.4 * shift,
    }
    for name, levels in _LEVELS.items():
        shares, effects = np.array(list(levels.values())).T
        codes = np.digitize(leanings[name], ndtri(np.cumsum(shares)[:-1]))
        columns[name] = pa.array(list(levels)).take(codes)
        form += effects[codes]

    # The old score leans on the bureau's data, and sees a little of what no feature shows.
    old_risk = bureau + 0.4 * form + 0.12 * private + 0.3 * rng.standard_normal(rows)
    columns["old_score"] = _whole(np.round(660 - 75 * old_risk).clip(300, 850))
    return columns, bureau + form + 0.35 * private


def decide(
    rng: np.random.Generator, form: dict[str, pa.Array], years: float, random_approvals: float
) -> dict[str, pa.Array]:
    """Knock-out rules, then a cut-off on the old score that underwriters apply loosely."""
    score, dti, since_arrears = (
        form[name].to_numpy() for name in ("old_score", "debt_to_income", "months_since_arrears")
    )
    rows = len(score)
    knocked_out = (dti > 52) | (since_arrears < 4)
    passes = ~knocked_out & (score + 10 * rng.standard_normal(rows) >= 648 - 3 * years)
    withdrawn = rng.random(rows) < 0.015
    at_random = ~passes & ~knocked_out & ~withdrawn & (rng.random(rows) < random_approvals)
    decision = np.select([withdrawn, passes | at_random], [2, 0], default=1)
    return {
        "knock_out": _whole(knocked_out),
        "random_approval": _whole(at_random),
        "decision": pa.array(DECISIONS).take(decision),
    }


def _whole(values: NDArray, missing: NDArray[np.bool_] | None = None) -> pa.Array:
    return pa.array(values.astype(np.int64), mask=missing)
