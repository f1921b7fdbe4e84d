"""Tables kept beside a model, as they stood when it was trained. None is ever overwritten."""

from pathlib import Path

from credit_assets.models.registry import Registry
from credit_assets.warehouse.table import Table


def evidence_folder(registry: Registry, model_id: str) -> Path:
    return registry.folder(model_id) / "evidence"


def stored_evidence(registry: Registry, model_id: str) -> dict[str, Table]:
    folder = evidence_folder(registry, model_id)
    return {path.parent.name: Table(path.parent) for path in sorted(folder.glob("*/all.parquet"))}


def pass_on_evidence(registry: Registry, origin: str, heir: str) -> None:
    """A recalibrated model gets a copy, since a retired model's folder may be deleted."""
    own = stored_evidence(registry, heir)
    for name, table in stored_evidence(registry, origin).items():
        if name not in own:
            Table(evidence_folder(registry, heir) / name).write(table.path())
