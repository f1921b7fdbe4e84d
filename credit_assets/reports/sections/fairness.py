"""How the score treats each group, and which features stand in for one."""

import pandas as pd

from credit_assets.methods.fairness import MIN_GROUP
from credit_assets.methods.formats import COUNT, DECIMAL, FACTOR, PERCENT, RATE
from credit_assets.reports.document import Blocks, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.vocabulary import at_label

_MOST_PROXIES = 3
_FORMATS = {
    "approval_rate": PERCENT,
    "approval_ratio": FACTOR,
    "observed_rate": RATE,
    "auc": DECIMAL,
    "auc_cost": DECIMAL,
}
_ENDS = {"_lower": "from", "_upper": "to"}
_NAMES = {"approval_rate": "Rate", "approval_ratio": "Ratio", "observed_rate": "Rate"}
_NAMES |= {"auc": "AUC", "auc_cost": "Cost"}


def fairness(facts: Facts) -> Blocks:
    notes = facts.notes("fairness")
    if "cutoff" not in notes:
        return
    table, proxies = facts.frame("fairness"), pd.DataFrame(notes["proxies"])
    order = ["grouped_by", "approval_ratio", "group"]
    table = table.sort_values(order, ascending=[True, False, True])
    numbers = proxies.columns.difference(["grouped_by", "feature", "group", "stands_in"])
    proxies = proxies.astype(dict.fromkeys(numbers, float))
    yield (
        f"The applications of {notes['vintages']}, decided by the score alone at "
        f"{notes['cutoff']:g} points, {notes['basis']}, with any knock-outs refused. A group's "
        "approval ratio is its approval rate over the highest group's. These are measurements, "
        "not a finding on whether the model is lawful."
    )
    for column, groups in table.groupby("grouped_by", sort=False):
        yield " ".join(_findings(str(column), groups, proxies[proxies["grouped_by"] == column]))
    tested = f" of {notes['tested']}" if notes.get("tested") else ""
    outcomes = list(table.loc[:, "loans":"auc_upper"])
    yield _table(
        "Approvals by group",
        table.loc[:, :"approval_ratio_upper"],
        f"With 95% intervals; the ratios' allow for picking the highest of so many groups. Groups "
        f"of under {MIN_GROUP} are pooled.",
    )
    yield _table(
        "Outcomes by group",
        table[["grouped_by", "group", *outcomes]],
        f"Held-out loans{tested}{at_label(notes['label'])}, against the overdue table's rates, "
        f"with 95% intervals. Under {MIN_GROUP} loans are not shown, nor what would reveal them.",
    )
    strongest = proxies.groupby("grouped_by").cumcount() < _MOST_PROXIES
    yield _table(
        "Features that tell the group",
        proxies[strongest | proxies["stands_in"]],
        "Association is Cramér's V; from 0.2, a feature stands in for the group. Without the "
        "feature, the others make up for it as far as they can, and as many are approved.",
    )


def _findings(column: str, groups: pd.DataFrame, proxies: pd.DataFrame) -> list[str]:
    if len(groups) < 2:
        return [f"By `{column}`, there are no two groups that are large enough to compare."]
    if groups["approval_ratio"].isna().all():
        return [f"By `{column}` there is nothing to compare, as nobody would be approved."]
    low = groups.loc[groups["approval_ratio"].idxmin()]
    high = groups.loc[groups["approval_ratio"].idxmax()]
    by_chance = " Chance alone could give that." * bool(low["approval_ratio_upper"] >= 1)
    found = [
        f"By `{column}`, the lowest approval ratio is {low['approval_ratio']:.2f} "
        f"({low['approval_ratio_lower']:.2f} to {low['approval_ratio_upper']:.2f}), for "
        f"“{low['group']}” against “{high['group']}”.{by_chance}"
    ]
    found += [
        f"`{row.feature}` stands in for “{row.group}”: without it, the AUC would "
        f"{'fall' if row.auc_cost > 0 else 'rise'} by {DECIMAL.text(abs(row.auc_cost))}, and the "
        f"lowest ratio would be {row.ratio_without:.2f}."
        if pd.notna(row.auc_cost)
        else f"`{row.feature}` stands in for “{row.group}”."
        for row in proxies[proxies["stands_in"]].itertuples()
    ]
    return found if len(found) > 1 else [*found, "No single feature stands in for a group."]


def _table(title: str, rows: pd.DataFrame, note: str) -> ReportTable:
    formats = {name + end: form for name, form in _FORMATS.items() for end in ("", *_ENDS)}
    formats |= {"loans": COUNT, "association": DECIMAL, "ratio_without": FACTOR}
    headings = {name + end: f"{_NAMES[name]}, {_ENDS[end]}" for name in _NAMES for end in _ENDS}
    headings |= {"grouped_by": "By", "ratio_without": "Lowest ratio without it"}
    return ReportTable(
        title, rows, note, formats=formats | {"parity_gain": FACTOR}, headings=headings
    )
