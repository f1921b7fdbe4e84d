"""Runs the project's jobs in this process, recorded on the instance that the UI shows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dagster as dg

from credit_assets.assets.configuration import cluster_of
from credit_assets.assets.instance import command_line_instance
from credit_assets.assets.jobs import refresh_requests
from credit_assets.assets.partitions import MODEL_NAME, range_tags
from credit_assets.assets.project import project_definitions
from credit_assets.assets.runs import FROM_COMMAND_LINE, fail_dead_runs, failure_of
from credit_assets.engine.freshness import Freshness
from credit_assets.engine.run import Run
from credit_assets.errors import InputError

# Failures reach the user as exceptions, and the full log is in the UI.
_SILENT = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class Launcher:
    run: Run
    definitions: dg.Definitions
    instance: dg.DagsterInstance

    def run_all(self) -> None:
        months = self.run.project.settings.vintages.months
        self._execute("run_all", range_tags(months[0], months[-1]))

    def train(self, name: str | None) -> None:
        self._execute("retrain", {MODEL_NAME: name} if name else {})

    def refresh(self) -> None:
        work = Freshness(self.run).to_refresh()
        for request in refresh_requests(work, self.run.project.settings):
            self._execute("refresh", dict(request.tags), request.asset_selection)

    def scan(self) -> None:
        seeds = self.run.project.settings.seed_scan.seeds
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
        options: dict[str, Any] = {"run_config": _SILENT, "instance": self.instance}
        options |= {"tags": tags | FROM_COMMAND_LINE, "asset_selection": assets}
        if cluster_of(self.run.project.root):
            self._send_to_workers(job, options)
            return
        try:
            self.definitions.resolve_job_def(job).execute_in_process(**options)
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except dg.DagsterError as error:
            cause = error.__cause__
            if isinstance(cause, InputError | OSError):
                raise cause from None
            raise

    def _send_to_workers(self, job: str, options: dict[str, Any]) -> None:
        self.run.progress(f"Sending {job} to the workers")
        arguments = {"folder": str(self.run.project.root), "name": job}
        recipe = dg.build_reconstructable_job(__name__, job_of.__name__, None, arguments)
        with dg.execute_job(recipe, **options) as result:
            if failure := failure_of(self.instance, result.run_id):
                raise failure
            if not result.success:
                raise KeyboardInterrupt  # it was cancelled, here or in the UI


def job_of(folder: str, name: str) -> dg.JobDefinition:
    return project_definitions(folder).resolve_job_def(name)


@contextmanager
def launcher(run: Run) -> Iterator[Launcher]:
    definitions = project_definitions(run.project)
    with command_line_instance(run.project) as instance:
        fail_dead_runs(instance, run.project.root, holding_project=True)
        yield Launcher(run, definitions, instance)
