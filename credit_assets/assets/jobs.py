"""Jobs and schedules."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from credit_assets.assets.partitions import ONLY_OUTDATED, PROMOTE, covering_ranges, range_tags
from credit_assets.errors import InputError
from credit_assets.pipeline.freshness import Freshness
from credit_assets.pipeline.lineage import Stage
from credit_assets.project.settings import Settings

_READ_INBOX = ["inbox_files", "quarantine", "raw_performance"]


def job_selections(stages: dict[str, Stage]) -> dict[str, list[str]]:
    training = [name for name, stage in stages.items() if stage.group == "training"]
    refreshed = [name for name, stage in stages.items() if stage.refreshed]
    return {
        "read_inbox": _READ_INBOX,
        "refresh": refreshed,
        "retrain": [*training, "model_in_force", "report"],
        "run_all": [*refreshed, *training],
        "scan": ["sample_assignment", "seed_scan", "seed_summary"],
        "compare": ["sample_assignment", "inference_comparison"],
    }


_DESCRIPTIONS = {
    "read_inbox": "Parses new and changed files, which shows the sensor what they touch.",
    "refresh": "Takes in vintages and predicts with the model in force. It never trains.",
    "retrain": "Trains a challenger, which scores nothing until it is promoted.",
    "run_all": "Intake, training, predictions and reports. Its model goes into force.",
    "scan": "Refits under other split seeds, to show how much of a result is luck.",
    "compare": "Compares the reject-inference methods on this project's loans.",
}
_JOB_TAGS = {"run_all": PROMOTE, "scan": ONLY_OUTDATED, "compare": ONLY_OUTDATED}


def define_jobs(stages: dict[str, Stage]) -> list[Any]:
    return [
        dg.define_asset_job(
            name,
            dg.AssetSelection.assets(*assets),
            description=_DESCRIPTIONS[name],
            tags={_JOB_TAGS[name]: "true"} if name in _JOB_TAGS else None,
        )
        for name, assets in job_selections(stages).items()
    ]


def refresh_requests(freshness: Freshness) -> list[dg.RunRequest]:
    """The few runs of the refresh job that bring everything up to date; none if it already is."""
    outdated = freshness.to_refresh()
    if not outdated:
        return []
    months = [str(month) for month in freshness.partitions("raw_applications")]
    touched = {key for keys in outdated.values() for key in keys if key}
    ranges = covering_ranges(months, touched)
    all_tags = [range_tags(*bounds) for bounds in ranges] or [{}]
    # Dagster shows an asset as stale once its parent changes, until it is confirmed as current.
    confirmed = _READ_INBOX if "inbox_files" in outdated else []
    assets = [dg.AssetKey(name) for name in dict.fromkeys([*outdated, *confirmed])]
    return [
        dg.RunRequest(
            job_name="refresh", asset_selection=assets, tags={ONLY_OUTDATED: "true", **tags}
        )
        for tags in all_tags
    ]


def define_schedules(settings: Settings) -> list[dg.ScheduleDefinition]:
    def every_vintage() -> dg.RunRequest:
        months = settings.vintages.months
        return dg.RunRequest(tags={ONLY_OUTDATED: "true", **range_tags(months[0], months[-1])})

    def schedule(job: str, request: Callable[[], dg.RunRequest]) -> dg.ScheduleDefinition:
        cron = getattr(settings.schedules, job)
        try:
            return dg.schedule(
                cron,
                name=f"{job}_schedule",
                job_name=job,
                execution_timezone=settings.schedules.timezone,
                default_status=dg.DefaultScheduleStatus.RUNNING,
                description=_DESCRIPTIONS[job],
            )(request)
        except dg.DagsterInvalidDefinitionError:
            raise InputError(
                f"credit.yaml, schedules.{job}: '{cron}' is not a cron schedule. It takes minute, "
                'hour, day, month and weekday, such as "0 6 * * *".'
            ) from None

    return [schedule("refresh", every_vintage), schedule("retrain", lambda: dg.RunRequest())]
