"""Intake against `pandas.read_csv` plus pandera, and what a later run costs against the first.

The peer only reads and validates. Ours also hashes the file, settles keys and writes every vintage.
All data is simulated.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import yaml

from benchmarks.harness import print_table, timed
from credit_assets.intake.draft import init_project
from credit_assets.intake.inbox import take_inbox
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


def with_pandas_and_pandera(path: Path) -> int:
    schema = pandera.DataFrameSchema(
        {
            "id": pandera.Column(str, unique=True),
            "date": pandera.Column("datetime64[ns]"),
            "decision": pandera.Column(str, pandera.Check.isin(["approved", "rejected"])),
            "outcome": pandera.Column(str, pandera.Check.isin(["bad", "good"]), nullable=True),
            **{n: pandera.Column(float, pandera.Check.ge(0), nullable=True) for n in NUMBERS},
            **{name: pandera.Column(str, nullable=True) for name in CATEGORIES},
        },
        coerce=True,
    )
    return len(schema.validate(pd.read_csv(path), inplace=True))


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


def one_file(folder: Path, rows: int) -> dict[str, object]:
    project = write_one_file(folder, rows)
    path, parsed = folder / "inbox/applications.csv", []
    peer, peer_rows = timed(lambda: with_pandas_and_pandera(path), 3)
    ours, _ = timed(lambda: take_afresh(project), 3)
    schemas, our_rows = timed(lambda: validate_vintages(project), 3)
    unchanged, _ = timed(lambda: take_inbox(project, parsed.append), 3)
    assert our_rows == peer_rows and not parsed
    return {
        "rows": f"{rows:,}",
        "pandas + pandera, s": peer,
        "take_inbox, s": ours,
        "times faster": peer / ours,
        "with 72 partitions read back and checked, s": ours + schemas,
        "times faster then": peer / (ours + schemas),
        "unchanged, s": unchanged,
        "read_for_scoring, s": timed(lambda: read_for_scoring(path, FEATURES))[0],
        "init, s": timed(lambda: init_project(folder / "drafted", [path]))[0],
    }


def monthly_files(folder: Path, rows: int) -> dict[str, object]:
    write_project(folder, rows, compress=False)
    project = Project.load(folder)
    first, _ = timed(lambda: take_afresh(project), 2)
    for path in (folder / "held_back").glob("*.csv"):
        shutil.copy(path, folder / "inbox")
    month, inbox = timed(lambda: take_inbox(project))
    return {
        "applications": f"{rows:,}",
        "performance rows": f"{sum(file['performance'] for file in inbox.files):,}",
        "first intake, s": first,
        "one more month, s": month,
        "share of the first": month / first,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    sizes = (10_000, 100_000 if parser.parse_args().quick else 1_000_000)
    for title, measure in {
        "Reading and validating one CSV file of 25 columns": one_file,
        "A lender's monthly application and performance files": monthly_files,
    }.items():
        with tempfile.TemporaryDirectory() as folder:
            print_table(title, [measure(Path(folder) / str(rows), rows) for rows in sizes])


if __name__ == "__main__":
    main()
