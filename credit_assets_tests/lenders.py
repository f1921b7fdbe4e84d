"""Small simulated projects for end-to-end tests, and ways to look at what a run left."""

import hashlib
import json

import duckdb
import numpy as np
import pandas as pd
import yaml

from credit_assets.cli import main

SETTINGS = {
    "vintages": {"first": "2024-01", "last": "2024-06"},
    "applications": [{"files": "inbox/applications*.csv"}],
    "columns": {
        "id": "id",
        "date": "day",
        "decision": "decision",
        "customer": "customer",
        "amount": "amount",
        "weight": "sampling_weight",
        "outcome": "status",
    },
    "features": {"bureau": "number", "amount": "number", "housing": "category"},
    "labels": {"bad": ["default"], "good": ["paid"], "pending": ["open"]},
    "seed_scan": {"count": 3},
}
# The tables whose rows depend on the inputs alone, and not on file names or earlier runs.
RESULT_TABLES = [
    *("approved_applications", "rejected_applications", "sample_assignment", "training_set"),
    *("ins_sample", "oos_sample", "oot_sample", "adaptation_weights", "scorecard"),
    *("overdue_table", "model_metrics", "scores", "overdue_predictions", "vintage_forecast"),
]


def applications(rows=3000, seed=0, months=6):
    """Applicants whose risk falls with `bureau`. The sixth month's loans are still open."""
    random = np.random.default_rng(seed)
    bureau = random.normal(650, 60, rows).round()
    housing = random.choice(["own", "rent", "other"], rows, p=[0.45, 0.45, 0.1])
    log_odds = -1.4 - (bureau - 650) / 55 + 0.7 * (housing == "rent")
    bad = random.random(rows) < 1 / (1 + np.exp(-log_odds))
    approved = bureau + random.normal(0, 40, rows) > 610
    month = random.integers(1, months + 1, rows)
    status = np.where(month == 6, "open", np.where(bad, "default", "paid"))
    return pd.DataFrame(
        {
            "id": [f"A{number:05}" for number in range(rows)],
            "customer": random.integers(0, rows, rows),
            "day": [f"2024-{m:02}-15" for m in month],
            "decision": np.where(approved, "approved", "rejected"),
            "sampling_weight": random.choice([1.0, 2.0], rows),
            "bureau": np.where(random.random(rows) < 0.05, np.nan, bureau),
            "amount": random.integers(10, 200, rows) * 100,
            "housing": housing,
            "status": np.where(approved, status, ""),
        }
    )


def write_settings(folder, **changes):
    text = yaml.safe_dump(SETTINGS | changes, sort_keys=False, allow_unicode=True)
    (folder / "credit.yaml").write_text(text, encoding="utf-8")


def write_lender(folder, rows=None, **changes):
    (folder / "inbox").mkdir(parents=True, exist_ok=True)
    rows = applications() if rows is None else rows
    rows.to_csv(folder / "inbox" / "applications.csv", index=False)
    write_settings(folder, **changes)
    return folder


def cli(*arguments):
    return main([str(argument) for argument in arguments])


def run_lender(folder, rows=None, **changes):
    assert cli("run", write_lender(folder, rows, **changes)) == 0
    return folder


def query(folder, sql):
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as connection:
        return connection.sql(sql).df()


def table(folder, name):
    return query(folder, f"FROM {name} ORDER BY ALL")


def assert_same_tables(folder, other, names=RESULT_TABLES):
    for name in names:
        pd.testing.assert_frame_equal(table(folder, name), table(other, name), obj=name)


def model_id(folder):
    return query(folder, "SELECT model_id FROM model_in_force").model_id[0]


def model_log(folder, name):
    return json.loads((folder / "models" / f"{name}.json").read_text())


def stored_files(folder):
    """Each file of the warehouse, with its content's hash and the time it was written."""
    paths = [folder / "warehouse.duckdb", *(folder / "warehouse").rglob("*.*")]
    return {
        path.relative_to(folder).as_posix(): (
            hashlib.sha256(path.read_bytes()).hexdigest(),
            path.stat().st_mtime_ns,
        )
        for path in paths
        if path.exists()
    }
