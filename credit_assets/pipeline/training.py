"""From the stored samples to a saved model."""

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.scorecard import Scorecard
from credit_assets.pipeline import adaptation, balancing, inference, overdue
from credit_assets.pipeline.evaluation import evaluate
from credit_assets.pipeline.labels import loan_labels
from credit_assets.pipeline.model import Model
from credit_assets.pipeline.overdue import OverdueTable
from credit_assets.pipeline.run import ProjectRun
from credit_assets.pipeline.scorecard import train_with_messages
from credit_assets.project import columns as c
from credit_assets.warehouse.table import Staged

_NOTED_STAGES = ("sample_assignment", "training_set", "adaptation_weights", "scorecard")


def check_methods(run: ProjectRun) -> None:
    """Refuse a wrong method or parameter now, rather than halfway through training."""
    for stage in (inference, adaptation, balancing, overdue):
        stage.check_settings(run.settings)
    earlier_bins(run)


def earlier_bins(run: ProjectRun) -> Scorecard | None:
    model_id = run.settings.scorecard.bins_from
    return run.registry.load(run.registry.resolve(model_id)).scorecard if model_id else None


def read_sample(run: ProjectRun, name: str) -> pd.DataFrame:
    return run.warehouse[name].frame(categories=[c.SAMPLE, *run.settings.features_of("category")])


def fit_scorecard(run: ProjectRun) -> Staged:
    ins = read_sample(run, "ins_sample")
    factors = adaptation.row_factors(ins, run.warehouse["adaptation_weights"].frame())
    scorecard, messages = train_with_messages(ins, factors, run.settings, earlier_bins(run))
    return Staged(scorecard.table_, {"saved": scorecard.to_json(), "messages": messages})


def fit_overdue_table(run: ProjectRun) -> Staged:
    settings, applications = run.settings, run.applications
    feature = settings.overdue_feature
    if feature == "points":
        scorecard = _stored_scorecard(run)
        values = pd.Series(np.asarray(scorecard.points(applications)))
    else:
        values = applications[feature]

    # The approved come first among the applications, so their positions are the labels' too.
    labels = loan_labels(run.warehouse["loan_outcomes"].frame(), settings, run.inbox.as_of)
    loans = np.flatnonzero((applications[c.SAMPLE] == "ins").to_numpy()[: len(labels)])
    ins = run.warehouse["ins_sample"].frame([c.ROW, c.BAD, c.WEIGHT, c.INFERRED])
    inferred = ins[ins[c.INFERRED]]
    table = OverdueTable.fit(
        values.take(loans),
        labels[settings.labels.names].take(loans),
        applications[c.SAMPLING_WEIGHT].to_numpy()[loans],
        applications[c.AMOUNT].to_numpy()[loans] if settings.columns.amount else None,
        (values.take(inferred[c.ROW]), inferred[c.BAD].to_numpy(), inferred[c.WEIGHT].to_numpy()),
        settings,
    )
    return Staged(table.table(), {"saved": table.to_dict()})


def evaluate_and_save(run: ProjectRun) -> Staged:
    """Measure the model just fitted, beside the one in force, and keep both in models/."""
    settings, warehouse = run.settings, run.warehouse
    model = Model(
        {name: feature.type for name, feature in settings.features.items()},
        settings.labels.target_label.name,
        _stored_scorecard(run),
        OverdueTable.from_dict(warehouse["overdue_table"].notes()["saved"]),
    )
    training_set = warehouse["training_set"].frame(
        [c.VINTAGE, c.SAMPLE, c.BAD, c.WEIGHT, c.INFERRED, c.ROW], categories=[c.SAMPLE]
    )
    evaluation = evaluate(model, run.applications, training_set, settings, _rival(run, model))
    provenance = {
        "as_of": run.inbox.as_of,
        "files": {entry["file"]: entry["sha256"] for entry in run.inbox.files},
        "settings": run.training_settings(),
        "notes": {
            name: {key: note for key, note in warehouse[name].notes().items() if key != "saved"}
            for name in _NOTED_STAGES
        },
    }
    run.registry.add(model, evaluation, provenance)
    run.release_applications()
    return Staged(evaluation.metrics, {**evaluation.notes, "model_id": model.id})


def _stored_scorecard(run: ProjectRun) -> Scorecard:
    return Scorecard.from_json(run.warehouse["scorecard"].notes()["saved"])


def _rival(run: ProjectRun, model: Model) -> Model | None:
    """The model in force, if it is another one and can still score these applications."""
    rival_id = run.registry.id_in_force()
    if rival_id is None or rival_id == model.id:
        return None
    try:
        rival = run.registry.load(rival_id)
        rival.check_fits(run.settings)
    except InputError:
        return None
    return rival
