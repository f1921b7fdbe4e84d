"""The table `alerts`: everything that needs attention now, and what was checked to find it."""

from collections.abc import Iterable, Iterator

import pandas as pd

from credit_assets.errors import listed
from credit_assets.models.alerts import RULES, Alert, training_alerts
from credit_assets.models.monitoring.arrears import arrears_broken
from credit_assets.models.monitoring.drift import feature_alerts, latest_vintages, scores_shifted
from credit_assets.models.monitoring.outcomes import outcome_alerts, span, tested
from credit_assets.warehouse.table import Staged

_OUTCOME_CHECKS = {
    "ranking_decay": "Ranking",
    "running_hot": "Arrears and bad rates against those expected",
    "miscalibrated": "`pd` against outcomes",
}


def alerts_table(
    metrics: pd.DataFrame,
    live: pd.DataFrame,
    features: pd.DataFrame,
    by_segment: pd.DataFrame,
    scores: pd.DataFrame,
    arrears: pd.DataFrame,
    pdo: float,
    others: Iterable[Alert] = (),
) -> Staged:
    """The gravest first. The notes `checked` and `unchecked` say what an empty table means."""
    found = [
        *training_alerts(metrics),
        *arrears_broken(arrears),
        *feature_alerts(features, by_segment, pdo),
        *scores_shifted(scores),
        *outcome_alerts(live),
        *others,
    ]
    found.sort(key=lambda alert: list(RULES).index(alert.rule))
    types = {name: "datetime64[s]" if "vintage" in name else "str" for name in Alert._fields}
    notes: dict[str, list[str]] = {"checked": [], "unchecked": []}
    for done, words in _checks(live, features, by_segment, arrears):
        notes["checked" if done else "unchecked"].append(words)
    return Staged(pd.DataFrame(found, columns=Alert._fields).astype(types), notes)


def _checks(
    live: pd.DataFrame, features: pd.DataFrame, by_segment: pd.DataFrame, arrears: pd.DataFrame
) -> Iterator[tuple[bool, str]]:
    for rule, what in _OUTCOME_CHECKS.items():
        rows = tested(live, rule)
        if len(rows):
            yield True, f"{what}, on {_scope(rows['first_vintage'], rows['last_vintage'], rows)}."
        else:
            yield (
                False,
                f"{what}: the vintages that the model never saw have too few sure outcomes.",
            )
    if features["vintage"].nunique() > 1:
        now = latest_vintages(features)
        yield True, f"The scores against training, on {_scope(now, now, features)}."
        yield True, f"The model's features against training, on {_scope(now, now, by_segment)}."
    else:
        yield False, "The scores and the features: there is no later vintage to compare."
    if arrears["month"].nunique() > 3:
        now = arrears["month"].drop_duplicates().nlargest(3)
        yield True, f"Whether the arrears can be believed, on {_scope(now, now, arrears)}."


def _scope(first: pd.Series, last: pd.Series, rows: pd.DataFrame) -> str:
    """The months that a check covered, and the segments that `rows` have."""
    segments = rows["segment"].dropna().unique() if "segment" in rows else []
    by = listed(f"`{name}`" for name in segments)
    return span(first.min(), last.max()) + (f", also by {by}" if by else "")
