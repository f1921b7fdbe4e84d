"""Puts one project's assets, jobs, schedules and sensor together."""

from pathlib import Path

import dagster as dg

from credit_assets.assets.configuration import cluster_of
from credit_assets.assets.jobs import define_jobs, define_schedules
from credit_assets.assets.resources import IO_MANAGER, PROJECT, DuckDBIOManager, ProjectResource
from credit_assets.assets.sensor import define_sensor
from credit_assets.assets.tables import define_asset
from credit_assets.engine.stage import graph_of
from credit_assets.pipeline import STAGES
from credit_assets.project.folder import Project
from credit_assets.warehouse.sql_models import sql_models


def project_definitions(folder: str | Path | Project, alone: bool = False) -> dg.Definitions:
    """A project's `Definitions`, to merge with your own. They leave your defaults as they are.

    With `alone`, nothing else shares them, so runs launched from the lineage use our executor too.
    """
    project = folder if isinstance(folder, Project) else Project.load(folder)
    stages = graph_of(STAGES, sql_models(project))
    assets = [define_asset(each, project.settings, -at) for at, each in enumerate(stages.values())]
    executor = dg.in_process_executor  # a step costs seconds in a process of its own
    if cluster := cluster_of(project.root):
        from credit_assets.assets import workers

        assets = [
            workers.spread(*both, cluster) for both in zip(assets, stages.values(), strict=True)
        ]
        executor = workers.executor(project.root, cluster)
    jobs, root = define_jobs(stages, project, executor), str(project.root)
    return dg.Definitions(
        assets=assets,
        jobs=jobs,
        schedules=define_schedules(project.settings),
        sensors=[define_sensor(project.root, jobs)],
        resources={PROJECT: ProjectResource(folder=root), IO_MANAGER: DuckDBIOManager(folder=root)},
        executor=executor if alone else None,
    )
