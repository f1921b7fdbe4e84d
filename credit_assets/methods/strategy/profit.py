"""What an instalment loan earns over its life, given its risk."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from credit_assets.errors import InputError
from credit_assets.methods.inputs import (
    Floats,
    as_floats,
    as_weights,
    in_range,
    require_columns,
    table_with,
)
from credit_assets.methods.loss.annuity import balance
from credit_assets.methods.metrics.tally import as_flags, as_scores
from credit_assets.methods.ridge import fit_ridge

LEAST_WRITE_OFFS = 20
LONGEST_TERM = 480
_BLOCK = 3  # months that share a hazard
_CARRIED_EVENTS = 5  # how many events the block before counts for
_SLOPE_PRIOR = 0.3  # a standard deviation
_YEARS_TO_COME = 0.15  # assumed standard deviation of the log hazard over a loan's life
_RISKS = np.linspace(-8, 5, 53)


class Hazard(NamedTuple):
    """By month on book, at average risk. Any other multiplies it by exp(`slope` × the risk)."""

    by_month: Floats
    slope: float

    @classmethod
    def fit(
        cls, months: np.ndarray, happened: np.ndarray, risk: Floats, weight: Floats, slope: float
    ) -> Self:
        """`months` is how long each loan was at risk. The slope leans towards the one given."""
        events, usual = weight * happened, slope
        for _ in range(3 * bool(events.any())):
            by_month = _hazards(months, events, weight * np.exp(slope * risk))
            exposure = weight * np.append(0, by_month.cumsum())[months] * np.exp(usual * risk)
            slope = usual + _further_slope(risk, events, exposure)
        return cls(_hazards(months, events, weight * np.exp(slope * risk)), slope)

    def at(self, risk: Floats, term: int) -> Floats:
        return np.exp(self.slope * risk[:, None]) * self.by_month[:term]


@dataclass(frozen=True)
class LoanEconomics:
    """A life table: each month an annuity loan stops paying for good, is repaid early, or goes on.

    A loan's risk is its log-odds of bad less `reference`. One that stops loses `lgd` of its
    balance. `doubt` is the standard deviation of the log hazard of stopping.
    """

    stops: Hazard
    repays: Hazard
    reference: float
    lgd: float
    doubt: float

    @classmethod
    def fit(
        cls, loans: pd.DataFrame, log_odds: ArrayLike, lgd: float | None = None, lag: int = 4
    ) -> Self:
        """`loans` has `term`, `age` (months for which it could be watched), `ended` (the month on
        book of its end, if any) and `written_off`, and may have `repaid` and `weight`.

        A write-off comes `lag` months after the last payment. Unless `lgd` is given, it is measured
        from `loss`, `amount` and `rate`.
        """
        loans = table_with(loans, ["term", "age", "ended", "written_off"], "loans")
        rows = len(loans)
        term, age, ended = (as_floats(loans[name], name) for name in ("term", "age", "ended"))
        weight = as_weights(loans.get("weight"), rows, "weight")
        risk = as_scores(log_odds, rows, "log_odds")
        bad = as_flags(loans["written_off"], rows, "written_off") & (ended <= age)
        repaid = as_flags(loans["repaid"], rows, "repaid") if "repaid" in loans else ~bad
        if bad.sum() < LEAST_WRITE_OFFS:
            raise InputError(
                f"Profit needs {LEAST_WRITE_OFFS} write-offs to learn from, and there are "
                f"{bad.sum()}."
            )
        # A loan that stopped paying in the last `lag` months is not yet known to have.
        known = np.fmin(age - lag + 1, term).clip(0, LONGEST_TERM)
        left = np.where(bad, np.fmin(ended - lag + 1, term), ended).clip(1)
        months = np.nan_to_num(np.fmin(np.where(bad, left, known), left)).astype(np.intp)
        months = months.clip(0, LONGEST_TERM)
        early = np.nan_to_num(np.fmin(months, term - _BLOCK)).clip(0).astype(np.intp)

        reference = float(np.average(risk, weights=weight))
        stops = Hazard.fit(months, bad, risk - reference, weight, slope=1)
        repays = Hazard.fit(early, repaid & ~bad & (left <= early), risk - reference, weight, 0)
        if lgd is None:
            lgd = _measured_lgd(loans[bad], months[bad] - 1, weight[bad])
        in_range(lgd, "lgd", 0)
        doubt = float(np.sqrt(_YEARS_TO_COME**2 + 1.2 / bad.sum()))
        return cls(stops, repays, reference, lgd, doubt)

    def per_unit(self, log_odds: Floats, term: int, rate: float) -> tuple[Floats, ...]:
        """For each unit lent: the years of balance that bear interest, those that must be funded,
        the loss, and the loss's mean square."""
        risk, owed = log_odds - self.reference, balance(np.arange(term), term, rate)
        stop = -np.expm1(-self.stops.at(risk, term))
        stays = (1 - stop) * (1 - self.repays.at(risk, term).clip(max=1))
        is_open = np.cumprod(np.column_stack([np.ones(len(stays)), stays[:, :-1]]), axis=1)
        stopping, loss = is_open * stop, self.lgd * owed
        return (
            (is_open - stopping) @ owed / 12,
            is_open @ owed / 12,
            stopping @ loss,
            stopping @ loss**2,
        )

    def profits(
        self, offers: pd.DataFrame, log_odds: Floats, noise: Floats, cost_of_funds: float
    ) -> Floats:
        """By draw and cell. `noise` has a column for the years to come, then one for each cell."""
        in_range(cost_of_funds, "cost_of_funds", 0, 100)
        cells = log_odds.shape[1]
        mean, variance = np.zeros((2, cells, len(_RISKS)))
        for term, rows in offers.groupby("term"):
            lent, rate = rows["weight"] * rows["amount"], rows["rate"] / 100
            earning, funded, loss, square = self.per_unit(_RISKS, int(term), rows["rate"].mean())
            amounts, interest, squares = (
                np.bincount(rows["cell"], each, cells)[:, None]
                for each in (lent, lent * rate, rows["squares"] * rows["amount"] ** 2)
            )
            mean += interest * earning - amounts * (funded * cost_of_funds / 100 + loss)
            variance += squares * 1.5 * (square - loss**2)  # a loss also ends the interest
        risk = log_odds + noise[:, :1] * self.doubt / max(self.stops.slope, 0.2)
        expected, spread = (
            np.column_stack([np.interp(risk[:, cell], _RISKS, each[cell]) for cell in range(cells)])
            for each in (mean, variance)
        )
        return expected + noise[:, 1:] * np.sqrt(spread.clip(0))


def offered(applicants: pd.DataFrame, points: Floats, rejected: ArrayLike) -> pd.DataFrame:
    """Amount, term and rate. One that is missing is that of approved applicants of a like score."""
    require_columns(applicants, ["amount", "term", "rate"], "applicants")
    offers, approved = {}, ~np.asarray(rejected, bool)
    for name, least in (("amount", 0), ("term", 1), ("rate", 0)):
        values = as_floats(applicants[name], name)
        given = np.isfinite(values) & (values >= least)
        if not (known := given & approved).any():
            raise InputError(f"Profit needs the {name} of approved applicants, and none has one.")
        if name == "term":
            usual = np.quantile(values[known], 0.5, method="lower")
            offers[name] = np.where(given, values, usual).round().clip(max=LONGEST_TERM)
            continue
        tenth = np.searchsorted(np.quantile(points[known], np.linspace(0.1, 0.9, 9)), points[known])
        means = pd.DataFrame({"points": points[known], name: values[known]}).groupby(tenth).mean()
        offers[name] = np.where(given, values, np.interp(points, means["points"], means[name]))
    return pd.DataFrame(offers)


def _hazards(months: np.ndarray, events: Floats, weight: Floats) -> Floats:
    """By month from 1. Each block leans on the one before, which carries past the oldest loans."""
    happened, leaving = (
        np.bincount(months, each, LONGEST_TERM + 1)[1:] for each in (events, weight)
    )
    at_risk = leaving[::-1].cumsum()[::-1]
    counts, exposures = (each.reshape(-1, _BLOCK).sum(axis=1) for each in (happened, at_risk))
    if not (counts.any() and exposures.any()):
        return np.zeros(LONGEST_TERM)
    rates = [counts.sum() / exposures.sum()]
    for count, exposure in zip(counts, exposures, strict=True):
        rates.append((count + _CARRIED_EVENTS) / (exposure + _CARRIED_EVENTS / rates[-1]))
    return np.repeat(rates[1:], _BLOCK)


def _further_slope(risk: Floats, events: Floats, exposure: Floats) -> float:
    """A Poisson regression of the events on the risk, with a ridge."""
    steps, codes = np.unique(risk.round(1), return_inverse=True)
    counts, expected = (np.bincount(codes, each).astype(float) for each in (events, exposure))

    def poisson(index: Floats, outcome: Floats) -> tuple[Floats, Floats, Floats]:
        mean = expected * np.exp(index)
        return outcome * index - mean, outcome - mean, mean

    design, penalty = (
        np.array([np.ones(len(steps)), steps]),
        np.array([1e-6, _SLOPE_PRIOR**-2]),
    )
    return float(fit_ridge(design, counts, np.ones(len(steps)), penalty, poisson).coefficients[1])


def _measured_lgd(bads: pd.DataFrame, paid: np.ndarray, weight: Floats) -> float:
    names = ("loss", "amount", "term", "rate")
    require_columns(bads, names, "loans")
    loss, amount, term, rate = (as_floats(bads[name], name) for name in names)
    owed = amount * balance(paid, term, rate)
    if not (known := np.isfinite(loss) & (owed * weight > 0)).any():
        raise InputError("Profit needs a loss given default, and none is stated or recorded.")
    return max(float(weight[known] @ loss[known] / (weight[known] @ owed[known])), 0.0)
