"""Intake against `pandas.read_csv` plus pandera, and what a later run costs against the first.

The peer reads and validates. So does our first step, by the same rules. The whole of `take_inbox`
also hashes the file, keeps the parsed rows and writes every vintage. All data is simulated.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import yaml

from benchmarks.harness import in_peers, print_table, timed
from benchmarks.peers.intake import read_and_validate
from credit_assets.intake.application_file import parse
from credit_assets.intake.draft import init_project
from credit_assets.intake.inbox import take_inbox
from credit_assets.intake.listing import matched_files
from credit_assets.intake.schemas import split_decision
from credit_assets.intake.scoring_file import read_for_scoring
from credit_assets.project.folder import Project
from credit_assets.project.simulation import write_project

NUMBERS = [f"number_{place}" for place in range(15)]
CATEGORIES = [f"category_{place}" for place in range(6)]
FEATURES = dict.fromkeys(NUMBERS, "number") | dict.fromkeys(CATEGORIES, "category")


def write_one_file(folder: Path, rows: int) -> Project:
    """25 columns, all of them used."""
    random = np.random.default_rng(0)
    approved = random.random(rows) < 0.7
    columns = {
        "id": np.char.mod("A%09d", np.arange(rows)),
        "date": np.datetime64("2022-01-01") + np.sort(random.integers(0, 1095, rows)),
        "decision": np.where(approved, "approved", "rejected"),
        "outcome": np.where(approved, np.where(random.random(rows) < 0.1, "bad", "good"), ""),
    }
    for place, name in enumerate(NUMBERS):
        values = random.gamma(2, 10 ** (place % 4), rows).round(place % 3)
        columns[name] = pa.array(values, mask=random.random(rows) < 0.05)
    for place, name in enumerate(CATEGORIES):
        columns[name] = random.choice([f"level {n}" for n in range(3 + 4 * place)], rows)
    (folder / "inbox").mkdir(parents=True)
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns), folder / "inbox/applications.csv", options)
    settings = {
        "vintages": {"first": "2022-01", "last": "2024-12"},
        "applications": ["inbox/applications.csv"],
        "columns": {role: role for role in ("id", "date", "decision", "outcome")},
        "features": FEATURES | {name: {"type": "number", "min": 0} for name in NUMBERS},
        "labels": {"bad": ["bad"], "good": ["good"]},
    }
    (folder / "credit.yaml").write_text(yaml.safe_dump(settings))
    return Project.load(folder)


def take_afresh(project: Project) -> None:
    shutil.rmtree(project.state, ignore_errors=True)
    take_inbox(project)


def validate_vintages(project: Project) -> int:
    inbox = take_inbox(project)
    vintages = (pq.read_table(inbox.applications(month)) for month in inbox.vintage_digests)
    return sum(
        len(split_decision(rows, decision, project.settings))
        for rows in vintages
        for decision in ("approved", "rejected")
    )


def one_file(folder: Path, rows: int) -> list[dict[str, object]]:
    project = write_one_file(folder, rows)
    (file,), parsed = matched_files(project), []
    job = {"path": str(file.path), "numbers": NUMBERS, "categories": CATEGORIES}
    peers = dict(
        [read_and_validate(**job), in_peers("benchmarks.peers.intake:read_and_validate", **job)]
    )
    steps = {
        "read and validate": timed(lambda: parse(file, project.settings), 3),
        "take_inbox, afresh": timed(lambda: take_afresh(project), 3),
        "take_inbox, unchanged": timed(lambda: take_inbox(project, parsed.append), 3),
        "read back and check 72 partitions": timed(lambda: validate_vintages(project), 2),
        "read_for_scoring": timed(lambda: read_for_scoring(file.path, FEATURES), 2),
        "init": timed(lambda: init_project(folder / "drafted", [file.path])),
    }
    assert len(steps["read and validate"][1]) == rows and not parsed
    return [
        {"rows": f"{rows:,}", "step": step, "seconds": seconds}
        | {f"times faster than {peer}": theirs / seconds for peer, theirs in peers.items()}
        for step, (seconds, _) in steps.items()
    ]


def monthly_files(folder: Path, rows: int) -> list[dict[str, object]]:
    write_project(folder, rows, compress=False, lifetime=False)
    project = Project.load(folder)
    first, _ = timed(lambda: take_afresh(project), 2)
    for path in (folder / "held_back").glob("*.csv"):
        shutil.copy(path, folder / "inbox")
    month, inbox = timed(lambda: take_inbox(project))
    row = {
        "applications": f"{rows:,}",
        "performance rows": f"{sum(file['performance'] for file in inbox.files):,}",
        "first intake, s": first,
        "one more month, s": month,
        "share of the first": month / first,
    }
    return [row]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    sizes = (10_000, 100_000 if parser.parse_args().quick else 1_000_000)
    for title, measure in {
        "Reading and validating one CSV file of 25 columns": one_file,
        "A lender's monthly application and performance files": monthly_files,
    }.items():
        with tempfile.TemporaryDirectory() as folder:
            print_table(title, [r for n in sizes for r in measure(Path(folder) / str(n), n)])


if __name__ == "__main__":
    main()
