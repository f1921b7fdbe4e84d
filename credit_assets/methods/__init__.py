"""The statistics. Frames in, frames out: no files, Dagster or DuckDB."""
