"""DuckDB connections that stay off the network."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect(database: Path | str = ":memory:", spill: Path | None = None) -> "DuckDBPyConnection":
    """`spill` is where a query too large for memory may write; without it, none does."""
    import duckdb  # here, so that noticing an unchanged inbox does not pay for it

    connection = duckdb.connect(
        database,
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "storage_compatibility_version": "v1.0.0",  # so that any DuckDB 1.x opens the catalog
            "temp_directory": str(spill or ""),
        },
    )
    connection.execute("SET enable_progress_bar = false")
    return connection
