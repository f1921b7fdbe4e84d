"""Each column's heading and number format, so that a quantity reads the same everywhere."""

import pandas as pd

from credit_assets.methods.formats import (
    COUNT,
    DECIMAL,
    FACTOR,
    NUMBER,
    PERCENT,
    RATE,
    TENTHS,
    WHOLE,
    Format,
)

SAMPLE_NAMES = {
    "ins": "Training (ins)",
    "oos": "Held out (oos)",
    "oot": "Out of time (oot)",
    "recent": "Too young to judge (recent)",
    "excluded": "Excluded",
}
POPULATION_NAMES = {"observed": "observed", "with_inferred": "with inferred rejects"}
INTERVAL_90 = {"lower": "90% from", "upper": "90% to"}

_ACRONYMS = {
    "auc": "AUC",
    "csi": "CSI",
    "ks": "KS",
    "psi": "PSI",
    "iv": "IV",
    "woe": "WoE",
    "dpd": "DPD",
}
_HEADINGS = {
    "age": "Age in months",
    "auc_lower": "95% from",
    "auc_upper": "95% to",
    "bad_rate_high": "Bad rate, high",
    "bad_rate_low": "Bad rate, low",
    "blank_share": "No DPD",
    "cutoff": "Cut-off",
    "expected": "Expected from scores",
    "gain": "Gain in AUC",
    "gain_lower": "95% from",
    "gain_upper": "95% to",
    "late_share": "Late",
    "mean_pd": "Mean pd",
    "model_id": "Model",
    "observed_so_far": "Bad so far",
    "other": "Other decision",
    "over_30_share": "Over 30 days",
    "p_value": "Jeffreys p",
    "performance": "Performance rows",
    "title_footer": "Header or footer",
    "unseen_share": "With unseen values",
    "usual_missing_share": "Missing at training",
}
_FORMATS = {
    COUNT: "weight goods bads observed_weight observed_bads inferred_weight inferred_bads",
    WHOLE: "seed first_line points cutoff min_points max_points percentile",
    TENTHS: "mean_points approved_mean_points points_shift",
    FACTOR: "lift error_ratio actuarial_ratio",
    PERCENT: "share approval_rate bads_caught goods_lost coverage gap_recovered gap_recovered_se",
    RATE: "forecast lower upper expected observed_so_far mean_pd bad_rate_low bad_rate_high "
    "forecast_error bin_rate_error bad_rate_error bad_rate_error_se interval_score "
    "chain_ladder_error bornhuetter_ferguson_error",
}
_FORMAT_OF = {name: form for form, names in _FORMATS.items() for name in names.split()}


def heading_of(column: str) -> str:
    """
    >>> heading_of("old_score_auc"), heading_of("auc_se")
    ('Old score AUC', 'AUC standard error')
    """
    spelled = _ACRONYMS | {"se": "standard error"}
    words = " ".join(spelled.get(word, word) for word in column.split("_"))
    return _HEADINGS.get(column) or words[:1].upper() + words[1:]


def format_of(column: str, values: pd.Series) -> Format:
    if column in _FORMAT_OF:
        return _FORMAT_OF[column]
    if values.dtype.kind != "f":
        return COUNT
    if str(column).endswith("_rate"):
        return RATE
    if str(column).endswith("_share"):
        return PERCENT
    return NUMBER if values.abs().max() >= 100 else DECIMAL


def label_meaning(name: str, operator: str) -> str:
    """
    >>> label_meaning("mob12_dpd90", ">")
    'ever more than 90 days past due by month 12'
    """
    if not name.startswith("mob"):
        return "with a bad final outcome"
    if name.endswith("_bad"):
        return f"that ended badly by month {name.removeprefix('mob').removesuffix('_bad')}"
    mob, dpd = name.removeprefix("mob").split("_dpd")
    comparison = {">": "more than", ">=": "at least", "<": "under", "<=": "at most"}[operator]
    return f"ever {comparison} {dpd} days past due by month {mob}"


def at_label(name: str) -> str:
    """Words to end a sentence with. The one label from an outcome column needs no naming."""
    return "" if name == "bad" else f" at `{name}`"
