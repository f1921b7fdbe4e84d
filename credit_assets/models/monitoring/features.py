"""The table `feature_stability`, and the alerts about the applicants: their features and scores."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from credit_assets.methods.division import ratio
from credit_assets.methods.metrics.stability import chance_psi, psi
from credit_assets.methods.months import first_days, month_number, month_numbers
from credit_assets.methods.scorecard import Scorecard
from credit_assets.models.alerts import PSI_LIMIT, Alert
from credit_assets.models.monitoring.loans import sums
from credit_assets.project import columns as c
from credit_assets.project.months import month_spans

# A feature's drift matters when it is this large, or moves the mean score by this much of `pdo`.
LARGE_CSI, MATERIAL_SHIFT = 0.5, 0.2
# A month with fewer applications says little, so the two before it are looked at too.
FEW_APPLICATIONS = 100
_ABRUPT_CSI = 1.0
_LUCK = 1e-4
_chance_psi = cache(chance_psi)


def feature_stability(rows: pd.DataFrame, card: Scorecard, fitted: Sequence[date]) -> pd.DataFrame:
    """`rows` are the applications, with their features, vintage, decision and sampling weight.

    The reference is the `fitted` vintages or, if their files have gone, the first twelve.
    """
    months, vintage = np.unique(month_numbers(rows[c.VINTAGE]), return_inverse=True)
    reference = np.isin(months, [month_number(month) for month in fitted])
    reference[:12] |= not reference.any()
    weight = rows[c.SAMPLING_WEIGHT].to_numpy(float)
    cell = 2 * vintage + (rows[c.DECISION] == "approved").to_numpy()
    points = card.table_.groupby("feature")["points"].agg(list)
    unseen_points = card.summary_.set_index("feature")["unseen_points"]
    applications, parts = np.bincount(vintage, minlength=len(months)), []
    for feature, codes in card.bin_codes(rows).items():
        scale = np.array([unseen_points[feature], *points[feature]])
        places = (cell, rows[feature].isna().to_numpy(), codes.to_numpy(np.intp) + 1)
        # By vintage, decision, whether it is missing, and bin, of which the first is for unseen.
        held = sums((2 * len(months), 2, len(scale)), places, weight).reshape(-1, 2, 2, len(scale))
        then, by_bin, given = held[reference].sum(0), held.sum((1, 2)), held[:, :, 0].sum(1)
        whole, fullest = by_bin.sum(1), given.argmax(1)
        # Rejects often lack fields, so the usual share is that of the month's own mix of decisions.
        missing_then = ratio(then[:, 1].sum(-1), then.sum((1, 2)))
        missing_then = np.nan_to_num(missing_then, nan=float(ratio(then[:, 1].sum(), then.sum())))
        mean_points = ratio(by_bin @ scale, whole)
        columns = {
            "vintage": first_days(months),
            "feature": feature,
            "applications": applications,
            "csi": [psi(then.sum((0, 1)), own) for own in by_bin],
            "points_shift": mean_points - ratio(then.sum((0, 1)) @ scale, then.sum()),
            "missing_share": ratio(held[:, :, 1].sum((1, 2)), whole),
            "usual_missing_share": ratio(held.sum((2, 3)) @ missing_then, whole),
            "unseen_share": ratio(by_bin[:, 0], whole),
            "usual_unseen_share": ratio(then[..., 0].sum(), then.sum()),
            "fullest_bin_share": ratio(given.max(1), given.sum(1)),
            "usual_fullest_bin_share": ratio(then[:, 0].sum(0), then[:, 0].sum())[fullest],
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sort_values("vintage", kind="stable", ignore_index=True)


def latest_rows(by_vintage: pd.DataFrame) -> pd.DataFrame:
    """The rows that stand for now, among one for each vintage in order."""
    small = (by_vintage["applications"].tail(2) < FEW_APPLICATIONS)[::-1]
    return by_vintage.tail(1 + int(small.cumprod().sum()))


def feature_alerts(stability: pd.DataFrame, pdo: float) -> Iterator[Alert]:
    """At most one for each feature."""
    for feature, rows in stability.sort_values("vintage").groupby("feature", sort=False):
        now = latest_rows(rows).index
        for rule, found, words in _feature_faults(rows, pdo):
            if found[now].any():
                run = _latest_run(rows, found)
                last, months = run.iloc[-1], month_spans(run["vintage"])
                message = f"`{feature}` {words.format(months=months, **last)}"
                yield Alert(
                    rule, feature, message, run["vintage"].iloc[0], last["vintage"], feature
                )
                break


def scores_shifted(stability: pd.DataFrame) -> Iterator[Alert]:
    rows = stability.sort_values("vintage")
    index = rows["training_psi" if "training_psi" in rows else "psi"]
    shifted = _beyond_chance(index, rows["applications"], PSI_LIMIT)
    if shifted[latest_rows(rows).index].any():
        run = _latest_run(rows, shifted)
        months, last = month_spans(run["vintage"]), run.index[-1]
        message = (
            f"The scores have shifted in {months}: their PSI is {index[last]:.2f} in "
            f"{rows['vintage'][last]:%Y-%m}, over the limit of {PSI_LIMIT}."
        )
        yield Alert("scores_shifted", months, message, *run["vintage"].iloc[[0, -1]])


def _feature_faults(rows: pd.DataFrame, pdo: float) -> Iterator[tuple[str, pd.Series, str]]:
    """Each rule, the vintages that break it, and its words. The most telling comes first."""
    count, check = rows["applications"], "Check the export, since these scores can't be trusted."
    yield (
        "feature_broken",
        _jumps(rows["missing_share"], rows["usual_missing_share"], count),
        "is missing in {months}: it is empty in {missing_share:.0%} of the applications of "
        "{vintage:%Y-%m}, against {usual_missing_share:.0%} at training. " + check,
    )
    yield (
        "feature_broken",
        _jumps(rows["unseen_share"], rows["usual_unseen_share"], count),
        "has values that training never saw in {months}: {unseen_share:.0%} of the applications "
        "of {vintage:%Y-%m}. " + check,
    )
    fullest, usual = rows["fullest_bin_share"], rows["usual_fullest_bin_share"]
    given = count * (1 - rows["missing_share"])
    yield (
        "feature_broken",
        (1 - fullest < (1 - usual) / 5) & (usual < 0.95) & _unlikely(fullest, usual, given),
        "looks rescaled or stuck in {months}: {fullest_bin_share:.0%} of its values in "
        "{vintage:%Y-%m} fall in one bin, which held {usual_fullest_bin_share:.0%} at training. "
        + check,
    )
    moved = _beyond_chance(rows["csi"], count, PSI_LIMIT)
    begins = moved & (rows["csi"].shift() <= PSI_LIMIT) & (rows["csi"] > _ABRUPT_CSI)
    yield (
        "feature_broken",
        begins.groupby((~moved).cumsum()).cummax(),
        "changed abruptly in {months}: its CSI against training is {csi:.2f} in {vintage:%Y-%m}. "
        "Check whether its unit or its coding has changed.",
    )
    material = (rows["points_shift"].abs() >= MATERIAL_SHIFT * pdo) | (rows["csi"] > LARGE_CSI)
    yield (
        "feature_drift",
        moved & material,
        "has drifted in {months}: its CSI against training is {csi:.2f} in {vintage:%Y-%m}, which "
        "moves the mean score by {points_shift:+.1f} points.",
    )


def _jumps(share: pd.Series, usual: pd.Series, count: pd.Series) -> pd.Series:
    """Up by a tenth of the applications and to twice the odds, or from next to none to 5%."""
    large = (share - usual >= 0.1) & (share * (1 - usual) > 2 * usual * (1 - share))
    return (large | ((share >= 0.05) & (share > 10 * usual))) & _unlikely(share, usual, count)


def _unlikely(share: pd.Series, usual: pd.Series, count: pd.Series) -> pd.Series:
    trials = count.fillna(0).round().astype(int)
    found = (share.fillna(0) * trials).round()
    return bdtrc(found - 1, trials, usual.clip(0.002, 1)) < _LUCK


def _beyond_chance(index: pd.Series, count: pd.Series, limit: float) -> pd.Series:
    over = index > limit
    # From 200 applications on, chance stays far under the limit.
    return index > count[over].clip(upper=200).map(_chance_psi).reindex(index.index).astype(float)


def _latest_run(rows: pd.DataFrame, found: pd.Series) -> pd.DataFrame:
    run = (~found).cumsum()
    return rows[found & (run == run[found].iloc[-1])]
