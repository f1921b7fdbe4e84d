"""The tables `feature_stability` and `segment_stability`: each vintage beside the training ones."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date

import numpy as np
import pandas as pd

from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import Flags
from credit_assets.methods.metrics.stability import psi_of_bins
from credit_assets.methods.months import first_days, month_number, month_numbers
from credit_assets.methods.scorecard import Scorecard
from credit_assets.models.monitoring.loans import stacked, sums, whole_book
from credit_assets.project import columns as c

# With fewer applications at training, a segment value has no distribution of its own to keep to.
_FEWEST_FOR_OWN_BINS = 500
_TYPES = {
    **{"vintage": "datetime64[s]", "feature": "str", "applications": "int64"},
    **dict.fromkeys(("csi", "points_shift"), "float64"),
    **{
        f"{usual}{name}_share": "float64"
        for name in ("missing", "unseen", "fullest_bin")
        for usual in ("", "usual_")
    },
}
SEGMENT_TYPES = {"segment": "str", "value": "str"} | _TYPES


def feature_stability(rows: pd.DataFrame, card: Scorecard, fitted: Sequence[date]) -> pd.DataFrame:
    """`rows` are the applications, with their features, vintage, decision and sampling weight.

    The reference is the `fitted` vintages or, if their files have gone, the first twelve.
    """
    parts = _parts(rows, card, fitted, {"": whole_book(len(rows))})
    return stacked(parts, _TYPES, "applications").sort_values(
        "vintage", kind="stable", ignore_index=True
    )


def segment_stability(
    rows: pd.DataFrame,
    card: Scorecard,
    fitted: Sequence[date],
    segments: Mapping[str, pd.Categorical],
) -> pd.DataFrame:
    """The same for each segment value, beside its own applications of the reference."""
    return stacked(_parts(rows, card, fitted, segments), SEGMENT_TYPES, "applications")


def _parts(
    rows: pd.DataFrame,
    card: Scorecard,
    fitted: Sequence[date],
    segments: Mapping[str, pd.Categorical],
) -> Iterator[dict]:
    """For each feature and segment, the columns by value and vintage."""
    vintage, months = pd.factorize(month_numbers(rows[c.VINTAGE]), sort=True)
    reference = np.isin(months, [month_number(month) for month in fitted])
    reference[:12] |= not reference.any()
    weight = rows[c.SAMPLING_WEIGHT].to_numpy(float)
    approved = (rows[c.DECISION] == "approved").to_numpy()
    points = card.table_.groupby("feature")["points"].agg(list)
    unseen_points = card.summary_.set_index("feature")["unseen_points"]
    bins = card.bin_codes(rows)
    for segment, groups in segments.items():
        shape = (len(groups.categories), len(months))
        cell = groups.codes.astype(np.intp) * len(months) + vintage
        applications = sums((shape[0] * shape[1],), (cell,), np.ones(len(cell))).reshape(shape)
        small = applications[:, reference].sum(1, keepdims=True) < _FEWEST_FOR_OWN_BINS
        cell = 2 * cell + approved
        for feature, codes in bins.drop(columns=segment, errors="ignore").items():
            scale = np.array([unseen_points[feature], *points[feature]])
            places = (cell, rows[feature].isna().to_numpy(), codes.to_numpy(np.intp) + 1)
            held = sums((2 * applications.size, 2, len(scale)), places, weight)
            held = held.reshape(*shape, 2, 2, len(scale))
            yield _measures(held, reference, scale, small & bool(segment)) | {
                "segment": segment,
                "value": np.array(groups.categories, object)[:, None],
                "vintage": first_days(months),
                "feature": feature,
                "applications": applications,
            }


def _measures(held: Floats, reference: Flags, points: Floats, small: Flags) -> dict[str, Floats]:
    """`held` is the weight by value, vintage, decision, whether the feature is missing, and bin.

    The first bin is for unseen values.
    """
    then = held[:, reference].sum(1, keepdims=True)
    by_bin, by_bin_then = held.sum((2, 3)), then.sum((2, 3))
    whole, whole_then = by_bin.sum(-1), by_bin_then.sum(-1)
    given, given_then = held[:, :, :, 0].sum(2), then[:, :, :, 0].sum(2)
    fullest_then = np.take_along_axis(given_then, given.argmax(-1, keepdims=True), -1)[..., 0]
    # Rejects often lack fields, so the usual share is that of the month's own mix of decisions.
    missing = _missing_by_decision(then)
    of_book = _missing_by_decision(then.sum(0, keepdims=True))
    missing = np.where(small[..., None], np.fmax(missing, of_book), missing)
    own = np.where(small, np.nan, 1)
    shift = ratio(by_bin @ points, whole) - ratio(by_bin_then @ points, whole_then)
    return {
        "csi": own * psi_of_bins(by_bin_then, by_bin),
        "points_shift": own * shift,
        "missing_share": ratio(held[:, :, :, 1].sum((2, 3)), whole),
        "usual_missing_share": ratio((held.sum((3, 4)) * missing).sum(-1), whole),
        "unseen_share": ratio(by_bin[..., 0], whole),
        "usual_unseen_share": ratio(by_bin_then[..., 0], whole_then, empty=0),
        "fullest_bin_share": ratio(given.max(-1), given.sum(-1)),
        "usual_fullest_bin_share": own * ratio(fullest_then, given_then.sum(-1)),
    }


def _missing_by_decision(held: Floats) -> Floats:
    """A decision with no applications takes the other's share."""
    missing, whole = held[:, :, :, 1].sum(-1), held.sum((3, 4))
    either = ratio(missing.sum(-1, keepdims=True), whole.sum(-1, keepdims=True))
    return np.where(whole > 0, ratio(missing, whole), either)
