"""Tables stored as Parquet behind a DuckDB catalog, and the SQL model runner."""
