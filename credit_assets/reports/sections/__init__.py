"""The report's sections. Each turns the facts into blocks, and yields none without data."""
