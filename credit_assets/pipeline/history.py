"""The two records of what was said: scores given and forecasts made. Rows are only ever added."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credit_assets.errors import InputError
from credit_assets.intake.inbox import Inbox
from credit_assets.intake.values.text import level_key
from credit_assets.models.registry import Registry
from credit_assets.project import columns as c
from credit_assets.project.settings import short_hash
from credit_assets.warehouse.keys import in_order, matched
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Staged, Table

_SCORE = (
    *(c.ID, c.VINTAGE, c.DECISION, "model_id", "points", "pd"),
    *("reason_1", "reason_2", "reason_3", "reason_4", "unseen"),
)
_OWN = {*_SCORE, "scored_at", "live", "revision"}
_REPETITIVE = [name for name in _SCORE if name.startswith(("reason", "model", c.DECISION))]
_FORECAST_KEY = ["as_of", "model_id", c.VINTAGE, "label", "basis"]

Inputs = dict[str, pa.ChunkedArray]  # by feature


def extend_history(previous: pd.DataFrame | None, forecast: pd.DataFrame) -> pd.DataFrame:
    """A forecast stays as it was first made, and one made with hindsight is not added."""
    if previous is not None and len(previous):
        keys = (pd.MultiIndex.from_frame(rows[_FORECAST_KEY]) for rows in (forecast, previous))
        is_new = ~next(keys).isin(next(keys)) & (forecast["as_of"] >= previous["as_of"].max())
        forecast = pd.concat([previous, forecast[is_new]]) if is_new.any() else previous
    return forecast.sort_values(_FORECAST_KEY, ignore_index=True)


def extend_scores(
    previous: Table,
    scores: Table,
    applications: list[Table],
    month: str,
    has_ids: bool,
    inbox: Inbox,
    registry: Registry,
) -> Staged | Path:
    """One vintage's history, with a row for each application that is new or was corrected."""
    rows = scores.arrow(_SCORE, _REPETITIVE)
    if not len(rows):
        return previous.path(month) if previous.exists() else _appended(previous, month, rows, {})
    model_id = rows["model_id"][0].as_py()
    trained, inputs = registry.provenance(model_id), _inputs(rows, applications, registry)
    files = {each["sha256"] for each in inbox.files if each["kind"] != "performance"}
    came_later = not files <= set(trained["files"].values())
    if not previous.exists():
        live = came_later and _is_after(month, trained)
        return _appended(previous, month, rows, inputs, live=live)
    revision, marks = _revisions(previous, month, rows, inputs, registry, has_ids)
    if (is_new := revision > 0).any():
        inputs = {name: values.filter(is_new) for name, values in inputs.items()}
        kept = _appended(previous, month, rows.filter(is_new), inputs, came_later, revision[is_new])
    elif marks != previous.notes(month).get("marks", {}):
        kept = Staged(previous.arrow(), previous.notes(month))
    else:
        return previous.path(month)
    return Staged(kept.rows, kept.notes | {"marks": marks})


def seed_scores(warehouse: Warehouse) -> None:
    """Record the scores that have no history, as those of release 0.1.0, at their file's time."""
    scores, history = warehouse["scores"], warehouse["score_history"]
    registry = Registry(warehouse.project)
    for month in sorted(set(scores.partitions()).difference(history.partitions())):
        rows, inputs, live = scores.only(month).arrow(_SCORE, _REPETITIVE), {}, False
        if not len(rows):
            continue
        tables = [
            warehouse[f"{each}_applications"].only(month) for each in ("approved", "rejected")
        ]
        with suppress(InputError):  # a score is worth keeping though its inputs are gone
            live = _is_after(month, registry.provenance(rows["model_id"][0].as_py()))
            inputs = _inputs(rows, tables, registry)
        at = datetime.fromtimestamp(scores.path(month).stat().st_mtime, UTC)
        history.write(_appended(history.only(month), month, rows, inputs, live, at=at), month)


def input_columns(history: Table, month: str) -> dict[str, dict[str, str]]:
    """For each model that scored in this vintage, the column that holds each of its features."""
    return history.notes(month)["inputs"]


def _is_after(month: str, trained: Mapping[str, Any]) -> bool:
    return month[:7] > str(trained["as_of"])[:7]


def _inputs(rows: pa.Table, applications: list[Table], registry: Registry) -> Inputs:
    """All that the model was offered, so that a later model's inputs can be compared too."""
    stored, model_id = applications[0].schema().names, rows["model_id"][0].as_py()
    offered = registry.provenance(model_id)["settings"]["features"]
    sql = {k: v.formula.sql for k, v in registry.needed_features(model_id).items() if v.formula}
    found = {k: c.column_of(k, v["type"], sql.get(k), stored) for k, v in offered.items()}
    columns = {name: column for name, column in found.items() if column in stored}
    text = [columns[name] for name in columns if offered[name]["type"] == "category"]
    parts = [table.arrow([c.ID, *columns.values()], text) for table in applications]
    values = matched(pa.concat_tables(parts), rows[c.ID], "approved_applications")
    return {name: values[column] for name, column in columns.items()}


def _revisions(
    previous: Table, month: str, rows: pa.Table, inputs: Inputs, registry: Registry, has_ids: bool
) -> tuple[NDArray[np.int32], dict[str, str]]:
    """The number that each application's next row takes; 0 where its latest still holds.

    A row can't show a correction to a feature that is newer than itself. So such a feature's values
    are also returned as marks, which the file keeps in its notes for the next comparison.
    """
    past = in_order(previous.arrow(), ["-revision"])
    place = pc.index_in(rows[c.ID], past[c.ID])  # the first match, which is the latest
    latest, is_unknown = past.take(place), np.asarray(place.is_null())
    in_force = rows["model_id"][0].as_py()
    needed = inputs.keys() & registry.needed_features(in_force)
    changed = np.zeros(len(rows), bool)
    unrecorded = dict.fromkeys(sorted(needed), ~is_unknown)
    for model_id, columns in input_columns(previous, month).items():
        by_model = np.asarray(pc.equal(latest["model_id"], model_id).fill_null(False))
        alike = [
            name
            for name in sorted(needed & columns.keys())
            if _sql(name, model_id, registry) == _sql(name, in_force, registry)
        ]
        pairs = {name: (inputs[name], columns[name]) for name in alike}
        pairs = {
            name: (now, column)
            for name, (now, column) in pairs.items()
            if _is_number(now) == _is_number(past[column])
        }
        for name, (now, column) in pairs.items():
            changed |= by_model & _differ(now, latest[column])
            unrecorded[name] = unrecorded[name] & ~by_model
        if is_unknown.any() and pairs and not has_ids:
            # Ids made from the features change with the list of features.
            gone = past.filter(pc.invert(pc.is_in(past[c.ID], rows[c.ID])))
            now, then = (
                [each for each, _ in pairs.values()],
                [gone[each] for _, each in pairs.values()],
            )
            is_unknown = is_unknown & ~np.isin(_digests(now), _digests(then))
    earlier, marks = previous.notes(month).get("marks", {}), {}
    for name, lacking in unrecorded.items():
        if has_ids and lacking.any():
            key = short_hash(name, _is_number(inputs[name]), _sql(name, in_force, registry))
            own = _marks(rows[c.ID], inputs[name])
            if key in earlier:
                changed |= lacking & ~np.isin(own, np.frombuffer(b64decode(earlier[key]), "<u4"))
            marks[key] = b64encode(np.sort(own[lacking]).tobytes()).decode()
    return (latest["revision"].fill_null(0).to_numpy() + 1) * (changed | is_unknown), marks


def _marks(ids: pa.ChunkedArray, values: pa.ChunkedArray) -> NDArray[np.uint32]:
    """Four bytes for each application, which change with its value."""
    if not _is_number(values):
        levels = values.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
        keys = pa.array(map(level_key, levels.dictionary.to_pylist()), pa.string())
        values = pa.chunked_array([keys.take(levels.indices)])
    return _digests([ids, values]).astype("<u4")


def _sql(feature: str, model_id: str, registry: Registry) -> str | None:
    with suppress(InputError):  # a retired model's folder may have been deleted
        return registry.provenance(model_id)["settings"]["features"][feature].get("sql")
    return None


def _is_number(values: pa.ChunkedArray) -> bool:
    return pa.types.is_floating(values.type)


def _differ(now: pa.ChunkedArray, then: pa.ChunkedArray) -> NDArray[np.bool_]:
    """A level that later files spell otherwise, as `Rent` for `RENT`, is no correction."""
    differs = np.array(pc.coalesce(pc.not_equal(now, then), pc.xor(now.is_null(), then.is_null())))
    if differs.any() and not _is_number(now):
        pairs = zip(now.filter(differs).to_pylist(), then.filter(differs).to_pylist(), strict=True)
        differs[differs] = [level_key(one or "") != level_key(other or "") for one, other in pairs]
    return differs


def _digests(columns: list[pa.ChunkedArray]) -> NDArray[np.uint64]:
    frame = pd.DataFrame({place: each.to_pandas() for place, each in enumerate(columns)})
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def _appended(
    previous: Table,
    month: str,
    rows: pa.Table,
    inputs: Inputs,
    live: bool = False,
    revision: NDArray[np.int32] | int = 1,
    at: datetime | None = None,
) -> Staged:
    past = previous.arrow() if previous.exists() else None
    recorded = input_columns(previous, month) if past is not None else {}
    when = pa.scalar(at or datetime.now(UTC), pa.timestamp("us", "UTC"))
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    columns |= {"scored_at": pa.repeat(when, len(rows)), "live": pa.repeat(live, len(rows))}
    columns["revision"] = pa.array(np.full(len(rows), revision, np.int32))
    stored = {c.name_key(name): name for name in past.column_names} if past is not None else {}
    for name, values in inputs.items():
        column = stored.get(c.name_key(name), name)
        retyped = (
            past is not None
            and column in past.column_names
            and _is_number(past[column]) != _is_number(values)
        )
        if retyped or c.name_key(name) in _OWN:
            column = c.kept_name(name, "number" if _is_number(values) else "category")
        columns[column] = values
        recorded.setdefault(rows["model_id"][0].as_py(), {})[name] = column
    rows = pa.table(columns)
    if past is not None:
        plain = [f.with_type(getattr(f.type, "value_type", f.type)) for f in rows.schema]
        rows = pa.concat_tables([past, rows.cast(pa.schema(plain))], promote_options="permissive")
    return Staged(rows, {"inputs": recorded})
