"""Runs the project's jobs in this process, recorded on the instance that the UI shows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import dagster as dg

from credit_assets.assets.configuration import cluster_of
from credit_assets.assets.graph import build_definitions
from credit_assets.assets.instance import command_line_instance
from credit_assets.assets.jobs import refresh_requests
from credit_assets.assets.partitions import range_tags
from credit_assets.assets.runs import FROM_COMMAND_LINE, fail_dead_runs
from credit_assets.errors import InputError
from credit_assets.pipeline.run import ProjectRun

# Failures reach the user as exceptions, and the full log is in the UI.
_SILENT = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class Launcher:
    run: ProjectRun
    definitions: dg.Definitions
    instance: dg.DagsterInstance

    def run_all(self) -> None:
        months = self.run.settings.vintages.months
        self._execute("run_all", range_tags(months[0], months[-1]))

    def refresh(self) -> None:
        for request in refresh_requests(self.run.freshness()):
            self._execute("refresh", dict(request.tags), request.asset_selection)

    def scan(self) -> None:
        seeds = self.run.settings.seed_scan.seeds
        self._on_demand("scan", range_tags(seeds[0], seeds[-1]))

    def compare(self) -> None:
        self._on_demand("compare", {})

    def _on_demand(self, job: str, tags: dict[str, str]) -> None:
        self.refresh()
        self._execute(job, tags)
        # The report shows the result.
        self.refresh()

    def _execute(
        self, job: str, tags: dict[str, str], assets: Sequence[dg.AssetKey] | None = None
    ) -> None:
        tags = tags | FROM_COMMAND_LINE
        if cluster_of(self.run.project.root):
            from credit_assets.assets.workers import execute

            execute(self.run, job, self.instance, _SILENT, tags, assets)
            return
        try:
            self.definitions.resolve_job_def(job).execute_in_process(
                run_config=_SILENT,
                instance=self.instance,
                asset_selection=assets,
                tags=tags,
            )
        except dg.DagsterError as error:
            cause = error.__cause__
            if isinstance(cause, InputError | OSError):
                raise cause from None
            raise


@contextmanager
def launcher(run: ProjectRun) -> Iterator[Launcher]:
    definitions = build_definitions(run.project)
    with command_line_instance(run.project) as instance:
        fail_dead_runs(instance, run.project.root, holding_project=True)
        yield Launcher(run, definitions, instance)
