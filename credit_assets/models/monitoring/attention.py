"""The table `alerts`: everything that needs attention now, and what was checked to find it."""

from collections.abc import Iterable, Iterator

import pandas as pd

from credit_assets.models.alerts import RULES, Alert, training_alerts
from credit_assets.models.monitoring.arrears import arrears_broken
from credit_assets.models.monitoring.features import feature_alerts, latest_rows, scores_shifted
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
    scores: pd.DataFrame,
    arrears: pd.DataFrame,
    pdo: float,
    others: Iterable[Alert] = (),
) -> Staged:
    """The gravest first. The notes `checked` and `unchecked` say what an empty table means."""
    found = [
        *training_alerts(metrics),
        *arrears_broken(arrears),
        *feature_alerts(features, pdo),
        *scores_shifted(scores),
        *outcome_alerts(live),
        *others,
    ]
    found.sort(key=lambda alert: list(RULES).index(alert.rule))
    types = {name: "datetime64[s]" if "vintage" in name else "str" for name in Alert._fields}
    notes: dict[str, list[str]] = {"checked": [], "unchecked": []}
    for done, words in _checks(live, features, arrears):
        notes["checked" if done else "unchecked"].append(words)
    return Staged(pd.DataFrame(found, columns=Alert._fields).astype(types), notes)


def _checks(
    live: pd.DataFrame, features: pd.DataFrame, arrears: pd.DataFrame
) -> Iterator[tuple[bool, str]]:
    for rule, what in _OUTCOME_CHECKS.items():
        rows = tested(live, rule)
        if rows.empty:
            yield False, f"{what}: too few outcomes on vintages that the model never saw."
            continue
        months = span(rows["first_vintage"].min(), rows["last_vintage"].max())
        by = ", ".join(f"`{name}`" for name in rows["segment"].dropna().unique())
        yield True, f"{what}, on {months}{f', also by {by}' * bool(by)}."
    by_vintage = features.drop_duplicates("vintage").sort_values("vintage")
    if len(by_vintage) > 1:
        months = span(*latest_rows(by_vintage)["vintage"].iloc[[0, -1]])
        yield True, f"The scores and the model's features against training, on {months}."
    else:
        yield False, "The scores and the features: there is no later vintage to compare."
    if len(arrears) > 3:
        months = span(*arrears["month"].nlargest(3).iloc[[-1, 0]])
        yield True, f"Whether the arrears can be believed, on {months}."
