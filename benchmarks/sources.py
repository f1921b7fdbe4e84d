"""Intake's peak memory from a database, against that from a CSV of the same simulated rows.

The database is a SQLite file, or the one that --url names, whose table `benchmark` is replaced.
"""

import argparse
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy as sa
import yaml

from benchmarks.harness import print_table
from benchmarks.intake import write_one_file
from credit_assets.intake.inbox import pull_databases, take_inbox
from credit_assets.project.folder import Project


def write_both(folder: Path, rows: int, url: str) -> None:
    project = write_one_file(folder / "CSV", rows)
    with sa.create_engine(url).begin() as connection:
        parts = pd.read_csv(project.root / "inbox/applications.csv", chunksize=100_000)
        for place, part in enumerate(parts):
            part.to_sql(
                "benchmark", connection, index=False, if_exists="append" if place else "replace"
            )
    source = {"database": {"env": "BENCHMARK_URL"}, "query": "select * from benchmark"}
    settings = yaml.safe_load(project.settings_text) | {"applications": [source]}
    (folder / "database").mkdir()
    (folder / "database/credit.yaml").write_text(yaml.safe_dump(settings))


def take_in(folder: Path) -> tuple[float, float, object]:
    project = Project.load(folder)
    pull_databases(project, str, again=True)
    digests = take_inbox(project).vintage_digests
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, time.process_time(), digests


def alone(function: Any, *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--url")
    options = parser.parse_args()
    rows = 100_000 if options.quick else options.rows
    with tempfile.TemporaryDirectory() as folder:
        url = os.environ["BENCHMARK_URL"] = options.url or f"sqlite:///{folder}/loans.db"
        alone(write_both, Path(folder), rows, url)
        results = {name: alone(take_in, Path(folder, name)) for name in ("CSV", "database")}
    assert results["CSV"][2] == results["database"][2]
    print_table(
        f"Taking in {rows:,} applications of 25 columns",
        [
            {
                "from": name,
                "peak MB": round(peak),
                "of the CSV's": peak / results["CSV"][0],
                "CPU s": cpu,
            }
            for name, (peak, cpu, _) in results.items()
        ],
    )


if __name__ == "__main__":
    main()
