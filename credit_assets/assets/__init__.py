"""The Dagster adapter: assets made from the stages, the IO manager, jobs, schedules and sensor."""

from credit_assets.assets.project import project_definitions

__all__ = ["project_definitions"]
