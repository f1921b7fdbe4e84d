"""Sets saved models beside the one in force, on the same held-out loans of today's tables."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.errors import InputError
from credit_assets.models import alerts
from credit_assets.models.differences import differences
from credit_assets.models.evaluation import OBSERVED, WITH_INFERRED
from credit_assets.models.gate import Verdict, compared, held_out, judge
from credit_assets.models.model import Model
from credit_assets.models.registry import Registry
from credit_assets.pipeline.applications import ROLES, training_rows, with_samples
from credit_assets.pipeline.scored_book import ScoredBook, scored_by
from credit_assets.project import columns as c
from credit_assets.project.settings import Method, Settings
from credit_assets.warehouse.keys import positions
from credit_assets.warehouse.table import Staged, Table, records, to_frame

_COUNTS = ("loans", "bads")
_RANKING = ("auc", "auc_in_force", "gain", "gain_lower", "gain_upper")
_CALIBRATION = ("mean_pd", "predicted_rate", "observed_rate")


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
        rivals = [registry.load(model_id), registry.load(against)]
        rows = _gate_rows(rivals, tables, assignment, training_set, settings, registry)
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
    described = {each: _described(each, in_force, registry) for each in whole}
    messages = [f"Model {each} is damaged." for each in registry.ids() if each not in whole]
    if len(whole) > 1 or measure_one:
        model = registry.load(in_force)
        book = ScoredBook(approved, rejected, loan_outcomes, None, model, registry, settings, as_of)
        months = book.enough_of(book.mature)
        loans = book.loans(book.booked(months))
        loans = loans[_held_out_by(whole, loans, registry, settings)]
        if loans.empty:
            messages.append("The models can't be measured: no mature loan was held out by all.")
        else:
            for each in whole:
                described[each] |= _measured(registry.load(each), book, months, loans)
    types = dict.fromkeys(("model_id", "name", "status", "data_as_of", "differs"), "str")
    types |= dict.fromkeys(_COUNTS, "Int64") | dict.fromkeys((*_RANKING, *_CALIBRATION), "float64")
    rows = pd.DataFrame(described.values(), columns=list(types)).astype(types)
    return Staged(rows, {"order": whole, "messages": messages})


def _is_whole(model_id: str, registry: Registry) -> bool:
    with suppress(InputError):
        registry.check(model_id)
        return True
    return False


def _held_out_by(
    model_ids: Iterable[str], rows: pd.DataFrame, registry: Registry, settings: Settings
) -> NDArray[np.bool_]:
    return np.all([held_out(rows, each, registry, settings) for each in model_ids], axis=0)


def _gate_rows(
    models: Sequence[Model],
    tables: Sequence[Table],
    assignment: Table,
    training_set: Table,
    settings: Settings,
    registry: Registry,
) -> list[dict[str, Any]]:
    """The new and the old on the loans that both held out, then with the inferred rejects too."""
    roles = [c.VINTAGE, c.DECISION, c.SPLIT_KEY, c.SAMPLING_WEIGHT]
    everyone = with_samples(tables, assignment, roles, settings)
    bad, weight = (everyone[name].to_numpy(float) for name in (c.BAD, c.SAMPLING_WEIGHT))
    shared = _held_out_by([model.id for model in models], everyone, registry, settings)
    loans = np.flatnonzero(shared & ~np.isnan(bad) & (weight > 0))

    inferred = to_frame(training_rows(training_set, settings, []))
    if not inferred[c.INFERRED].any() and (everyone[c.DECISION] == "rejected").any():
        # Approved loans alone flatter a model without reject inference.
        with suppress(InputError):  # such as rejects that lack the features
            inferred = _inferred_by_default(tables, assignment, settings)
    rejects = inferred[inferred[c.INFERRED] & (inferred[c.WEIGHT] > 0)]
    places = positions(rejects[c.ID], everyone[c.ID], "sample_assignment")
    rejects, places = rejects[shared[places]], places[shared[places]]

    chosen = np.append(loans, places)
    columns = [
        np.append(bad[loans], rejects[c.BAD]),
        np.append(weight[loans], rejects[c.WEIGHT]),
        *(scored_by(model, tables, chosen)["points"].to_numpy(float) for model in models),
    ]
    rows = [{"population": OBSERVED, **compared(*(each[: len(loans)] for each in columns))}]
    if len(rejects):
        counts = {"loans": len(np.unique(chosen)), "bads": None}
        rows.append({"population": WITH_INFERRED, **compared(*columns), **counts})
    return records(pd.DataFrame(rows))


def _inferred_by_default(
    tables: Sequence[Table], assignment: Table, settings: Settings
) -> pd.DataFrame:
    from credit_assets.pipeline.inference import infer_training_set

    everything = with_samples(tables, assignment, [*ROLES, *settings.features], settings)
    by_default = settings.model_copy(update={"reject_inference": Method()})
    rows = infer_training_set(everything, by_default).rows
    return rows if isinstance(rows, pd.DataFrame) else to_frame(rows)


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
    model: Model, book: ScoredBook, months: list[str], loans: pd.DataFrame
) -> dict[str, Any]:
    """`loans` are of `months`, with the scores of the book's model, which is the one in force."""
    scored = loans
    if model is not book.model:
        scored = scored_by(model, [book.of(book.approved, months)], loans.index.to_numpy())
    bad, weight, in_force = (loans[name].to_numpy(float) for name in ("bad", "weight", "points"))
    figures = compared(bad, weight, scored["points"].to_numpy(float), in_force)
    # A recalibration speaks for later vintages only, and would pass any test on its own.
    if moved_on := book.registry.recalibrated_vintages(model.id):
        weight = weight * (loans[c.VINTAGE] > pd.Timestamp(moved_on[-1])).to_numpy()
    if weight.any() and model.target == book.target:
        rates = scored["pd"], model.overdue.rates(scored["binned"], book.target), bad
        means = (float(np.average(each, weights=weight)) for each in rates)
        figures |= dict(zip(_CALIBRATION, means, strict=True))
    return figures
