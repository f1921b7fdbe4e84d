"""A project's optional dagster.yaml: Dagster's own keys, and `celery` for several machines."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, Field, ValidationError

from credit_assets.errors import InputError

_DEFAULTS = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "run_monitoring": {"enabled": True, "start_timeout_seconds": 300},
}
_ONE_AT_A_TIME = {"max_concurrent_runs": 1}
_QUEUE_LIMITS = {*_ONE_AT_A_TIME, "tag_concurrency_limits", "block_op_concurrency_limited_runs"}
# SQLAlchemy's default driver is no longer the one that Dagster installs.
_POSTGRES = "postgresql+psycopg2"


class Cluster(BaseModel, extra="forbid"):
    broker: str = Field(pattern="^rediss?://")
    chunks: int = Field(default=2, ge=1, le=64)
    retry_after_seconds: int = Field(default=600, ge=1)


def instance_config(folder: Path) -> dict[str, Any]:
    """What Dagster reads: the defaults, and over them the project's keys, at any depth."""
    own = _own_config(folder)
    own.pop("celery", None)
    # Dagster takes the queue's settings in one of two places, and its limits in one of three.
    path = ("run_coordinator", "config") if "run_coordinator" in own else ("run_queue",)
    config = _merged(_DEFAULTS, own)
    if path == ("run_queue",):
        config = _merged({"run_queue": {"dequeue_interval_seconds": 1}}, config)
    if _QUEUE_LIMITS & _section(own, *path).keys():
        _section(config, *path).update(_ONE_AT_A_TIME | _section(own, *path))
    else:
        config = _merged({"concurrency": {"runs": _ONE_AT_A_TIME}}, config)
    if database := _section(config, "storage", "postgres", "postgres_db"):
        database.setdefault("scheme", _POSTGRES)
    return config


def _merged(defaults: object, own: Any) -> Any:
    if isinstance(defaults, dict) and isinstance(own, dict):
        return defaults | {key: _merged(defaults.get(key), value) for key, value in own.items()}
    return defaults if own is None else own


def _section(config: Any, *path: str) -> dict[str, Any]:
    if not isinstance(config, dict):
        return {}
    return _section(config.get(path[0]), *path[1:]) if path else config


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
        config = yaml.safe_load(text.replace(b"postgresql://", f"{_POSTGRES}://".encode())) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(config, dict):
        raise InputError(f"{path} must hold keys such as `storage:` and `celery:`.")
    return config
