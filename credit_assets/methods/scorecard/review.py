"""Where a scorecard obeys its user against its own rules."""

from collections.abc import Iterator

import numpy as np

from credit_assets.methods.binning.bins import NumberBins
from credit_assets.methods.scorecard.candidates import Candidate
from credit_assets.methods.scorecard.card import Characteristic
from credit_assets.methods.scorecard.selection import is_turned_within, ordinary_bins, trend_in

_FOLLOWS = {
    "auto": ("increasing", "decreasing"),
    "peak": ("increasing", "decreasing", "peak"),
    "valley": ("increasing", "decreasing", "valley"),
}


class ScorecardWarning(UserWarning):
    """A `keep`, `cuts` or `groups` was honoured, though it breaks a rule."""


def objections(feature: Characteristic, candidate: Candidate, joint: bool) -> Iterator[str]:
    name, rules, bins = feature.name, candidate.rules, feature.bins
    if candidate.keep and (feature.coefficient < 0 or is_turned_within(feature)):
        yield (
            f"'{name}' stays by `keep`, but has the wrong sign: beside the other features, its "
            "riskier bins score higher."
        )
    is_flat = len(set(feature.log_odds[ordinary_bins(feature)])) == 1
    if (
        candidate.keep
        and candidate.is_number
        and is_flat
        and rules.monotonic not in (False, "auto")
    ):
        yield (
            f"'{name}' stays by `keep`, but its risk doesn't follow `monotonic: {rules.monotonic}`"
            ", so all its intervals get the same points."
        )
    if isinstance(bins, NumberBins):
        setting, manual = "cuts", 0 if candidate.cuts is None else len(bins.cuts) + 1
    else:
        setting, manual = "groups", len(list(candidate.groups or ()))
    if not manual:
        return
    kept, weight = f"The `{setting}` of '{name}' are kept, but", feature.weight[:manual]
    if manual > rules.max_bins:
        yield f"{kept} make {manual} bins, and `max_bins` is {rules.max_bins}."
    share = weight / feature.weight.sum()
    if share.min() < (rules.min_bin_size or 0) - 1e-9:
        yield (
            f"{kept} the bin {bins.labels[share.argmin()]} holds {share.min():.2%} of the weight, "
            f"and `min_bin_size` is {rules.min_bin_size:.2%}."
        )
    if setting == "cuts" and rules.monotonic:
        wanted = str(rules.monotonic)
        allowed = {"auto", *_FOLLOWS.get(wanted, [wanted])}
        if (
            trend_in(np.array(feature.bads)[:manual][weight > 0] / weight[weight > 0])
            not in allowed
        ):
            held = " The points are held to a trend all the same." if joint else ""
            yield f"{kept} their bad rates don't follow `monotonic: {wanted}`.{held}"
