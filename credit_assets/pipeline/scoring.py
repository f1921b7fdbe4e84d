"""Scores and overdue predictions, a vintage at a time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.intake.spelling import respell
from credit_assets.models.model import Model
from credit_assets.pipeline.applications import decided_rows, joined
from credit_assets.project import columns as c
from credit_assets.warehouse.table import Table


def score_rows(applications: Sequence[Table], model: Model) -> pd.DataFrame:
    rows = rows_for(
        model, applications, [c.VINTAGE, c.DECISION, c.KNOCK_OUT], model.scorecard.features_
    )
    keys = rows[[c.ID, c.VINTAGE, c.DECISION]].assign(model_id=_repeated(model.id, len(rows)))
    return pd.concat([keys, model.score_frame(rows)], axis=1)


def predict_rows(applications: Sequence[Table], scores: Table, model: Model) -> pa.Table:
    rows = rows_for(model, applications, [c.VINTAGE, c.DECISION], model.overdue.features)
    rows["points"] = joined(rows, scores, ["points"])["points"]
    predicted = model.overdue.predict(rows[model.overdue.feature], rows[c.DECISION] == "rejected")
    keys = {
        c.ID: rows[c.ID],
        c.VINTAGE: rows[c.VINTAGE],
        "model_id": _repeated(model.id, len(rows)),
    }
    repeated = pa.concat_tables([pa.table(keys)] * len(model.overdue.labels))
    return pa.table([*repeated.columns, *predicted.columns], [*keys, *predicted.column_names])


def rows_for(
    model: Model, applications: Sequence[Table], roles: Sequence[str], features: Sequence[str]
) -> pd.DataFrame:
    """Files that came after training may spell a level otherwise, as `Rent` for `RENT`."""
    categories = [name for name in features if name in model.levels]
    stored = applications[0].schema().names
    columns = {name: model.column_of(name, stored) for name in features}
    rows = decided_rows(applications, [*roles, *columns.values()], [columns[n] for n in categories])
    rows = rows.assign(**{name: rows[kept] for name, kept in columns.items() if kept != name})
    for name in categories:
        levels = list(rows[name].cat.categories)
        if (spelled := respell(levels, model.levels[name])) != levels:
            rows[name] = rows[name].map(dict(zip(levels, spelled, strict=True)))
    return rows


def _repeated(text: str, rows: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.zeros(rows, np.int8), [text])
