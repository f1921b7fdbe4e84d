"""An overdue prediction from start to finish, with its workbook."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from credit_assets.methods.division import ratio
from credit_assets.methods.formats import RATE
from credit_assets.methods.inputs import as_floats, as_pandas, require_columns, table_with
from credit_assets.methods.overdue.predictor import OverduePredictor
from credit_assets.methods.workbook import Destination, Sheet, write_workbook

_SHARES = [
    *("share", "base_rate", "lower", "upper"),
    *("predicted_rate", "predicted_lower", "predicted_upper", "new_share", "new_rate"),
]
_FORMATS = dict.fromkeys(_SHARES, RATE.excel) | {"coefficient": "0.000", "new_bads": "#,##0.0"}
_BARS = ("base_rate", "predicted_rate", "new_share")


def overdue_prediction_report(
    data: pd.DataFrame,
    feature: str,
    predict_data: pd.DataFrame | None = None,
    excel_writer: Destination | None = None,
    *,
    metric: str = "count",
    sample_weight: ArrayLike | None = None,
    **parameters: Any,
) -> pd.DataFrame:
    """Fit an `OverduePredictor(feature, **parameters)` on `data`, and give its report.

    With `predict_data`, the report also says how those rows fall into the bins: `new_rows`,
    `new_share`, `new_uncovered` (rows given the overall rate), `new_bads` (expected) and
    `new_rate`. Each label's total row then sums up the prediction. By amount, the share, bads and
    rate are of `new_amount`. `excel_writer` is a path or a pandas ExcelWriter.

    >>> table = pd.DataFrame({"bin": ["(-inf, 400]", "(400, inf)"], "bad_rate": [0.2, 0.1]})
    >>> new = pd.DataFrame({"score": [350, 450, 500, 650]})
    >>> overdue_prediction_report(table, "score", new)[["bin", "new_rows", "new_rate"]]
               bin  new_rows  new_rate
    0  (-inf, 400]         1     0.200
    1   (400, inf)         3     0.100
    2        Total         4     0.125
    """
    predict_data = as_pandas(predict_data)
    predictor = OverduePredictor(feature, **parameters).fit(data, sample_weight=sample_weight)
    report = _report(predictor, predict_data, metric)
    if excel_writer is not None:
        sheets = [
            Sheet("Summary", _summary(report), _FORMATS, note=f"Overdue rates by {feature}"),
            _bins_sheet("Bins", report),
        ]
        if predictor.amount is not None and "amount" not in report:
            has_amounts = predict_data is not None and predictor.amount in predict_data
            by_amount = _report(predictor, predict_data if has_amounts else None, "amount")
            sheets.append(_bins_sheet("Bins by amount", by_amount))
        write_workbook(excel_writer, sheets)
    return report


def _report(predictor: OverduePredictor, new: pd.DataFrame | None, metric: str) -> pd.DataFrame:
    report = predictor.get_report(metric)
    if new is None:
        return report
    table = predictor.rates_
    metric = table.checked_metric(metric)
    new = table_with(new, [predictor.feature], "predict_data")
    names = table.layout.names_by_code
    codes = table.layout.codes(new[predictor.feature], predictor.feature) % len(names)
    rows = np.bincount(codes, minlength=len(names))
    sizes = {"new_rows": rows}
    if metric == "amount":
        require_columns(new, [predictor.amount], "predict_data")
        amounts = np.nan_to_num(as_floats(new[predictor.amount], str(predictor.amount)))
        sizes["new_amount"] = np.bincount(codes, amounts, len(names))
    size = sizes.get("new_amount", rows)

    parts = []
    for label, bins in report.groupby("label", sort=False):
        rate = table.predicted(label, metric)
        uncovered = rows * table.rates[metric][label].uncovered
        by_bin = sizes | {"new_uncovered": uncovered, "new_bads": size * rate}
        added = {name: np.append(sums, sums.sum()) for name, sums in by_bin.items()}
        added["new_share"] = ratio(np.append(size, size.sum()), size.sum())
        added["new_rate"] = np.append(rate, ratio(added["new_bads"][-1], size.sum()))
        if rows[-1]:
            no_bin = {"label": [label], "bin": names[-1], "predicted_rate": rate[-1]}
            bins = pd.concat([bins[:-1], pd.DataFrame(no_bin), bins[-1:]])
        else:
            added = {name: np.delete(values, -2) for name, values in added.items()}
        parts.append(bins.assign(**added))
    return pd.concat(parts, ignore_index=True)


def _summary(report: pd.DataFrame) -> pd.DataFrame:
    totals = report.drop_duplicates("label", keep="last")
    shown = totals.drop(columns=["bin", "weight", "share", "new_share"], errors="ignore")
    return shown.dropna(axis=1, how="all")


def _bins_sheet(name: str, report: pd.DataFrame) -> Sheet:
    note = "lower and upper hold the base rate with 95% confidence."
    if "new_rows" in report:
        note += " The new_ columns describe the rows to predict."
    return Sheet(name, report.dropna(axis=1, how="all"), _FORMATS, _BARS, note)
