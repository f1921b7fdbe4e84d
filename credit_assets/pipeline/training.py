"""From the validated applications to a model in models/. No refresh or backfill needs these."""

import json
from datetime import date
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.engine.stage import stage
from credit_assets.models.registry import Registry
from credit_assets.pipeline.applications import (
    ROLES,
    decided_rows,
    joined,
    training_rows,
    with_samples,
)
from credit_assets.project import columns as c
from credit_assets.project.settings import TRAINING_SECTIONS, Settings
from credit_assets.warehouse.table import Staged, Table, to_frame

if TYPE_CHECKING:
    from credit_assets.models.model import Model


def check_methods(settings: Settings, registry: Registry) -> None:
    """Refuse a wrong method or parameter now, rather than halfway through training."""
    from credit_assets.models import overdue
    from credit_assets.pipeline import adaptation, balancing, inference

    for module in (inference, adaptation, balancing, overdue):
        module.check_settings(settings)
    registry.scorecard_named(settings.scorecard.bins_from)


@stage("training", reads=("split", "labels"), after=("label_coverage",))
def sample_assignment(
    approved_applications: Table,
    rejected_applications: Table,
    loan_outcomes: Table,
    settings: Settings,
    as_of: date,
) -> Staged:
    """Each application's sample: ins, oos, oot, recent or excluded. A customer never moves."""
    from credit_assets.pipeline.samples import assign_samples

    return assign_samples(
        approved_applications, rejected_applications, loan_outcomes, settings, as_of
    )


@stage("training", reads=("reject_inference", "scorecard", "features", "columns", "labels"))
def training_set(
    approved_applications: Table,
    rejected_applications: Table,
    sample_assignment: Table,
    settings: Settings,
) -> Staged:
    """The approved with their observed labels, and the rejected with inferred ones.

    A reject may be two weighted rows, one bad and one good, so always count by `weight`.
    """
    from credit_assets.models.leaks import refuse_leaks
    from credit_assets.pipeline.inference import infer_training_set

    tables = [approved_applications, rejected_applications]
    columns = [
        *(role for role in ROLES if role not in (c.SPLIT_KEY, c.CUSTOMER)),
        *settings.features,
    ]
    applications = with_samples(tables, sample_assignment, columns, settings)
    refuse_leaks(applications, settings)
    return infer_training_set(applications, settings)


@stage("training", reads=("features",))
def ins_sample(training_set: Table, settings: Settings) -> pa.Table:
    """In-sample: the only rows that anything is fitted on."""
    return _one_sample(training_set, "ins", settings)


@stage("training", reads=("features",))
def oos_sample(training_set: Table, settings: Settings) -> pa.Table:
    """Out-of-sample: other customers from the same vintages as `ins`, held out for testing."""
    return _one_sample(training_set, "oos", settings)


@stage("training", reads=("features",))
def oot_sample(training_set: Table, settings: Settings) -> pa.Table:
    """Out-of-time: the latest mature vintages, held out for testing."""
    return _one_sample(training_set, "oot", settings)


@stage("training", reads=("adaptation", "features"))
def adaptation_weights(
    approved_applications: Table,
    rejected_applications: Table,
    sample_assignment: Table,
    ins_sample: Table,
    settings: Settings,
) -> Staged:
    """A factor on each `ins` application's weight, which makes `ins` resemble recent applicants."""
    from credit_assets.pipeline import adaptation

    tables = [approved_applications, rejected_applications]
    columns = [c.DECISION, c.SAMPLING_WEIGHT, *settings.features]
    applications = with_samples(tables, sample_assignment, columns, settings)
    return adaptation.adaptation_weights(ins_sample.frame([c.ID]), applications, settings)


@stage("training", reads=("scorecard", "balance", "features", "split"))
def scorecard(
    ins_sample: Table, adaptation_weights: Table, settings: Settings, registry: Registry
) -> Staged:
    """The latest trained scorecard: each feature's bins with their WoE and points."""
    from credit_assets.pipeline.adaptation import row_factors
    from credit_assets.pipeline.scorecard import train_scorecard

    ins = to_frame(training_rows(ins_sample, settings))
    bins_from = registry.scorecard_named(settings.scorecard.bins_from)
    factors = row_factors(ins, adaptation_weights.frame())
    fitted, messages = train_scorecard(ins, factors, settings, bins_from)
    notes = {"messages": messages, "warnings": fitted.warnings_}
    return Staged(fitted.table_, notes, fitted.to_json())


@stage("training", reads=("overdue", "labels", "features", "columns"))
def overdue_table(
    approved_applications: Table,
    loan_outcomes: Table,
    sample_assignment: Table,
    ins_sample: Table,
    scorecard: Table,
    settings: Settings,
    as_of: date,
) -> Staged:
    """Overdue rates per bin and label, from the observed `ins` loans of the latest training."""
    from credit_assets.methods.scorecard.scorer import Scorer
    from credit_assets.models.overdue import OverdueTable
    from credit_assets.pipeline.labels import labelled

    card, feature = Scorer.from_json(scorecard.document()), settings.overdue_feature
    features = list(card.features_) if feature == "points" else [feature]

    def values(rows: pd.DataFrame) -> pd.Series:
        return pd.Series(card.points(rows)) if feature == "points" else rows[feature]

    columns = [c.SAMPLING_WEIGHT, c.AMOUNT, *features]
    loans = decided_rows([approved_applications], columns, settings.features_of("category"))
    in_ins = joined(loans, sample_assignment, [c.SAMPLE], "approved")[c.SAMPLE] == "ins"
    labels = labelled(loan_outcomes, settings, as_of, loans[c.ID]).labels
    ins = training_rows(ins_sample, settings, features)
    inferred = to_frame(ins.filter(ins[c.INFERRED]))
    table = OverdueTable.fit(
        values(loans)[in_ins],
        labels[in_ins],
        loans[c.SAMPLING_WEIGHT][in_ins],
        loans[c.AMOUNT][in_ins] if settings.columns.amount else None,
        (values(inferred), inferred[c.BAD], inferred[c.WEIGHT]),
        settings,
    )
    return Staged(table.table(), document=json.dumps(table.to_dict()))


@stage("training", reads=("features", "labels", "columns", "knock_out_reason"))
def model_metrics(
    approved_applications: Table,
    rejected_applications: Table,
    sample_assignment: Table,
    training_set: Table,
    scorecard: Table,
    overdue_table: Table,
    settings: Settings,
) -> Staged:
    """AUC and KS of the latest trained model.

    Trust the `observed` population; `with_inferred` partly measures the inference against itself.
    """
    from credit_assets.models.evaluation import evaluate

    model = _model(scorecard, overdue_table, settings)
    tables = [approved_applications, rejected_applications]
    columns = [*(role for role in ROLES if role != c.SPLIT_KEY), *model.needed_features]
    applications = with_samples(tables, sample_assignment, columns, settings)
    labelled = to_frame(training_rows(training_set, settings, []))
    evaluation = evaluate(model, applications, labelled, settings, training_set.notes())
    return Staged(evaluation.metrics, evaluation.notes, evaluation.to_json())


@stage("training", reads=TRAINING_SECTIONS)
def saved_model(
    inbox_files: Table,
    sample_assignment: Table,
    training_set: Table,
    adaptation_weights: Table,
    scorecard: Table,
    overdue_table: Table,
    model_metrics: Table,
    settings: Settings,
    as_of: date,
    registry: Registry,
    model_name: str | None,
) -> pd.DataFrame:
    """The latest trained model, kept in models/ with all that it takes to deploy and explain it."""
    model, files = _model(scorecard, overdue_table, settings), inbox_files.frame(by=["file"])
    noted = (sample_assignment, training_set, adaptation_weights, scorecard)
    provenance = {
        "as_of": as_of,
        "files": dict(zip(files["file"], files["sha256"], strict=True)),
        "settings": settings.sections(*TRAINING_SECTIONS),
        "notes": {table.name: table.notes() for table in noted},
    }
    registry.add(model, model_metrics.document(), provenance, model_name)
    return pd.DataFrame({"model_id": [model.id]})


@stage("training", reads=TRAINING_SECTIONS)
def gate(
    approved_applications: Table,
    rejected_applications: Table,
    sample_assignment: Table,
    training_set: Table,
    model_metrics: Table,
    saved_model: Table,
    settings: Settings,
    registry: Registry,
) -> Staged:
    """Whether the latest model may replace the one in force, on loans that both held out."""
    from credit_assets.pipeline.judging import gate_table, gate_verdict

    (model_id,), tables = (
        saved_model.frame()["model_id"],
        [approved_applications, rejected_applications],
    )
    samples = (sample_assignment, training_set)
    verdict = gate_verdict(model_id, model_metrics.frame(), tables, *samples, settings, registry)
    registry.add_verdict(verdict)
    return gate_table(verdict)


@stage("training")
def promotion(gate: Table, registry: Registry, promote: bool) -> pd.DataFrame:
    """Puts in force a project's first model, and a full run's if it has passed the gate."""
    verdict, in_force = gate.arrow().to_pylist()[0], registry.id_in_force()
    passed = verdict["passes"] and verdict["against"] == in_force
    if promoted := in_force is None or (promote and passed):
        registry.promote(verdict["model_id"], "run" if promote else "first training")
    return pd.DataFrame({"model_id": [verdict["model_id"]], "promoted": [promoted]})


def _one_sample(training_set: Table, sample: str, settings: Settings) -> pa.Table:
    text = (c.SAMPLE, *settings.features_of("category"))
    rows = training_set.once(text, lambda: training_set.arrow(categories=text))
    return rows.filter(pc.equal(rows[c.SAMPLE], sample))


def _model(scorecard: Table, overdue_table: Table, settings: Settings) -> "Model":
    from credit_assets.methods.scorecard.scorer import Scorer
    from credit_assets.models.model import Model
    from credit_assets.models.overdue import OverdueTable

    return Model.trained(
        settings,
        Scorer.from_json(scorecard.document()),
        OverdueTable.from_dict(json.loads(overdue_table.document())),
    )
