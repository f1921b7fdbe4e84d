"""Finds the model that `score` and `export` are given."""

from pathlib import Path

from credit_assets.errors import InputError
from credit_assets.models.model import MODEL_FILE
from credit_assets.models.registry import Registry
from credit_assets.project.folder import SETTINGS_FILE, Project


def located(given: Path) -> Path:
    """A project stands for its model in force, and `models/<name>` for the model of that name.
    Any other path is a model's own, which needs no project."""
    if _is_project(given):
        registry = Registry(Project.load(given))
        if (model_id := registry.id_in_force()) is None:
            raise InputError(f"{given} has no model yet. `credit-assets run` trains the first.")
        return registry.folder(model_id)
    if not given.exists() and given.parent.name == "models" and _is_project(given.parent.parent):
        registry = Registry(Project.load(given.parent.parent))
        return registry.folder(registry.resolve(given.name))
    return given


def _is_project(folder: Path) -> bool:
    # A model's folder holds a credit.yaml too.
    return (folder / SETTINGS_FILE).is_file() and not (folder / MODEL_FILE).exists()
