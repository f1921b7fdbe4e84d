"""Runs on several machines, through Dagster's Celery executor. Only a cluster imports this.

The executor spreads steps, not partitions. So a partitioned asset becomes a few steps that each
build a share of the run's partitions, and a last one that records them.
"""

import os
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.execution.retries import RetryMode

from credit_assets.assets.configuration import Cluster
from credit_assets.assets.resources import ON_WORKER, PROJECT, VIEW
from credit_assets.assets.runs import hold_project, pulls
from credit_assets.assets.tables import keeps_current, selected_keys, step_of
from credit_assets.engine.build import build
from credit_assets.engine.delegation import delegate
from credit_assets.engine.freshness import Freshness
from credit_assets.engine.stage import Stage
from credit_assets.errors import InputError
from credit_assets.project.folder import Project
from credit_assets.warehouse.table import Table

try:
    from dagster_celery.executor import CeleryExecutor
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task
except ImportError:
    raise InputError(
        "dagster.yaml has a `celery` section, which needs the extra of that name. In a clone of "
        'credit-assets, run: pip install ".[celery]"'
    ) from None


class ProjectExecutor(CeleryExecutor):
    """Holds the project for the whole run, and delegates it to the steps."""

    def __init__(self, folder: Path, cluster: Cluster) -> None:
        options = {
            # A step stays on the broker until it ends, so that a dead worker's goes to another.
            "task_acks_late": True,
            "task_reject_on_worker_lost": True,
            "worker_deduplicate_successful_tasks": True,
            "broker_transport_options": {
                "visibility_timeout": cluster.retry_after_seconds,
                "unacked_restore_throttle": 1,
                "max_retries": 3,
            },
            # A new process for each step sees today's credit.yaml, and gives its memory back.
            "worker_max_tasks_per_child": 1,
        }
        retries = RetryMode.ENABLED
        super().__init__(retries, cluster.broker, cluster.broker, config_source=options)
        self.folder = folder

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        pull = pulls(plan_context.dagster_run)
        with hold_project(self.folder, plan_context.run_id, plan_context.log.info, pull) as run:
            view = VIEW.dump_json((run.project.settings_text, run.inbox)).decode()
            delegate(run.project.state, plan_context.run_id, view)
            for event in super().execute(plan_context, execution_plan):
                if event.is_step_success:
                    run.progress(f"A worker finished {event.step_key}")
                yield event


def executor(folder: Path, cluster: Cluster) -> dg.ExecutorDefinition:
    return dg.ExecutorDefinition(
        "celery",
        requirements=dg.multiple_process_executor_requirements(),
        executor_creation_fn=lambda _: ProjectExecutor(folder, cluster),
    )


def spread(asset: dg.AssetsDefinition, stage: Stage, cluster: Cluster) -> dg.AssetsDefinition:
    if not stage.partitioned_by:
        return asset
    inputs, outputs = asset.op.ins, asset.op.outs
    record = dg.op(
        name=f"{stage.name}_record",
        ins={**inputs, "shares": dg.In(dg.Nothing)},
        out=outputs,
        required_resource_keys={PROJECT},
    )(step_of(stage, prebuilt=True))

    def build_then_record(**tables: Any) -> dict[str, Any]:
        chunks = range(cluster.chunks)
        shares = [_share(stage, dict(inputs), index, len(chunks))(**tables) for index in chunks]
        results = record(**tables, shares=shares)
        return dict(zip(outputs, results if len(outputs) > 1 else [results], strict=True))

    graph = dg.graph(
        name=f"{stage.name}_in_chunks",
        ins={name: dg.GraphIn() for name in inputs},
        out={name: dg.GraphOut() for name in outputs},
    )(build_then_record)
    return dg.AssetsDefinition(
        node_def=graph,
        specs=list(asset.specs),
        keys_by_input_name=asset.keys_by_input_name,
        keys_by_output_name=asset.keys_by_output_name,
        check_specs_by_output_name=asset.check_specs_by_output_name,
        backfill_policy=asset.backfill_policy,
        can_subset=True,
    )


def _share(stage: Stage, inputs: dict[str, dg.In], index: int, chunks: int) -> dg.OpDefinition:
    name = f"{stage.name}_{index + 1}_of_{chunks}"

    @dg.op(name=name, ins=inputs, out=dg.Out(dg.Nothing), required_resource_keys={PROJECT})
    def share(context: dg.AssetExecutionContext, **tables: Table) -> None:
        if not (context.has_partition_key or context.has_partition_key_range):
            return  # a run of the checks alone
        with getattr(context.resources, PROJECT).working(context, name) as run:
            freshness = Freshness(run)
            # What can't be built is left for the last step to explain.
            shared_out = selected_keys(context, run, stage)[index::chunks]
            keys = [key for key in shared_out if freshness.can_build(stage.name, key)]
            for draft in build(stage, tables, keys, freshness, keeps_current(context, stage)):
                draft.commit()

    return share


def work(project: Project, cluster: Cluster) -> None:
    """Take steps from the broker, one at a time, until stopped."""
    # Loaded once here, rather than in each step's process.
    for module in ("dagster_postgres", "duckdb", "pandera.pandas", "sklearn.base"):
        import_module(module)

    os.environ.update({"CREDIT_ASSETS_PROJECT": str(project.root), ON_WORKER: "1"})
    app = make_app(ProjectExecutor(project.root, cluster).app_args())
    create_task(app)
    name = f"worker-{os.getpid()}@%h"
    app.worker_main(["worker", "--concurrency=1", "--loglevel=INFO", f"--hostname={name}"])
