"""The alerts about today's applicants: their features and their scores."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from credit_assets.methods.metrics.stability import chance_psi
from credit_assets.models.alerts import PSI_LIMIT, Alert
from credit_assets.project.months import month_spans

# A feature's drift matters when it is this large, or moves the mean score by this much of `pdo`.
LARGE_CSI, MATERIAL_SHIFT = 0.5, 0.2
# A month with fewer applications says little, so the two before it are looked at too.
FEW_APPLICATIONS = 100
# From this many applications on, chance keeps an index far under the limit.
_MANY_APPLICATIONS = 200
_ABRUPT_CSI = 1.0
_LUCK = 1e-4
# Beside a fault of the whole book, a segment value is named if its own is so many times as large.
_STANDS_OUT = 1.5
_MOST_NAMED = 3
_SERIES = ["feature", "segment", "value"]
_DISTRUST = " Check the export, since these scores can't be trusted."
_chance_psi = cache(chance_psi)


class _Fault(NamedTuple):
    """`found` and `size` are by row of the stability tables, whose columns fill in `evidence`."""

    rule: str
    found: pd.Series
    size: pd.Series
    what: str
    evidence: str
    advice: str = ""


def latest_vintages(stability: pd.DataFrame) -> pd.Series:
    """Those that stand for now, in a table of the whole book."""
    rows = stability[["vintage", "applications"]].drop_duplicates("vintage").sort_values("vintage")
    small = (rows["applications"].tail(2) < FEW_APPLICATIONS)[::-1]
    return rows["vintage"].tail(1 + int(small.cumprod().sum()))


def feature_alerts(book: pd.DataFrame, segments: pd.DataFrame, pdo: float) -> Iterator[Alert]:
    """At most one for each feature, which names the segment values in which its fault lies."""
    rows = pd.concat([book.assign(segment="", value=""), segments])
    rows = rows.sort_values([*_SERIES, "vintage"], ignore_index=True)
    rows["series"] = rows.groupby(_SERIES).ngroup()
    now, alerts = rows["vintage"].isin(latest_vintages(book)), {}
    for fault in _feature_faults(rows, pdo):
        latest = rows[fault.found & now].drop_duplicates("series", keep="last")
        for feature, faulty in latest.assign(size=fault.size[latest.index]).groupby("feature"):
            if feature not in alerts:
                alerts[feature] = _feature_alert(fault, faulty, rows)
    yield from alerts.values()


def scores_shifted(stability: pd.DataFrame) -> Iterator[Alert]:
    rows = stability.sort_values("vintage")
    index = rows["training_psi" if "training_psi" in rows else "psi"]
    shifted = _beyond_chance(index, rows["applications"])
    if shifted[latest_vintages(rows).index].any():
        run = _latest_run(rows["vintage"], shifted)
        message = (
            f"The scores have shifted in {month_spans(run)}: {_in_last(run)}their PSI against "
            f"training is {index[run.index[-1]]:.3f}, over the limit of {PSI_LIMIT}."
        )
        yield Alert("scores_shifted", month_spans(run), message, run.iloc[0], run.iloc[-1])


def _feature_alert(fault: _Fault, faulty: pd.DataFrame, rows: pd.DataFrame) -> Alert:
    """`faulty` has the latest row at fault of the book, of segment values, or of both."""
    book, values = faulty[faulty["segment"] == ""], faulty[faulty["segment"] != ""]
    values = values[values["size"] >= _STANDS_OUT * book["size"].sum()]
    values = values.iloc[np.argsort(-values["size"] * values["applications"], kind="stable")]
    first, *others = pd.concat([book, values]).to_dict("records")
    own = rows["series"] == first["series"]
    run = _latest_run(rows["vintage"][own], fault.found[own])
    where = "Where `{segment}` is `{value}`, "
    message = (
        f"{where.format(**first) if first['segment'] else ''}`{first['feature']}` {fault.what} in "
        f"{month_spans(run)}: {_in_last(run)}{fault.evidence.format(**first)}."
    )
    message += "".join(f" {where}{fault.evidence}.".format(**row) for row in others[:_MOST_NAMED])
    feature = first["feature"]
    return Alert(fault.rule, feature, message + fault.advice, run.iloc[0], run.iloc[-1], feature)


def _feature_faults(rows: pd.DataFrame, pdo: float) -> Iterator[_Fault]:
    """The most telling comes first."""
    count, csi = rows["applications"], rows["csi"]
    yield _Fault(
        "feature_broken",
        _jumps(rows["missing_share"], rows["usual_missing_share"], count),
        rows["missing_share"] - rows["usual_missing_share"],
        "is missing",
        "it is empty in {missing_share:.0%} of the applications, against "
        "{usual_missing_share:.0%} at training",
        _DISTRUST,
    )
    yield _Fault(
        "feature_broken",
        _jumps(rows["unseen_share"], rows["usual_unseen_share"], count),
        rows["unseen_share"],
        "has values that training never saw",
        "{unseen_share:.0%} of the applications have one",
        _DISTRUST,
    )
    fullest, usual = rows["fullest_bin_share"], rows["usual_fullest_bin_share"]
    given = count * (1 - rows["missing_share"])
    yield _Fault(
        "feature_broken",
        (1 - fullest < (1 - usual) / 5) & (usual < 0.95) & _unlikely(fullest, usual, given),
        fullest - usual,
        "looks rescaled or stuck",
        "{fullest_bin_share:.0%} of its values fall in one bin, which held "
        "{usual_fullest_bin_share:.0%} at training",
        _DISTRUST,
    )
    # Segment values are many, so their small months would pass the test of chance too often.
    judged = (rows["segment"] == "") | (count >= _MANY_APPLICATIONS)
    moved, series = _beyond_chance(csi.where(judged), count), rows["series"]
    begins = moved & (csi.groupby(series).shift() <= PSI_LIMIT) & (csi > _ABRUPT_CSI)
    yield _Fault(
        "feature_broken",
        begins.groupby([series, (~moved).cumsum()]).cummax(),
        csi,
        "changed abruptly",
        "its CSI against training is {csi:.3f}",
        " Check whether its unit or its coding has changed.",
    )
    material = (rows["points_shift"].abs() >= MATERIAL_SHIFT * pdo) | (csi > LARGE_CSI)
    yield _Fault(
        "feature_drift",
        moved & material,
        csi,
        "has drifted",
        "its CSI against training is {csi:.3f}, which moves the mean score by "
        "{points_shift:+.1f} points",
    )


def _jumps(share: pd.Series, usual: pd.Series, count: pd.Series) -> pd.Series:
    """Up by a tenth of the applications and to twice the odds, or from next to none to 5%."""
    large = (share - usual >= 0.1) & (share * (1 - usual) > 2 * usual * (1 - share))
    return (large | ((share >= 0.05) & (share > 10 * usual))) & _unlikely(share, usual, count)


def _unlikely(share: pd.Series, usual: pd.Series, count: pd.Series) -> pd.Series:
    trials = count.fillna(0).round().astype(int)
    found = (share.fillna(0) * trials).round()
    return bdtrc(found - 1, trials, usual.clip(0.002, 1)) < _LUCK


def _beyond_chance(index: pd.Series, count: pd.Series) -> pd.Series:
    """Over the limit, and over what so few applications would give by luck."""
    sizes = count[index > PSI_LIMIT].clip(upper=_MANY_APPLICATIONS)
    luck = sizes.map(_chance_psi).reindex(index.index).astype(float)
    return index > luck


def _latest_run(vintages: pd.Series, found: pd.Series) -> pd.Series:
    run = (~found).cumsum()
    return vintages[found & (run == run[found].iloc[-1])]


def _in_last(run: pd.Series) -> str:
    return f"in {run.iloc[-1]:%Y-%m}, " if len(run) > 1 else ""
