"""The tables `feature_stability` and `segment_stability`: each vintage beside the training ones."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import Flags
from credit_assets.methods.metrics.stability import psi_of_bins
from credit_assets.methods.months import first_days, month_numbers
from credit_assets.methods.scorecard.scorer import Scorer
from credit_assets.models.monitoring.loans import stacked, sums, whole_book
from credit_assets.project import columns as c

# With fewer applications at training, a segment value has no distribution of its own to keep to.
_FEWEST_FOR_OWN_BINS = 500
_CELL = {"vintage": "datetime64[s]", "feature": "str", "applications": "int64"}
_TYPES = {
    **_CELL,
    **dict.fromkeys(("csi", "points_shift"), "float64"),
    **{
        f"{usual}{name}_share": "float64"
        for name in ("missing", "unseen", "fullest_bin")
        for usual in ("", "usual_")
    },
}
SEGMENT_TYPES = {"segment": "str", "value": "str"} | _TYPES
_PLACES = dict.fromkeys(("approved", "missing", "bin"), "int64")
_SUM_TYPES = {"segment": "str", "value": "str", **_CELL, **_PLACES, "weight": "float64"}


def bin_sums(
    rows: pd.DataFrame, card: Scorer, segments: Mapping[str, pd.Categorical] | None = None
) -> pd.DataFrame:
    """The applications and their weight in each bin, by vintage: of the book, or of `segments`.

    `rows` have their features, vintage, decision and sampling weight. Bin 0 is for unseen values.
    """
    vintage, months = pd.factorize(month_numbers(rows[c.VINTAGE]), sort=True)
    weight, approved = rows[c.SAMPLING_WEIGHT].to_numpy(float), rows[c.DECISION] == "approved"
    bins, parts = card.bin_codes(rows), []
    for segment, groups in (segments or {"": whole_book(len(rows))}).items():
        cell = 2 * (groups.codes.astype(np.intp) * len(months) + vintage) + approved.to_numpy()
        for feature, codes in bins.drop(columns=segment, errors="ignore").items():
            code = codes.to_numpy(np.intp) + 1
            shape = (len(groups.categories), len(months), 2, 2, code.max(initial=0) + 1)
            flat = (2 * cell + rows[feature].isna().to_numpy()) * shape[-1] + code
            counts, weights = (np.bincount(flat, w, np.prod(shape)) for w in (None, weight))
            value, month, *places = np.indices(shape).reshape(len(shape), -1)
            part = {"segment": segment, "feature": feature, "applications": counts}
            part |= {"value": np.array(groups.categories, object)[value], "weight": weights}
            part |= {"vintage": first_days(months)[month]}
            parts.append(part | dict(zip(_PLACES, places, strict=True)))
    return stacked(parts, _SUM_TYPES, "applications")


def feature_stability(held: pd.DataFrame, card: Scorer, fitted: Sequence[str]) -> pd.DataFrame:
    """From `bin_sums`, beside the `fitted` vintages or, if those have gone, the first twelve."""
    table = stacked(_parts(held, card, fitted), _TYPES, "applications")
    return table.sort_values("vintage", kind="stable", ignore_index=True)


def segment_stability(held: pd.DataFrame, card: Scorer, fitted: Sequence[str]) -> pd.DataFrame:
    """The same for each segment value, beside its own applications of the reference."""
    return stacked(_parts(held, card, fitted), SEGMENT_TYPES, "applications")


def _parts(held: pd.DataFrame, card: Scorer, fitted: Sequence[str]) -> Iterator[dict]:
    """For each feature and segment, the columns by value and vintage."""
    vintage, months = pd.factorize(month_numbers(held["vintage"]), sort=True)
    reference = np.isin(months, month_numbers(fitted))
    reference[:12] |= not reference.any()
    points = card.table_.groupby("feature")["points"].agg(list)
    unseen_points = card.summary_.set_index("feature")["unseen_points"]
    for (segment, feature), rows in held.groupby(["segment", "feature"], sort=False):
        value, values = pd.factorize(rows["value"], sort=True)
        scale = np.array([unseen_points[feature], *points[feature]])
        places = (value, vintage[rows.index], *rows[list(_PLACES)].to_numpy().T)
        shape = (len(values), len(months), 2, 2, len(scale))
        applications = sums(shape[:2], places[:2], rows["applications"].to_numpy(float))
        small = applications[:, reference].sum(1, keepdims=True) < _FEWEST_FOR_OWN_BINS
        weight = sums(shape, places, rows["weight"].to_numpy())
        yield _measures(weight, reference, scale, small & bool(segment)) | {
            "segment": segment,
            "value": np.array(values, object)[:, None],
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
