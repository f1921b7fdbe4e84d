"""Replay past dates, and set each forecast beside what then happened."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from credit_assets.methods.division import ratio
from credit_assets.methods.forecast.actuarial import YARDSTICKS, actuarial_forecasts
from credit_assets.methods.forecast.book import Book
from credit_assets.methods.forecast.loans import Outcome, rates_by_bin
from credit_assets.methods.forecast.projection import project
from credit_assets.methods.inputs import Floats, as_pandas
from credit_assets.methods.months import first_days

COLUMNS = (
    *("as_of", "vintage", "label", "age", "forecast", "lower", "upper", "expected", "actual"),
    *YARDSTICKS,
)
_MIN_MATURE_VINTAGES = 3


@dataclass
class Replays:
    """Past months' forecasts as plain lists, by a digest of all that they were made from. One
    that is `known` is not made again, and each that is asked for ends up in `used`."""

    known: dict[str, list] = field(default_factory=dict)
    used: dict[str, list] = field(default_factory=dict)

    def figures(
        self, book: Book, outcomes: Sequence[Outcome], month: int, confidence: float
    ) -> Floats:
        """The forecast by count and its two ends, by vintage and label."""
        labels = [(outcome.mob, outcome.rule) for outcome in outcomes]
        key, lent = f"{book.digest(month)} {labels} {confidence}", book.loans.months <= month
        figures = np.full((3, len(lent), len(outcomes)), np.nan)
        if key in self.known:
            figures[:, lent] = self.known[key]
        else:
            figures = project(book, outcomes, month, month, confidence, bases=1)[:3, 0]
        self.used[key] = figures[:, lent].tolist()
        return figures


def replay_months(book: Book, as_of: int, count: int, every: int = 1) -> list[int]:
    """Up to `count` past months, `every` apart, whose longest windows have all closed since.

    Each has a few mature vintages behind it. A short history uses later months too, for which only
    some outcomes are known.
    """
    longest = int(book.mobs[-1])
    earliest = int(book.loans.months[0]) + longest + _MIN_MATURE_VINTAGES - 1
    as_of = min(as_of, int(book.loans.months[-1]) + longest)
    latest = min(as_of - 1, max(as_of - longest + 1, earliest + (count - 1) * every))
    # Months that stay the same as the data grows need not be replayed again.
    if latest - latest % every >= earliest + (count - 1) * every:
        latest -= latest % every
    return sorted(range(latest, earliest - 1, -every)[:count])


def backtest_table(
    book: Book | None,
    outcomes: Sequence[Outcome],
    months: Sequence[int],
    confidence: float,
    replays: Replays,
) -> pd.DataFrame:
    """By count, for the vintages that were aged 1 or more but not mature then, and are mature now.

    `expected` comes from the bin rates of the loans whose window had closed at that date.
    """
    if book is None or not months:
        return pd.DataFrame(columns=COLUMNS)
    loans = book.loans
    actual = np.column_stack([np.where(o.mature, loans.observed(o)[0], np.nan) for o in outcomes])
    bin_rates = np.stack([_past_bin_rates(book, o, months) for o in outcomes], axis=-1)
    names, mobs = np.array([o.name for o in outcomes]), np.array([o.mob for o in outcomes])
    parts = []
    for month, expected in zip(months, bin_rates, strict=True):
        forecast, lower, upper = replays.figures(book, outcomes, month, confidence)
        age = (month - loans.months)[:, None]
        judged = (age >= 1) & (age < mobs) & ~np.isnan(forecast + expected + actual)
        vintage, label = np.nonzero(judged)
        keys = (
            first_days(np.full(len(label), month)),
            first_days(loans.months[vintage]),
            names[label],
        )
        rivals = np.stack(
            [actuarial_forecasts(book, o, month, expected[:, i]) for i, o in enumerate(outcomes)],
            -1,
        )
        figures = (values[judged] for values in (forecast, lower, upper, expected, actual, *rivals))
        parts.append(
            pd.DataFrame(dict(zip(COLUMNS, [*keys, age[vintage, 0], *figures], strict=True)))
        )
    return pd.concat(parts, ignore_index=True)


def _past_bin_rates(book: Book, outcome: Outcome, months: Sequence[int]) -> Floats:
    """By month and vintage, the prediction from the loans whose window had closed by then."""
    assert outcome.rule is not None and outcome.mob is not None
    loans, weight, cohorts = book.loans, book.weights[0], len(book.start)
    # Not `outcome.labels`: a row that ends a gap in a loan's history can change those afterwards.
    labels = book.states.labels(outcome.rule, not book.columns)[
        book.state[book.window(outcome.mob)]
    ]
    labelled, bad = (
        loans.by_bin(book.cohort, cohorts, weight * (labels >= least)) for least in (0, 1)
    )
    closed = book.start + outcome.mob <= np.array(months)[:, None]
    return rates_by_bin(closed @ bad, closed @ labelled) @ loans.mix[0].T


def backtest_summary(rows: pd.DataFrame, confidence: float = 0.9) -> pd.DataFrame:
    """Per label: the mean absolute errors of the forecasts and of plain bin rates, the ratio of the
    second to the first, and the share of outcomes that fell within their interval.

    Then the interval score (the width, plus 2 / (1 − `confidence`) times any miss; low is good),
    the actuarial methods' errors, and the ratio of the smaller of those to the forecasts'.
    """
    rows = as_pandas(rows)
    actual, lower, upper = rows["actual"], rows["lower"], rows["upper"]
    miss = (lower - actual).clip(lower=0) + (actual - upper).clip(lower=0)
    rivals = {f"{name}_error": (rows.get(name, np.nan) - actual).abs() for name in YARDSTICKS}
    scores = pd.DataFrame(
        {
            "forecast_error": (rows["forecast"] - actual).abs(),
            "bin_rate_error": (rows["expected"] - actual).abs(),
            "coverage": miss <= 1e-9,
            "interval_score": upper - lower + 2 / (1 - confidence) * miss,
            **rivals,
        },
        dtype=float,
    ).groupby(rows["label"], sort=False)
    summary = scores.mean()
    error = summary["forecast_error"].to_numpy()
    summary.insert(2, "error_ratio", ratio(summary["bin_rate_error"].to_numpy(), error))
    summary.insert(0, "forecasts", scores.size())
    summary["actuarial_ratio"] = ratio(summary[list(rivals)].min(axis=1).to_numpy(), error)
    return summary.reset_index()
