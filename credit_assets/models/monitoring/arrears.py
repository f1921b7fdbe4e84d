"""The table `monthly_arrears`, and whether each month's arrears can be believed."""

from collections.abc import Iterator, Mapping
from statistics import median

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import pdtr, pdtrc

from credit_assets.models.alerts import Alert
from credit_assets.project.months import month_spans

COLUMNS = ("vintage", "month", "mob", "dpd")
_KEY = ["segment", "value", "month"]
_USUAL_MONTHS, _WATCHED_MONTHS, _NEW_NORMAL_MONTHS = 6, 3, 12
_FOLD, _LUCK = 2.5, 1e-4
_SHARES = {
    "blank_share": "have no DPD",
    "late_share": "are late",
    "over_30_share": "are over 30 days late",
}


def arrears_sums(
    performance: pa.Table, segments: Mapping[str, pd.Categorical] | None = None
) -> pd.DataFrame:
    """By vintage and month of `raw_performance`, and again for each value of its `segments`.

    Loans in their month of booking are left out.
    """
    dpd = performance["dpd"]
    counted = {
        "blank_share": pc.is_null(dpd),
        "late_share": pc.greater(dpd, 0),
        "over_30_share": pc.greater(dpd, 30),
        "total_dpd": dpd,
    }
    keys = {name: performance[name] for name in ("vintage", "month")}
    keys["due"] = pc.greater(performance["mob"], 0)
    totals = [([], "count_all"), *((name, "sum") for name in counted)]

    def summed(by: dict[str, pa.Array]) -> pd.DataFrame:
        rows = pa.table(by | keys | counted).group_by([*by, *keys]).aggregate(totals)
        return rows.filter(rows["due"]).to_pandas(date_as_object=False)

    parts = [summed({}).assign(segment=None, value=None)]
    for segment, values in (segments or {}).items():
        of_values = summed({"value": pa.array(values)}).dropna(subset="value")
        parts.append(of_values.assign(segment=segment))
    rows = pd.concat(parts, ignore_index=True).astype({"segment": "str", "value": "str"})
    sums = {name: rows[f"{name}_sum"].fillna(0).astype(float) for name in counted}
    return rows[["vintage", *_KEY]].assign(loans=rows["count_all"], **sums)


def monthly_arrears(sums: pd.DataFrame) -> pd.DataFrame:
    """`sums` are the `arrears_sums`."""
    rows = sums.drop(columns="vintage").groupby(_KEY, dropna=False, as_index=False).sum()
    rows = rows.sort_values(_KEY, na_position="first", ignore_index=True)
    return rows.assign(**{name: rows[name] / rows["loans"] for name in _SHARES})


def arrears_broken(arrears: pd.DataFrame) -> Iterator[Alert]:
    """The book's alert or, if its sums hide the fault, one for each segment value that has it."""
    arrears = arrears.sort_values("month")
    book = arrears[arrears["segment"].isna()]
    watched = set(book["month"].tail(_WATCHED_MONTHS))
    if found := _latest_fault(book, watched):
        months, words = found
        yield Alert("arrears_broken", month_spans(months), f"The {words}", months[0], months[-1])
        return
    for (segment, value), rows in arrears.groupby(["segment", "value"]):
        if found := _latest_fault(rows, watched):
            months, words = found
            message = f"Where `{segment}` is `{value}`, the {words}"
            yield Alert("arrears_broken", value, message, months[0], months[-1], segment)


def _latest_fault(rows: pd.DataFrame, watched: set) -> tuple[list[pd.Timestamp], str] | None:
    """Each month is held to the last six that were believed, so a fault never becomes usual."""
    months = rows.to_dict("records")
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
    if not faults or months[max(faults)]["month"] not in watched:
        return None
    first = last = max(faults)
    while first - 1 in faults:
        first -= 1
    run = [month["month"] for month in months[first : last + 1]]
    when = f"in {run[-1]:%Y-%m}, " if len(run) > 1 else ""
    return run, (
        f"arrears of {month_spans(run)} can't be believed: {when}{faults[last]}. Labels and "
        "forecasts rest on them, so check the performance files before using either."
    )


def _fault(month: dict, before: list[dict]) -> str | None:
    if len(before) < 3:
        return None
    loans, last = month["loans"], before[-1]
    for name, words in _SHARES.items():
        share, earlier = month[name], [other[name] for other in before]
        usual, most = median(earlier), max(*earlier, 1 / loans)
        found = round(share * loans)
        falls = share * _FOLD < min(usual, last[name]) and pdtr(found, usual * loans) < _LUCK
        # A young book's arrears multiply of themselves.
        rises = len(before) == _USUAL_MONTHS and share > max(most * _FOLD, most + 0.05)
        rises = rises and pdtrc(found - 1, most * loans) < _LUCK
        if rises or (falls and name != "blank_share"):
            return f"{share:.1%} of loans {words}, against a usual {usual:.1%}"
    late, late_before = (round(row["late_share"] * row["loans"]) for row in (month, last))
    if late == late_before >= 50 and month["total_dpd"] == last["total_dpd"]:
        same = round(month["over_30_share"] * loans) == round(last["over_30_share"] * last["loans"])
        # DPD in bands can add up alike by chance, though hardly with hundreds of loans late.
        if same and late > round(month["over_30_share"] * loans) >= 20:
            return "the late loans and their DPD add up exactly as in the month before"
    return None
