"""The loss forecast of a book, as tables: by loan, by vintage, by segment and as a whole."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.forecast.book import Reports
from credit_assets.methods.forecast.intervals import interval
from credit_assets.methods.forecast.loans import Codes, sums
from credit_assets.methods.inputs import Floats, in_range
from credit_assets.methods.loss import severity as severities
from credit_assets.methods.loss.assumptions import assumptions
from credit_assets.methods.loss.contracts import Contracts
from credit_assets.methods.loss.lives import lives_from_closings
from credit_assets.methods.loss.panel import lives_from_panel
from credit_assets.methods.loss.run_off import YEAR, Scenario
from credit_assets.methods.loss.valuation import OUTLOOK, Valuation
from credit_assets.methods.months import first_days

BASE, WEIGHTED = "base", "weighted"
NO_VALUE = "(missing)"


@dataclass(frozen=True)
class LossTables:
    """`expected_losses` is indexed by each open loan's position. In `segment_loss`, rows without
    a vintage hold all of a value's vintages."""

    expected_losses: pd.DataFrame
    loss_forecast: pd.DataFrame
    book_loss: pd.DataFrame
    book_outlook: pd.DataFrame
    segment_loss: pd.DataFrame
    segment_outlook: pd.DataFrame
    lgd: float
    assumptions: list[str]


def with_base(scenarios: Sequence[Scenario]) -> list[Scenario]:
    """The base, with the weight that the others leave, and then the others."""
    for name, odds, months, weight in scenarios:
        if name in (BASE, WEIGHTED):
            raise InputError(f"'{name}' is always among the scenarios. Give yours another name.")
        in_range(odds, f"The odds of '{name}'", 0, 100, brackets="(]")
        in_range(months, f"The months of '{name}'", 1, whole=True)
        in_range(weight, f"The weight of '{name}'", 0, 1)
    if (total := sum(scenario.weight for scenario in scenarios)) > 1 + 1e-9:
        raise InputError(f"The scenarios' weights add up to {total:g}, but can be 1 at most.")
    return [Scenario(BASE, weight=max(1 - total, 0)), *scenarios]


def forecast_losses(
    contracts: Contracts,
    reports: Iterable[Reports] | None,
    segments: pd.DataFrame,
    as_of: int,
    *,
    lgd: float | None,
    scenarios: Sequence[Scenario],
    confidence: float,
) -> LossTables:
    """`segments` has a row for each loan, and a column for each way of dividing the book."""
    scenarios = with_base(scenarios)
    if reports is None:
        lag = severities.lag_from_losses(contracts)
        lives = lives_from_closings(contracts, as_of, lag)
    else:
        lives = lives_from_panel(contracts, reports, as_of)
        lag = 0  # the arrears tell each loan's own
    severity = severities.measure_severity(contracts, lives, lag, lgd)

    divisions = {str(name): _codes(column) for name, column in segments.items()}
    group = np.zeros(len(contracts.term), dtype=np.int64)
    for codes, values in divisions.values():
        group = pd.factorize(group * len(values) + codes)[0]
    valuation = Valuation(contracts, lives, severity, lag, scenarios, group, as_of)

    months, vintage = first_days(contracts.loans.months), contracts.loans.vintage
    totals = _Totals(valuation, confidence, as_of)
    whole, losses, outlooks = pd.DataFrame(index=[0]), [], []
    for name, (codes, values) in divisions.items():
        keys = pd.DataFrame({"segment": name, "value": values})
        by_vintage = keys.merge(pd.DataFrame({"vintage": months}), how="cross")
        losses += [
            totals.losses(by_vintage, codes * len(months) + vintage),
            totals.losses(keys, codes),
        ]
        outlooks.append(totals.outlook(keys, codes))
    forecast = totals.losses(pd.DataFrame({"vintage": months}), vintage)
    outlook = totals.outlook(whole, 0 * group)
    return LossTables(
        _by_loan(valuation),
        forecast,
        totals.losses(whole, 0 * group),
        outlook,
        _stacked(losses, forecast),
        _stacked(outlooks, outlook),
        severity.lgd,
        assumptions(contracts, lives, severity, lgd, as_of),
    )


def _codes(column: pd.Series) -> tuple[Codes, list[str]]:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    spell: Callable[[object], str] = "{:.15g}".format if column.dtype.kind == "f" else str
    names, place = np.unique(
        [NO_VALUE if pd.isna(v) else spell(v) for v in values], return_inverse=True
    )
    return place[codes], names.tolist()


def _stacked(parts: list[pd.DataFrame], like: pd.DataFrame) -> pd.DataFrame:
    if parts:
        return pd.concat(parts, ignore_index=True)
    return pd.DataFrame(columns=["segment", "value"], dtype="str").join(like[:0])


def _by_loan(valuation: Valuation) -> pd.DataFrame:
    rows, loans = np.flatnonzero(valuation.lives.is_open), valuation.contracts.loans
    columns = {
        "balance": valuation.balance,
        "stage": valuation.stage.astype(np.int8),
        "pd_12m": valuation.pd_12m.clip(0, 1),
        "pd_lifetime": valuation.pd_lifetime.clip(0, 1),
        "loss_remaining": valuation.remaining[0],
        "ecl_12m": valuation.ecl_12m,
        "ecl_lifetime": valuation.ecl_lifetime,
        "ecl": np.where(valuation.stage == 1, valuation.ecl_12m, valuation.ecl_lifetime),
        "weight": loans.weight,
    }
    vintage = {"vintage": first_days(loans.months)[loans.vintage[rows]]}
    return pd.DataFrame(vintage | {k: v[rows] for k, v in columns.items()}, rows, copy=False)


class _Totals:
    """Sums over the loans that share a code, which is a row of `keys`."""

    def __init__(self, valuation: Valuation, confidence: float, as_of: int) -> None:
        self.valuation, self.confidence, self.as_of = valuation, confidence, as_of
        self.names = [*(scenario.name for scenario in valuation.scenarios), WEIGHTED]
        self.weights = valuation.weights

    def losses(self, keys: pd.DataFrame, codes: Codes) -> pd.DataFrame:
        loans, count = self.valuation, len(keys)
        weight, cohorts = loans.contracts.loans.weight, len(loans.covariance)

        def total(values: Floats) -> Floats:
            return sums(codes, weight * values, count)

        remaining = np.array([total(each) for each in loans.remaining])
        base = np.maximum(remaining[0], 1e-100)
        by_cohort = sums(
            codes * cohorts + loans.cohort, weight * loans.remaining[0], count * cohorts
        )
        share = by_cohort.reshape(count, cohorts) / base[:, None]
        doubt = np.expm1(((share @ loans.covariance) * share).sum(axis=1).clip(0, 9))
        variance = doubt * remaining**2 + total(weight * loans.luck) * remaining / base
        mean = self.weights @ remaining
        variance = np.vstack([variance, self.weights @ (variance + (remaining - mean) ** 2)])
        remaining = np.vstack([remaining, mean])
        most = total(loans.most) * max(1, loans.severity.lgd)
        lower, upper = interval(remaining, variance, 0 * most, most, 0 * most, self.confidence)

        lost = total(loans.severity.lost)
        figures = {
            "lent": total(loans.contracts.amount),
            "lost_so_far": lost,
            "forecast": lost + remaining,
            "lower": lost + lower,
            "upper": lost + upper,
            "balance": total(loans.balance),
        }
        table = keys.merge(pd.DataFrame({"scenario": self.names}), how="cross").assign(
            **{k: np.broadcast_to(v, remaining.shape).T.ravel() for k, v in figures.items()}
        )
        has_loans = np.bincount(codes, minlength=count).repeat(len(self.names)) > 0
        return table[has_loans].reset_index(drop=True)

    def outlook(self, keys: pd.DataFrame, codes: Codes) -> pd.DataFrame:
        by_group = self.valuation.outlook.transpose(2, 3, 1, 0)
        code = np.zeros(len(by_group), dtype=np.int64)
        code[self.valuation.group] = codes
        money = np.zeros((len(keys), *by_group.shape[1:]))
        np.add.at(money, code, by_group)
        money = np.concatenate([money, (self.weights @ money)[:, :, None]], axis=2)
        if not self.valuation.lives.has_arrears:
            money[..., OUTLOOK.index("balance_in_arrears")] = np.nan
        months = pd.DataFrame({"month": first_days(self.as_of + 1 + np.arange(YEAR))})
        table = keys.merge(months, how="cross").merge(
            pd.DataFrame({"scenario": self.names}), how="cross"
        )
        return table.join(pd.DataFrame(money.reshape(-1, len(OUTLOOK)), columns=OUTLOOK))
