"""Assets from the validated applications to a trained model. No refresh or backfill needs them."""

import pyarrow as pa

from credit_assets.assets.tables import whole_table
from credit_assets.pipeline import adaptation, inference, samples, training
from credit_assets.pipeline.run import ProjectRun
from credit_assets.warehouse.table import Staged


@whole_table
def sample_assignment(run: ProjectRun) -> Staged:
    """Each application's sample: ins, oos, oot, recent or excluded. A customer never moves."""
    return samples.assign_samples(run.warehouse, run.inbox.as_of)


@whole_table
def training_set(run: ProjectRun) -> Staged:
    """The approved with their observed labels, and the rejected with inferred ones.

    A reject may be two weighted rows, one bad and one good, so always count by `weight`.
    """
    return inference.infer_training_set(run.applications, run.settings)


@whole_table
def ins_sample(run: ProjectRun) -> pa.Table:
    """In-sample: the only rows that anything is fitted on."""
    return samples.one_sample(run.warehouse, "ins")


@whole_table
def oos_sample(run: ProjectRun) -> pa.Table:
    """Out-of-sample: other customers from the same vintages as `ins`, held out for testing."""
    return samples.one_sample(run.warehouse, "oos")


@whole_table
def oot_sample(run: ProjectRun) -> pa.Table:
    """Out-of-time: the latest mature vintages, held out for testing."""
    return samples.one_sample(run.warehouse, "oot")


@whole_table
def adaptation_weights(run: ProjectRun) -> Staged:
    """A factor on each `ins` application's weight, which makes `ins` resemble recent applicants."""
    ins = training.read_sample(run, "ins_sample")
    return adaptation.adaptation_weights(ins, run.applications, run.settings)


@whole_table
def scorecard(run: ProjectRun) -> Staged:
    """The latest trained scorecard: each feature's bins with their WoE and points."""
    return training.fit_scorecard(run)


@whole_table
def overdue_table(run: ProjectRun) -> Staged:
    """Overdue rates per bin and label, from the observed `ins` loans of the latest training."""
    return training.fit_overdue_table(run)


@whole_table
def model_metrics(run: ProjectRun) -> Staged:
    """AUC and KS of the latest trained model, which this step also saves in models/.

    Trust the `observed` population; `with_inferred` partly measures the inference against itself.
    """
    return training.evaluate_and_save(run)
