"""Jobs and schedules."""

from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg
from pydantic import Field

from credit_assets.assets.partitions import (
    EVERY_VINTAGE,
    ONLY_OUTDATED,
    PROMOTE,
    covering_ranges,
    range_tags,
)
from credit_assets.assets.resources import PROJECT
from credit_assets.assets.runs import project_tag
from credit_assets.engine.freshness import Key
from credit_assets.engine.stage import Stage
from credit_assets.errors import setting_error
from credit_assets.project.folder import Project
from credit_assets.project.settings import Settings

JOBS = {
    "read_inbox": "Parses new and changed files, which shows the sensor what they touch.",
    "refresh": "Takes in vintages and predicts with the model in force. It never trains.",
    "retrain": "Takes in new files, and trains a challenger. That scores nothing until promoted.",
    "run_all": "Intake, training, predictions and reports. Its model must pass the gate.",
    "scan": "Refits under other split seeds, to show how much of a result is luck.",
    "compare": "Compares the reject-inference methods on this project's loans.",
}


def define_jobs(
    stages: dict[str, Stage], project: Project, executor: dg.ExecutorDefinition
) -> list[Any]:
    everything = [name for name, stage in stages.items() if stage.group != "on_demand"]
    selections = {
        "read_inbox": [n for n, s in stages.items() if s.takes("inbox") and not s.partitioned_by],
        "refresh": [name for name, stage in stages.items() if stage.refreshed],
        "retrain": everything,
        "run_all": everything,
        "scan": ["seed_scan", "seed_summary"],
        "compare": ["inference_comparison"],
    }
    tags = {
        "run_all": {PROMOTE: "true"},
        "retrain": _catching_up(project.settings) | {EVERY_VINTAGE: "true"},
        "compare": {ONLY_OUTDATED: "true"},
    }
    jobs = [
        dg.define_asset_job(
            name,
            dg.AssetSelection.assets(*assets),
            description=JOBS[name],
            tags=tags.get(name, {}) | project_tag(project.root),
            executor_def=executor,
        )
        for name, assets in selections.items()
    ]
    return [*jobs, _promotion_job(project)]


class Promotion(dg.Config):
    model: str = Field(description="A model's name or id, as `model_comparison` lists them.")
    reason: str = Field(min_length=1, description="Why. It is kept in models/promotions.json.")


def _promotion_job(project: Project) -> dg.JobDefinition:
    @dg.op(required_resource_keys={PROJECT})
    def put_in_force(context: dg.OpExecutionContext, config: Promotion) -> None:
        with getattr(context.resources, PROJECT).working(context, "put_in_force") as run:
            run.registry.promote(run.registry.resolve(config.model), config.reason)

    @dg.job(tags=project_tag(project.root), executor_def=dg.in_process_executor)
    def promote() -> None:
        """Puts a model in force, whatever the gate said. The sensor then scores with it."""
        put_in_force()

    return promote


def refresh_requests(work: Mapping[str, Sequence[Key]], settings: Settings) -> list[dg.RunRequest]:
    """The few runs of the refresh job that build these partitions; none if there are none."""
    touched = {key for keys in work.values() for key in keys if key}
    ranges = covering_ranges([str(month) for month in settings.vintages.months], touched)
    assets = [dg.AssetKey(name) for name in work]
    return [
        dg.RunRequest(
            job_name="refresh", asset_selection=assets, tags={ONLY_OUTDATED: "true", **tags}
        )
        for tags in ([range_tags(*bounds) for bounds in ranges] or [{}])
        if work
    ]


def define_schedules(settings: Settings) -> list[dg.ScheduleDefinition]:
    def every_vintage() -> dg.RunRequest:
        return dg.RunRequest(tags=_catching_up(settings))

    def schedule(job: str) -> dg.ScheduleDefinition:
        cron = getattr(settings.schedules, job)
        try:
            return dg.schedule(
                cron,
                name=f"{job}_schedule",
                job_name=job,
                execution_timezone=settings.schedules.timezone,
                default_status=dg.DefaultScheduleStatus.RUNNING,
                description=JOBS[job],
            )(every_vintage)
        except dg.DagsterInvalidDefinitionError:
            raise setting_error(
                f"schedules.{job}",
                f"'{cron}' is not a cron schedule. It takes minute, hour, day, month and weekday, "
                'such as "0 6 * * *".',
            ) from None

    return [schedule("refresh"), schedule("retrain")]


def _catching_up(settings: Settings) -> dict[str, str]:
    months = settings.vintages.months
    return {ONLY_OUTDATED: "true", **range_tags(months[0], months[-1])}
