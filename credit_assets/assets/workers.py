"""Runs on several machines, through Dagster's Celery executor. Only a cluster imports this.

The executor spreads steps, not partitions. So a partitioned asset becomes a few steps that each
build a share of the run's partitions, and a last one that records them.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.execution.retries import RetryMode
from pydantic import TypeAdapter

from credit_assets.assets.configuration import Cluster
from credit_assets.assets.partitions import ONLY_OUTDATED
from credit_assets.assets.resources import Delivery, ProjectResource
from credit_assets.assets.runs import failure_of, hold_project
from credit_assets.assets.tables import TableAsset, build_parts, define_asset
from credit_assets.errors import InputError
from credit_assets.intake.inbox import Inbox
from credit_assets.pipeline.lending import borrow, lend
from credit_assets.pipeline.lineage import Stage
from credit_assets.pipeline.run import Progress, ProjectRun
from credit_assets.project.folder import Project
from credit_assets.project.loading import parse_settings

try:
    from dagster_celery.executor import CeleryExecutor
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task
except ImportError:
    raise InputError(
        "dagster.yaml has a `celery` section, which needs the extra of that name. In a clone of "
        'credit-assets, run: pip install ".[celery]"'
    ) from None

_VIEW = TypeAdapter(tuple[str, Inbox])  # the text of credit.yaml, and the inbox


class ProjectExecutor(CeleryExecutor):
    """Holds the project for the whole run, and lends it to the steps."""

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
        with hold_project(self.folder, plan_context.run_id, plan_context.log.info) as run:
            view = _VIEW.dump_json((run.project.settings_text, run.inbox)).decode()
            lend(run.project.state, plan_context.run_id, view)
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


class BorrowedProject(ProjectResource):
    """The project as the run that holds it sees it."""

    @contextmanager
    def hold(self, run_id: str, progress: Progress) -> Iterator[ProjectRun]:
        root = Path(self.folder)
        with borrow(root / ".state", run_id) as view:
            text, inbox = _VIEW.validate_json(view)
            run = ProjectRun(Project(root, parse_settings(text), text), progress)
            run.inbox = inbox
            yield run


def spread_asset(
    table: TableAsset, stage: Stage, partitions: dg.PartitionsDefinition | None, chunks: int
) -> dg.AssetsDefinition:
    if partitions is None:
        return define_asset(table, stage, partitions)
    record = define_asset(table, stage, partitions, prebuilt=True)
    inputs = list(record.keys_by_input_name)
    outputs = list(record.op.output_dict)

    def build_then_record(**upstream: Any) -> dict[str, Any]:
        built = [_share(table, inputs, index, chunks)(**upstream) for index in range(chunks)]
        results = record.op.alias("record")(**upstream | {inputs[0]: built})
        return dict(zip(outputs, results if len(outputs) > 1 else [results], strict=True))

    graph = dg.graph(
        name=f"{table.name}_in_chunks",
        ins={name: dg.GraphIn() for name in inputs},
        out={name: dg.GraphOut() for name in outputs},
    )(build_then_record)
    return dg.AssetsDefinition(
        node_def=graph,
        specs=list(record.specs),
        keys_by_input_name=record.keys_by_input_name,
        keys_by_output_name=record.keys_by_output_name,
        check_specs_by_output_name=record.check_specs_by_output_name,
        backfill_policy=record.backfill_policy,
        can_subset=True,
    )


def _share(table: TableAsset, inputs: list[str], index: int, chunks: int) -> dg.OpDefinition:
    @dg.op(
        name=f"{table.name}_{index + 1}_of_{chunks}",
        ins={name: dg.In(dg.Nothing) for name in inputs},
        out=dg.Out(dg.Nothing),
    )
    def share(context: dg.OpExecutionContext, project: ProjectResource) -> None:
        if not context.has_partitions:  # a run of the checks alone
            return
        run, freshness = project.run, project.run.freshness()
        # What can't be built is left for the last step to explain.
        keys = [
            key
            for key in context.partition_keys[index::chunks]
            if freshness.wanted(table.name, key) and not freshness.waiting_for(table.name, key)
        ]
        parts = build_parts(run, freshness, table, keys, ONLY_OUTDATED in context.run_tags)
        Delivery(run.warehouse, parts).store(table.name)

    return share


def job_of(folder: str, name: str) -> dg.JobDefinition:
    from credit_assets.assets.graph import build_definitions

    return build_definitions(Project.load(folder)).resolve_job_def(name)


def execute(
    run: ProjectRun,
    job: str,
    instance: dg.DagsterInstance,
    config: dict[str, Any],
    tags: dict[str, str],
    assets: Sequence[dg.AssetKey] | None,
) -> None:
    """Run a job on the workers, directed from this process."""
    run.progress(f"Sending {job} to the workers")
    arguments = {"folder": str(run.project.root), "name": job}
    recipe = dg.build_reconstructable_job(__name__, job_of.__name__, None, arguments)
    with dg.execute_job(
        recipe, instance, run_config=config, tags=tags, asset_selection=assets
    ) as result:
        if failure := failure_of(instance, result.run_id):
            raise failure
        if not result.success:
            raise KeyboardInterrupt  # it was cancelled, here or in the UI


def work(project: Project, cluster: Cluster) -> None:
    """Take steps from the broker, one at a time, until stopped."""
    # Loaded once here, rather than in each step's process.
    for module in ("credit_assets.assets.graph", "dagster_postgres", "duckdb", "pandera.pandas"):
        import_module(module)

    os.environ["CREDIT_ASSETS_PROJECT"] = str(project.root)
    app = make_app(ProjectExecutor(project.root, cluster).app_args())
    create_task(app)
    name = f"worker-{os.getpid()}@%h"
    app.worker_main(["worker", "--concurrency=1", "--loglevel=INFO", f"--hostname={name}"])
