"""`explain`: the scores that one applicant was given, and today's, with what they were made of."""

from collections.abc import Iterator

import pandas as pd
import pyarrow.compute as pc

from credit_assets.errors import InputError
from credit_assets.intake.spelling import respell
from credit_assets.methods.formats import one_line
from credit_assets.methods.scorecard.card import REASONS
from credit_assets.models.model import Model
from credit_assets.models.registry import Registry
from credit_assets.pipeline.history import input_columns
from credit_assets.pipeline.scoring import rows_for
from credit_assets.project import columns as c
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Table, to_frame


def explanation(warehouse: Warehouse, application_id: str) -> str:
    registry, history = Registry(warehouse.project), warehouse["score_history"]
    given = sorted(_rows_of(history, application_id), key=lambda found: found[1]["scored_at"])
    today = list(_rows_of(warehouse["scores"], application_id))
    if not given and not today:
        raise InputError(
            f"No application '{application_id}' has been scored. Check the id. If it is in a new "
            "file, `credit-assets refresh` scores it; if its line is faulty, see `quarantine`."
        )
    latest = (today or given)[-1][1]
    lines = [f"Application {application_id}: {latest[c.DECISION]}, of {latest[c.VINTAGE]:%Y-%m}"]
    last: list[str] = []
    for place, (month, row) in enumerate(given):
        columns = input_columns(history, month).get(row["model_id"], {})
        inputs = pd.DataFrame({name: [row[column]] for name, column in columns.items()})
        how = "live" if row["live"] else "back-filled at training"
        when = f"{'Corrected' if place else 'Given'} {row['scored_at']:%Y-%m-%d %H:%M} UTC, {how}"
        last = list(_score(row, inputs, registry))
        lines += ["", f"{when}, by model {registry.title(row['model_id'])}", *last]
    for month, row in today:
        model = registry.load(row["model_id"])
        table = warehouse[f"{row[c.DECISION]}_applications"].only(month)
        inputs = rows_for(model, [table], [], list(model.needed_features))
        now = list(_score(row, inputs[inputs[c.ID] == application_id], registry))
        heading = f"Today, by model {registry.title(model.id)}"
        lines += ["", heading, *(["  The same."] if now == last else now)]
    if not today:
        lines += ["", "Today it has no score: it is no longer among the project's applications."]
    return "\n".join(lines)


def _rows_of(table: Table, application_id: str) -> Iterator[tuple[str, pd.Series]]:
    for month in table.partitions():
        part = table.only(month)
        is_theirs = pc.equal(part.arrow([c.ID])[c.ID], application_id)
        if pc.any(is_theirs).as_py():
            yield from (
                (month, row) for _, row in to_frame(part.arrow().filter(is_theirs)).iterrows()
            )


def _score(row: pd.Series, inputs: pd.DataFrame, registry: Registry) -> Iterator[str]:
    """The score and the reasons are as stored. Only each feature's points are worked out again."""
    yield f"  {row['points']} points, pd {row['pd']:.2%}"
    reasons = ", ".join(one_line(row[name]) for name in REASONS if pd.notna(row[name]))
    yield f"  Reasons: {reasons or 'none, as no feature is below its mean points'}"
    if inputs.empty or not registry.folder(row["model_id"]).is_dir():
        yield "  Its inputs or its model are gone, so the points can't be broken down."
        return
    cells = [
        ("Feature", "Value", "Bin", "Points"),
        *_features(registry.load(row["model_id"]), inputs),
    ]
    name, value, label = (max(len(each[place]) for each in cells) for place in range(3))
    for each in cells:
        yield f"  {each[0]:<{name}}  {each[1]:<{value}}  {each[2]:<{label}}  {each[3]:>6}"


def _features(model: Model, inputs: pd.DataFrame) -> Iterator[tuple[str, str, str, str]]:
    for feature in model.scorecard.card_.features:
        (value,), name = inputs[feature.name], feature.name
        shown = (
            "missing" if pd.isna(value) else f"{value:.15g}" if isinstance(value, float) else value
        )
        if isinstance(value, str):
            (value,) = respell([value], model.levels[name])
        (code,) = feature.codes(pd.Series([value]))
        label = feature.bins.labels[code] if code >= 0 else "unseen"
        yield one_line(name), one_line(shown), one_line(label), str(feature.points[code])
