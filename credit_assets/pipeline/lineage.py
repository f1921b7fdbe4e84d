"""What each table is built from: the tables before it, and the settings that it reads.

The Dagster assets take their dependencies and code versions from here, and `refresh` uses the
same graph to see what is outdated without importing Dagster.
"""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from credit_assets.errors import InputError, suggestion
from credit_assets.intake.inbox import SECTIONS as INBOX_SECTIONS
from credit_assets.project.settings import Settings, short_hash
from credit_assets.warehouse.sql_models import SqlModel

Group = Literal["intake", "training", "predicting", "sql_models", "on_demand"]


@dataclass(frozen=True)
class Stage:
    group: Group
    upstream: tuple[str, ...]
    version: str
    partitioned_by: Literal["month", "seed"] | None = None

    @property
    def refreshed(self) -> bool:
        """Whether `refresh` keeps it up to date. It never trains."""
        return self.group not in ("training", "on_demand")


FITTING_SECTIONS = ("reject_inference", "adaptation", "balance", "scorecard")
TRAINING_SECTIONS = (
    *("columns", "decisions", "exclude", "features", "labels", "split", "overdue"),
    *FITTING_SECTIONS,
)
_APPLICATIONS = ("approved_applications", "rejected_applications")


def lineage(settings: Settings, sql_models: dict[str, SqlModel]) -> dict[str, Stage]:
    """Every stage by name, each after those that it is built from."""
    stages = _python_stages(settings)
    for name, model in sql_models.items():
        if name in stages:
            raise InputError(f"Rename {model.path}: there already is a table called {name}.")
        stages[name] = Stage("sql_models", model.refs, short_hash(model.sql))
    for model in sql_models.values():
        for ref in model.refs:
            if ref not in stages:
                known = suggestion(ref, stages)
                raise InputError(f"{model.path}: ref('{ref}') is not a table. {known}")
    try:
        order = TopologicalSorter({name: stage.upstream for name, stage in stages.items()})
        return {name: stages[name] for name in order.static_order()}
    except CycleError as error:
        circle = " → ".join(error.args[1])
        raise InputError(f"The SQL models refer to each other in a circle: {circle}.") from None


def _python_stages(settings: Settings) -> dict[str, Stage]:
    reads = settings.digest
    # Tables whose rows depend on no setting but through the tables before them.
    fixed = reads("no settings")
    intake, features = reads(*INBOX_SECTIONS), reads("features", "columns")
    return {
        "inbox_files": Stage("intake", (), intake),
        "quarantine": Stage("intake", ("inbox_files",), fixed),
        "raw_applications": Stage("intake", ("inbox_files",), intake, "month"),
        "approved_applications": Stage("intake", ("raw_applications",), features, "month"),
        "rejected_applications": Stage("intake", ("raw_applications",), features, "month"),
        "raw_performance": Stage("intake", ("inbox_files",), intake),
        "sample_assignment": Stage(
            "training", (*_APPLICATIONS, "loan_outcomes"), reads("split", "labels")
        ),
        "training_set": Stage(
            "training", ("sample_assignment",), reads("reject_inference", "scorecard")
        ),
        "ins_sample": Stage("training", ("training_set",), fixed),
        "oos_sample": Stage("training", ("training_set",), fixed),
        "oot_sample": Stage("training", ("training_set",), fixed),
        "adaptation_weights": Stage(
            "training", ("ins_sample", "oot_sample", "sample_assignment"), reads("adaptation")
        ),
        "scorecard": Stage(
            "training",
            ("ins_sample", "adaptation_weights"),
            reads("scorecard", "balance", "features"),
        ),
        "overdue_table": Stage(
            "training", ("scorecard", "ins_sample", "loan_outcomes"), reads("overdue", "labels")
        ),
        "model_metrics": Stage(
            "training", ("overdue_table", "ins_sample", "oos_sample", "oot_sample"), fixed
        ),
        "model_in_force": Stage("predicting", ("overdue_table", "model_metrics"), fixed),
        "scores": Stage("predicting", (*_APPLICATIONS, "model_in_force"), fixed, "month"),
        "overdue_predictions": Stage("predicting", ("scores", "model_in_force"), fixed, "month"),
        "vintage_forecast": Stage(
            "predicting",
            ("overdue_predictions", "loan_outcomes", "raw_performance"),
            reads("labels"),
        ),
        "forecast_history": Stage("predicting", ("vintage_forecast",), fixed),
        "report": Stage(
            "predicting",
            (
                *("quarantine", "vintage_forecast", "forecast_history", "approval_rates"),
                *("vintage_curves", "roll_rates", "score_stability", "model_in_force"),
            ),
            reads(),
        ),
        "seed_scan": Stage("on_demand", ("sample_assignment",), reads(*FITTING_SECTIONS), "seed"),
        "seed_summary": Stage("on_demand", ("seed_scan",), reads("seed_scan")),
        "inference_comparison": Stage(
            "on_demand", ("sample_assignment",), reads("reject_inference", "scorecard")
        ),
    }
