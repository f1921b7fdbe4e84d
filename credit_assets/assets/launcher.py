"""Runs the project's jobs in this process, recorded on the instance that the UI shows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import dagster as dg

from credit_assets.assets.graph import build_definitions
from credit_assets.assets.instance import command_line_instance
from credit_assets.assets.jobs import refresh_requests
from credit_assets.assets.partitions import ONLY_OUTDATED, range_tags
from credit_assets.errors import InputError
from credit_assets.pipeline.run import ProjectRun

_FROM_COMMAND_LINE = {"credit_assets/launched_by": "command_line"}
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
        if self.run.freshness().outdated("sample_assignment"):
            self._execute("retrain", {}, [dg.AssetKey("sample_assignment")])
        self._execute(job, {ONLY_OUTDATED: "true", **tags})
        # The report shows the result.
        self.refresh()

    def _execute(
        self, job: str, tags: dict[str, str], assets: Sequence[dg.AssetKey] | None = None
    ) -> None:
        try:
            self.definitions.resolve_job_def(job).execute_in_process(
                run_config=_SILENT,
                instance=self.instance,
                asset_selection=assets,
                tags=tags | _FROM_COMMAND_LINE,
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
        # We hold the lock, so a command-line run that still shows as going was killed.
        unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]
        for killed in instance.get_runs(
            dg.RunsFilter(statuses=unfinished, tags=_FROM_COMMAND_LINE)
        ):
            instance.report_run_failed(killed, "The process that ran it was stopped.")
        yield Launcher(run, definitions, instance)
