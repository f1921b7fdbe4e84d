"""Puts one project's assets, jobs, schedules and sensor together."""

from functools import partial

import dagster as dg

from credit_assets.assets import intake, on_demand, predicting, training
from credit_assets.assets.configuration import cluster_of
from credit_assets.assets.jobs import define_jobs, define_schedules
from credit_assets.assets.partitions import partitions_of
from credit_assets.assets.resources import DuckDBIOManager, ProjectResource
from credit_assets.assets.sensor import define_sensor
from credit_assets.assets.tables import TableAsset, define_asset
from credit_assets.pipeline.lineage import lineage
from credit_assets.project.folder import Project
from credit_assets.warehouse.sql_models import SqlModel, sql_models


def build_definitions(project: Project) -> dg.Definitions:
    models = sql_models(project)
    stages = lineage(project.settings, models)
    partitions = partitions_of(project.settings)
    tables = [
        *(
            table
            for module in (intake, training, predicting, on_demand)
            for table in vars(module).values()
            if isinstance(table, TableAsset)
        ),
        *map(_sql_table, models.values()),
    ]
    jobs = define_jobs(stages)
    folder = str(project.root)
    placed = [(t, stages[t.name], partitions[stages[t.name].partitioned_by]) for t in tables]
    if cluster := cluster_of(project.root):
        from credit_assets.assets import workers

        assets = [workers.spread_asset(*place, cluster.chunks) for place in placed]
        resource: ProjectResource = workers.BorrowedProject(folder=folder)
        executor = workers.executor(project.root, cluster)
    else:
        assets = [define_asset(*place) for place in placed]
        resource = ProjectResource(folder=folder)
        # A step costs seconds in a process of its own, and the steps share loaded tables.
        executor = dg.in_process_executor
    return dg.Definitions(
        assets=assets,
        jobs=jobs,
        schedules=define_schedules(project.settings),
        sensors=[define_sensor(project.root, jobs)],
        resources={"project": resource, "io_manager": DuckDBIOManager(folder=folder)},
        executor=executor,
    )


def _sql_table(model: SqlModel) -> TableAsset:
    return TableAsset(
        model.name,
        model.description,
        lambda run, _: [(None, partial(model.write, run.warehouse, run.inbox.as_of))],
        # As one group, the SQL models would stand both before and after the training.
        group="intake" if model.path.parent.name == "staging" else "predicting",
    )
