"""The table `monthly_arrears`, and whether each month's arrears can be believed."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import pdtr, pdtrc

from credit_assets.models.alerts import Alert
from credit_assets.project.months import month_spans

COLUMNS = ("month", "mob", "dpd")
_USUAL_MONTHS, _WATCHED_MONTHS, _NEW_NORMAL_MONTHS = 6, 3, 12
_FOLD, _LUCK = 2.5, 1e-4
_SHARES = {
    "blank_share": "have no DPD",
    "late_share": "are late",
    "over_30_share": "are over 30 days late",
}


def monthly_arrears(performance: pa.Table) -> pd.DataFrame:
    """A row for each month of `raw_performance`. Loans in their month of booking are left out."""
    dpd = performance["dpd"]
    counted = {
        "blank_share": pc.is_null(dpd),
        "late_share": pc.greater(dpd, 0),
        "over_30_share": pc.greater(dpd, 30),
        "total_dpd": dpd,
    }
    keys = {"month": performance["month"], "due": pc.greater(performance["mob"], 0)}
    totals = [([], "count_all"), *((name, "sum") for name in counted)]
    rows = pa.table(keys | counted).group_by(list(keys)).aggregate(totals)
    rows = rows.filter(rows["due"]).sort_by("month").to_pandas(date_as_object=False)
    loans = rows["count_all"]
    shares = {name: rows[f"{name}_sum"].fillna(0).astype(float) / loans for name in _SHARES}
    total = rows["total_dpd_sum"].fillna(0).astype(float)
    return pd.DataFrame({"month": rows["month"], "loans": loans, **shares, "total_dpd": total})


def arrears_broken(arrears: pd.DataFrame) -> Iterator[Alert]:
    """Each month is held to the last six that were believed, so a fault never becomes usual."""
    months = arrears.sort_values("month").to_dict("records")
    believed: list[dict] = []
    faults: dict[int, str] = {}
    for place, month in enumerate(months):
        if fault := _fault(month, believed[-_USUAL_MONTHS:]):
            faults[place] = fault
        else:
            believed.append(month)
        if all(place - back in faults for back in range(_NEW_NORMAL_MONTHS)):
            # A year on it is how this lender reports, unless nobody is ever late.
            believed = months[: place + 1] if month["late_share"] else believed
    if not faults or max(faults) < len(months) - _WATCHED_MONTHS:
        return
    first = last = max(faults)
    while first - 1 in faults:
        first -= 1
    span = [month["month"] for month in months[first : last + 1]]
    message = (
        f"The arrears of {month_spans(span)} can't be believed: {faults[last]}. Labels and "
        "forecasts rest on them, so check the performance files before using either."
    )
    yield Alert("arrears_broken", month_spans(span), message, span[0], span[-1])


def _fault(month: dict, before: list[dict]) -> str | None:
    if len(before) < 3:
        return None
    loans, last, named = month["loans"], before[-1], f"in {month['month']:%Y-%m}"
    for name, words in _SHARES.items():
        share, earlier = month[name], [other[name] for other in before]
        usual, most = float(np.median(earlier)), max(*earlier, 1 / loans)
        found = round(share * loans)
        falls = share * _FOLD < min(usual, last[name]) and pdtr(found, usual * loans) < _LUCK
        # A young book's arrears multiply of themselves.
        rises = len(before) == _USUAL_MONTHS and share > max(most * _FOLD, most + 0.05)
        rises = rises and pdtrc(found - 1, most * loans) < _LUCK
        if rises or (falls and name != "blank_share"):
            return f"{named}, {share:.1%} of loans {words}, against a usual {usual:.1%}"
    late, late_before = (round(row["late_share"] * row["loans"]) for row in (month, last))
    if late == late_before >= 50 and month["total_dpd"] == last["total_dpd"]:
        same = round(month["over_30_share"] * loans) == round(last["over_30_share"] * last["loans"])
        # DPD in bands can add up alike by chance, though hardly with hundreds of loans late.
        if same and late > round(month["over_30_share"] * loans) >= 20:
            return f"{named}, the late loans and their DPD add up exactly as in the month before"
    return None
