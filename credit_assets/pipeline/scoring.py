"""Scores and overdue predictions, a vintage at a time."""

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.intake.spelling import respell
from credit_assets.pipeline.model import Model
from credit_assets.pipeline.samples import decided_rows
from credit_assets.project import columns as c
from credit_assets.warehouse.store import Warehouse


def score_vintage(warehouse: Warehouse, model: Model, vintage: str) -> pd.DataFrame:
    keys = [c.ID, c.VINTAGE, c.DECISION]
    rows = _rows_for(model, warehouse, [*keys, *model.scorecard.features_], vintage)
    scored = model.scorecard.score_frame(rows)
    return pd.concat([rows[keys].assign(model_id=_repeated(model.id, len(rows))), scored], axis=1)


def predict_vintage(warehouse: Warehouse, model: Model, vintage: str) -> pa.Table:
    columns = [c.ID, c.VINTAGE, "model_id"]
    scores = warehouse["scores"].arrow([*columns, c.DECISION, "points"], vintage, ["model_id"])
    feature = model.overdue.feature
    if feature == "points":
        values = scores["points"].to_pandas()
    else:
        values = _rows_for(model, warehouse, [feature], vintage)[feature]
    rejected = (scores[c.DECISION].to_pandas() == "rejected").to_numpy()
    predictions = model.overdue.predict(values, rejected)
    keys = pa.concat_tables([scores.select(columns)] * len(model.overdue.labels))
    return pa.table([*keys.columns, *predictions.columns], [*columns, *predictions.column_names])


def _rows_for(model: Model, warehouse: Warehouse, columns: list[str], vintage: str) -> pd.DataFrame:
    """Files that came after training may spell a level otherwise, as `Rent` for `RENT`."""
    rows = decided_rows(warehouse, columns, vintage)
    for name in model.levels.keys() & set(columns):
        levels = list(rows[name].cat.categories)
        if (spelled := respell(levels, model.levels[name])) != levels:
            rows[name] = rows[name].map(dict(zip(levels, spelled, strict=True)))
    return rows


def _repeated(text: str, rows: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.zeros(rows, np.int8), [text])
