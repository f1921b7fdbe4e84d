"""Sets saved models beside the one in force, on the same held-out loans of today's tables."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from credit_assets.errors import InputError
from credit_assets.methods.inputs import Floats
from credit_assets.models import alerts
from credit_assets.models.differences import differences
from credit_assets.models.evaluation import OBSERVED, WITH_INFERRED
from credit_assets.models.gate import Verdict, compared, held_out, judge
from credit_assets.models.model import Model
from credit_assets.models.registry import Registry
from credit_assets.pipeline.applications import ROLES, training_rows, with_samples
from credit_assets.pipeline.samples import assign_samples
from credit_assets.pipeline.scoring import rows_for
from credit_assets.project import columns as c
from credit_assets.project.settings import Method, Settings
from credit_assets.warehouse.keys import positions
from credit_assets.warehouse.table import Staged, Table, to_frame

_COUNTS = ("loans", "bads")
_RANKING = ("auc", "auc_in_force", "gain", "gain_lower", "gain_upper")
_CALIBRATION = ("mean_pd", "predicted_rate", "observed_rate")


@dataclass(frozen=True)
class Applicants:
    """Today's approved and rejected applications. `bad` is known for the mature loans."""

    tables: Sequence[Table]
    assignment: Table | pa.Table
    rows: pd.DataFrame
    settings: Settings
    registry: Registry

    @classmethod
    def of(
        cls,
        tables: Sequence[Table],
        assignment: Table | pa.Table,
        settings: Settings,
        registry: Registry,
    ) -> Self:
        roles = [c.VINTAGE, c.DECISION, c.SPLIT_KEY, c.SAMPLING_WEIGHT]
        return cls(
            tables,
            assignment,
            with_samples(tables, assignment, roles, settings),
            settings,
            registry,
        )

    @property
    def bad(self) -> Floats:
        return self.rows[c.BAD].to_numpy(float)

    @property
    def weight(self) -> Floats:
        return self.rows[c.SAMPLING_WEIGHT].to_numpy(float)

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.bad) & (self.weight > 0)

    def held_out_by(self, model_ids: Iterable[str]) -> NDArray[np.bool_]:
        each = [held_out(self.rows, one, self.registry, self.settings) for one in model_ids]
        return np.all(each, axis=0)

    def scored(self, model: Model, chosen: NDArray[Any]) -> pd.DataFrame:
        """The `points` and `pd` of the chosen rows, and the value that the overdue table bins."""
        inputs = rows_for(model, self.tables, [], list(model.needed_features)).iloc[chosen]
        points = np.asarray(model.scorecard.points(inputs))
        feature = model.overdue.feature
        binned = points if feature == "points" else inputs[feature].array
        risk = model.scorecard.card_.risk(points)
        return pd.DataFrame({"points": points, "pd": risk, "binned": binned})


def gate_rows(
    model: Model, in_force: Model, applicants: Applicants, training_set: Table
) -> list[dict[str, Any]]:
    """The two on the loans that both held out, and then with the inferred rejects too."""
    shared = applicants.held_out_by([model.id, in_force.id])
    loans = np.flatnonzero(shared & applicants.labelled)
    rejects = _inferred_rejects(applicants, training_set)
    places = positions(rejects[c.ID], applicants.rows[c.ID], "sample_assignment")
    rejects, places = rejects[shared[places]], places[shared[places]]

    chosen = np.append(loans, places)
    columns = [
        np.append(applicants.bad[loans], rejects[c.BAD]),
        np.append(applicants.weight[loans], rejects[c.WEIGHT]),
        *(applicants.scored(each, chosen)["points"].to_numpy(float) for each in (model, in_force)),
    ]
    rows = [{"population": OBSERVED, **compared(*(each[: len(loans)] for each in columns))}]
    if len(rejects):
        counts = {"loans": len(np.unique(chosen)), "bads": None}
        rows.append({"population": WITH_INFERRED, **compared(*columns), **counts})
    return json.loads(pd.DataFrame(rows).to_json(orient="records"))


def gate_verdict(
    model_id: str,
    metrics: pd.DataFrame,
    tables: Sequence[Table],
    assignment: Table,
    training_set: Table,
    settings: Settings,
    registry: Registry,
) -> dict[str, Any]:
    """An entry for the registry's log of verdicts."""
    against, leaks, rows = registry.id_in_force(), bool(alerts.leak(metrics)), []
    if against is None:
        verdict = Verdict(True, "It is the project's first model.")
    elif against == model_id:
        verdict = Verdict(True, "It is the model in force.")
    elif not _is_whole(against, registry):
        verdict = Verdict(not leaks, "The model in force is damaged, so they can't be compared.")
    elif registry.origin(against) == model_id:
        verdict = Verdict(False, "It is the model in force without its recalibration.")
    else:
        applicants = Applicants.of(tables, assignment, settings, registry)
        rows = gate_rows(registry.load(model_id), registry.load(against), applicants, training_set)
        verdict = judge(rows[0], leaks)
    return {"model_id": model_id, "against": against, **verdict._asdict(), "rows": rows}


def gate_table(verdict: dict[str, Any]) -> Staged:
    about = {"model_id": "str", "against": "str", "passes": "bool", "population": "str"}
    types = about | dict.fromkeys(_COUNTS, "Int64") | dict.fromkeys(_RANKING, "float64")
    rows = [verdict | row for row in verdict["rows"] or [{"population": OBSERVED}]]
    kind = "messages" if verdict["passes"] else "warnings"
    return Staged(
        pd.DataFrame(rows, columns=list(types)).astype(types), {kind: [verdict["reason"]]}
    )


def compare_models(
    approved: Table,
    rejected: Table,
    loan_outcomes: Table,
    in_force: str,
    settings: Settings,
    as_of: date,
    registry: Registry,
    measure_one: bool = False,
) -> Staged:
    """The table `model_comparison`. A lone model is measured only if asked, as that takes time."""
    whole = [each for each in registry.ids() if _is_whole(each, registry)]
    records = {each: _described(each, in_force, registry) for each in whole}
    messages = [f"Model {each} is damaged." for each in registry.ids() if each not in whole]
    if len(whole) > 1 or measure_one:
        try:
            assignment = assign_samples(approved, rejected, loan_outcomes, settings, as_of).rows
        except InputError as error:
            messages.append(f"The models can't be measured. {error}")
        else:
            applicants = Applicants.of([approved, rejected], assignment, settings, registry)
            loans = np.flatnonzero(applicants.held_out_by(whole) & applicants.labelled)
            theirs = applicants.scored(registry.load(in_force), loans)["points"].to_numpy(float)
            for each in whole:
                records[each] |= _measured(registry.load(each), applicants, loans, theirs)
    types = dict.fromkeys(("model_id", "name", "status", "data_as_of", "differs"), "str")
    types |= dict.fromkeys(_COUNTS, "Int64") | dict.fromkeys((*_RANKING, *_CALIBRATION), "float64")
    rows = pd.DataFrame(records.values(), columns=list(types)).astype(types)
    return Staged(rows, {"order": whole, "messages": messages})


def _is_whole(model_id: str, registry: Registry) -> bool:
    with suppress(InputError):
        for read in (registry.load, registry.provenance, registry.evaluation):
            read(model_id)
        return True
    return False


def _inferred_rejects(applicants: Applicants, training_set: Table) -> pd.DataFrame:
    """The training's own; or the default method's, since approved loans flatter a model without."""
    settings = applicants.settings
    rows = to_frame(training_rows(training_set, settings, []))
    if not rows[c.INFERRED].any() and (applicants.rows[c.DECISION] == "rejected").any():
        from credit_assets.pipeline.inference import infer_training_set

        everything = with_samples(
            applicants.tables, applicants.assignment, [*ROLES, *settings.features], settings
        )
        with suppress(InputError):  # such as rejects that lack the features
            by_default = settings.model_copy(update={"reject_inference": Method()})
            inferred = infer_training_set(everything, by_default).rows
            rows = inferred if isinstance(inferred, pd.DataFrame) else to_frame(inferred)
    return rows[rows[c.INFERRED] & (rows[c.WEIGHT] > 0)]


def _described(model_id: str, in_force: str, registry: Registry) -> dict[str, Any]:
    ours, theirs = registry.provenance(model_id), registry.provenance(in_force)
    differs = differences(ours["settings"], theirs["settings"])
    if model_id != in_force and ours["files"] != theirs["files"]:
        differs.append("trained on other files")
    if moved := ours.get("recalibration"):
        differs.append(f"{moved['of']} recalibrated by {moved['points']:+} points")
    status = "challenger" if model_id in registry.challengers() else "retired"
    return {
        "model_id": model_id,
        "name": registry.name_of(model_id),
        "status": "in force" if model_id == in_force else status,
        "data_as_of": str((moved or ours)["as_of"])[:7],
        "differs": "; ".join(differs) or None,
    }


def _measured(
    model: Model, applicants: Applicants, loans: NDArray[np.intp], in_force: Floats
) -> dict[str, Any]:
    scored, bad, weight = (
        applicants.scored(model, loans),
        applicants.bad[loans],
        applicants.weight[loans],
    )
    figures = compared(bad, weight, scored["points"].to_numpy(float), in_force)
    # A recalibration speaks for later vintages only, and would pass any test on its own.
    if months := applicants.registry.recalibrated_vintages(model.id):
        later = applicants.rows[c.VINTAGE].to_numpy("M8[M]")[loans] > np.datetime64(months[-1])
        weight = weight * later
    target = applicants.settings.labels.target_label.name
    if weight.any() and model.target == target:
        rates = scored["pd"], model.overdue.rates(scored["binned"], target), bad
        means = (float(np.average(each, weights=weight)) for each in rates)
        figures |= dict(zip(_CALIBRATION, means, strict=True))
    return figures
