"""The alerts drawn from `live_metrics`, each allowing for how many of its rows were tested."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from credit_assets.models.alerts import Alert
from credit_assets.models.monitoring.loans import SO_FAR

# Standard errors by which a segment must stand out from the book, to be named.
_APART = 3.0
FEWEST_BADS = 10


class _Rule(NamedTuple):
    column: str
    direction: int  # 0 for either
    smallest: float
    luck: float  # of a false alarm, over all the book's rows; the segments' rows get half as much
    words: Callable[[Any], str]


def _on(label: str) -> str:
    return "" if label == "bad" else f" on `{label}`"


def _ranking(row: Any) -> str:
    gone = " That may be no better than chance." * bool(row.auc_lower <= 0.5)
    return (
        f"the score ranks worse than at training. Its AUC{_on(row.label)} is {row.auc:.3f} "
        f"({row.auc_lower:.3f} to {row.auc_upper:.3f}) among {row.loans:,} loans, against "
        f"{row.training_auc:.3f} then.{gone}"
    )


def _hot(row: Any) -> str:
    did = f"went bad{_on(row.label)}"
    if row.label.endswith(SO_FAR):
        event = row.label.removesuffix(SO_FAR)
        event = f"over {event[3:]} days late" if event.startswith("dpd") else event
        did = "have gone bad so far" if event == "bad" else f"have been {event} so far"
    return (
        f"loans are running hot. Of {row.loans:,}, {row.observed_rate:.1%} {did}, against "
        f"{row.predicted_rate:.1%} expected from their scores."
    )


def _miscalibrated(row: Any) -> str:
    return (
        f"`pd` {'understates' if row.pd_shift > 0 else 'overstates'} risk, compared with training. "
        f"It implies {row.pd_implied_rate:.1%} bad{_on(row.label)} among {row.loans:,} approved "
        f"loans, and {row.observed_rate:.1%} were. `credit-assets recalibrate` can move it."
    )


RULES = {
    "ranking_decay": _Rule("auc_change", -1, 0.03, 0.008, _ranking),
    "running_hot": _Rule("excess", 1, np.log(1.12), 0.01, _hot),
    "miscalibrated": _Rule("pd_shift", 0, np.log(1.15), 0.002, _miscalibrated),
}


def tested(live: pd.DataFrame, rule: str) -> pd.DataFrame:
    """The rows that hold enough loans for the rule to judge."""
    column = RULES[rule].column
    bads = np.fmax(live["bads"], live["predicted_rate"] * live["loans"])
    return live[(live[f"{column}_se"] > 0) & live[column].notna() & (bads >= FEWEST_BADS)]


def breaches(live: pd.DataFrame, name: str) -> pd.DataFrame:
    """The rows that break a rule, the clearest first. A segment's must stand out from the book."""
    rule, rows = RULES[name], tested(live, name)
    effect, error, of_book = rows[rule.column], rows[f"{rule.column}_se"], rows["segment"].isna()
    sign = rule.direction or np.sign(effect)
    tests = of_book.map(of_book.value_counts()) * (1 if rule.direction else 2)
    luck = np.where(of_book, rule.luck, rule.luck / 2)
    z = sign * effect / error
    found = (sign * effect >= rule.smallest) & (ndtr(-z) * tests < luck)
    if (found & ~of_book).any():
        keys = ["label", "vintages"]
        book = rows[keys].join(rows[of_book].set_index(keys), on=keys)
        # The segment is part of the book, so their difference varies less than the segment does.
        apart = np.sqrt(np.fmax(error**2 - book[f"{rule.column}_se"] ** 2, error**2 / 10))
        found &= of_book | (sign * (effect - book[rule.column].fillna(0)) > _APART * apart)
    return rows.loc[z[found].sort_values(ascending=False, kind="stable").index]


def outcome_alerts(live: pd.DataFrame) -> Iterator[Alert]:
    """For each rule, one for the book and one for each segment value, from its clearest row."""
    for name, rule in RULES.items():
        for row in breaches(live, name).drop_duplicates(["segment", "value"]).itertuples():
            yield _alert(name, row, rule.words(row))


def span(first: pd.Timestamp, last: pd.Timestamp) -> str:
    return " to ".join(dict.fromkeys(f"{month:%Y-%m}" for month in (first, last)))


def _alert(rule: str, row: Any, words: str) -> Alert:
    ends = row.first_vintage, row.last_vintage
    months = span(*ends)
    if pd.isna(row.segment):
        return Alert(rule, months, f"In {months}, {words}", *ends, label=row.label)
    message = f"Where `{row.segment}` is `{row.value}`, in {months}, {words}"
    return Alert(rule, row.value, message, *ends, row.segment, row.label)
