"""The Dagster side: thin assets, their checks, jobs, schedules, sensor and IO manager."""
