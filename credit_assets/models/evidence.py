"""Tables kept beside a model, as they stood when it was trained. None is ever overwritten."""

from pathlib import Path

from credit_assets.models.registry import Registry
from credit_assets.warehouse.table import Table


def evidence_folder(registry: Registry, model_id: str) -> Path:
    return registry.folder(model_id) / "evidence"


def stored_evidence(registry: Registry, model_id: str) -> dict[str, Table]:
    """A recalibrated model has the evidence of the one that it was made from."""
    folder = evidence_folder(registry, registry.origin(model_id))
    return {path.parent.name: Table(path.parent) for path in sorted(folder.glob("*/all.parquet"))}
