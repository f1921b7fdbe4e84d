"""A project's optional dagster.yaml: Dagster's own keys, and `celery` for several machines."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, Field, ValidationError

from credit_assets.errors import InputError

_DEFAULTS = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "concurrency": {"runs": {"max_concurrent_runs": 1}},
    "run_queue": {"dequeue_interval_seconds": 1},
}


class Cluster(BaseModel, extra="forbid"):
    broker: str = Field(pattern="^rediss?://")
    chunks: int = Field(default=2, ge=1, le=64)
    retry_after_seconds: int = Field(default=600, ge=1)


def instance_config(folder: Path) -> dict[str, Any]:
    """What Dagster reads: the project's keys, each in place of the default of that name."""
    config = _DEFAULTS | _own_config(folder)
    config.pop("celery", None)
    if "run_coordinator" in config:  # Dagster takes one or the other
        del config["run_queue"]
    return config


def cluster_of(folder: Path) -> Cluster | None:
    config = _own_config(folder)
    if "celery" not in config:
        return None
    try:
        return Cluster.model_validate(config["celery"])
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(["celery", *map(str, first["loc"])])
        known = ", ".join(Cluster.model_fields)
        raise InputError(f"dagster.yaml, {key}: {first['msg']}. The keys are {known}.") from None


def _own_config(folder: Path) -> dict[str, Any]:
    path = folder / "dagster.yaml"
    text = path.read_bytes() if path.exists() else b""
    try:
        # SQLAlchemy's default driver is no longer the one that Dagster installs.
        config = yaml.safe_load(text.replace(b"postgresql://", b"postgresql+psycopg2://")) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(config, dict):
        raise InputError(f"{path} must hold keys such as `storage:` and `celery:`.")
    return config
