"""hscredit's side of the overdue benchmark."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from hscredit.report import OverduePredictor, overdue_prediction_report

from benchmarks.harness import timed


def fit_and_predict(loans: Path, options: dict[str, Any], repeats: int) -> float:
    rows = pd.read_parquet(loans)
    return timed(lambda: OverduePredictor("score", **options).fit(rows).predict(rows), repeats)[0]


def rates_and_table(loans: Path, options: dict[str, Any], table: Path) -> np.ndarray:
    """Each row's rate for each label. The bin table is saved as `table`."""
    rows = pd.read_parquet(loans)
    predictor = OverduePredictor("score", **options).fit(rows)
    predictor.bin_table_.to_excel(table)
    predicted = predictor.predict(rows)
    return np.column_stack(list(predicted.values()) if isinstance(predicted, dict) else [predicted])


def predict_from_table(loans: Path, table: Path, repeats: int) -> float:
    rows, bins = pd.read_parquet(loans), pd.read_csv(table, index_col=0)
    return timed(lambda: OverduePredictor("score").fit(bins).predict(rows), repeats)[0]


def report(loans: Path, options: dict[str, Any], repeats: int) -> float:
    rows = pd.read_parquet(loans)

    def work() -> pd.DataFrame:
        return overdue_prediction_report(rows, "score", predict_data=rows, **options)

    return timed(work, repeats)[0]
