"""A simulated book whose true labels are known, and a quick way from its files to its labels."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import yaml

from credit_assets.intake.inbox import take_inbox
from credit_assets.intake.ledger import FATES
from credit_assets.pipeline.coverage import label_coverage
from credit_assets.pipeline.labels import Labelling
from credit_assets.project.database import connect
from credit_assets.project.folder import Project
from credit_assets.warehouse.sql_models import sql_models
from credit_assets_tests.sql_models.given import result_of

FIRST, VINTAGES, MONTHS, TARGET = pd.Period("2023-01"), 8, 18, "mob12_dpd90"
COLUMNS = {"id": "id", "date": "date", "decision": "decision", "mob": "mob", "dpd": "dpd"}


@cache
def _book(count):
    random = np.random.default_rng(5)
    vintage = np.arange(count) % VINTAGES
    risk = random.normal(size=count)
    cycles, is_open, parts = np.zeros(count, int), np.ones(count, bool), []
    for mob in range(13):
        slips = random.random(count) < np.choose(
            np.minimum(cycles, 2), [0.04, 0.5, 0.8]
        ) * np.where(cycles, 1, np.exp(risk / 2))
        cycles = np.where(slips & (mob > 0), cycles + 1, 0)
        repaid = (cycles == 0) & (random.random(count) < 0.015) & (mob > 0)
        status = np.select([cycles == 6, repaid], ["written_off", "repaid"], "open")
        rows = {"id": np.arange(count), "mob": mob, "dpd": np.maximum(cycles * 30 - 10, 0)}
        parts.append(pd.DataFrame(rows | {"status": status, "month": vintage + mob})[is_open])
        is_open = is_open & (status == "open")
    loans = pd.DataFrame({"id": np.arange(count), "vintage": vintage, "risk": risk.round(3)})
    loans = loans.assign(date=month_of(vintage), decision="approved")
    return loans, pd.concat(parts, ignore_index=True).query("month < @MONTHS")


def book(count=4000):
    """The applications, and their panel up to MOB 12. `month` counts from the first vintage."""
    return tuple(frame.copy() for frame in _book(count))


def month_of(numbers):
    return np.array([str(FIRST + step) for step in range(120)])[numbers]


def true_labels(count=4000):
    """By id, for the loans that are twelve months old."""
    loans, panel = _book(count)
    return (panel.groupby("id")["dpd"].max() > 90)[loans["vintage"] + 12 < MONTHS].astype(float)


def write_book(folder: Path, loans, panel, labels=(), columns=(), source=(), **sections):
    """`panel` is a frame, or frames by file name."""
    (folder / "inbox").mkdir(parents=True, exist_ok=True)
    loans.drop(columns="vintage").to_csv(folder / "inbox" / "loans.csv", index=False)
    for name, rows in (panel if isinstance(panel, dict) else {"p": panel}).items():
        rows.to_csv(folder / "inbox" / f"{name}.csv", index=False)
    settings = {
        "vintages": {"first": str(FIRST), "last": str(FIRST + VINTAGES - 1)},
        "applications": "inbox/loans.csv",
        "performance": [{"files": "inbox/p*.csv", **dict(source)}],
        "columns": {role: name for role, name in (COLUMNS | dict(columns)).items() if name},
        "features": {"risk": "number"},
        "labels": {"mob": [12], "dpd": [90]} | dict(labels),
    }
    (folder / "credit.yaml").write_text(yaml.safe_dump(settings | sections))
    return folder


def read_labels(folder):
    """Intake, `loan_outcomes` and `label_coverage`, without Dagster or a model."""
    project = Project.load(folder)
    inbox, settings = take_inbox(project), project.settings
    assert all(sum(file[fate] for fate in FATES) == file["lines"] for file in inbox.files)
    with connect() as connection:
        connection.execute("SET VARIABLE as_of = ?", [inbox.as_of])
        paths = [str(inbox.applications(month)) for month in inbox.vintage_digests]
        approved = connection.read_parquet(paths).filter("decision = 'approved'")
        approved.create_view("approved_applications")
        panel = [str(inbox.performance(month)) for month in inbox.vintage_digests]
        connection.read_parquet(panel).create_view("raw_performance")
        outcomes = result_of("loan_outcomes", sql_models(project), connection)
    labelling = Labelling(outcomes, settings, inbox.as_of)
    coverage = label_coverage(labelling)
    rows, target = coverage.rows, settings.labels.target_label.name
    assert (rows.groupby("label")["loans"].sum() == len(outcomes)).all()
    labels = labelling.labels
    labels = labels.set_index(labels["application_id"].astype(int).rename("id")).sort_index()
    known = labels[labels[target].notna()]
    return SimpleNamespace(
        inbox=inbox,
        settings=settings,
        outcomes=outcomes,
        labelling=labelling,
        labels=labels,
        target=known[target],
        rate=np.average(known[target], weights=known[f"weight_{target}"]) if len(known) else None,
        coverage=rows,
        reasons=rows[rows["label"] == target].groupby("reason")["loans"].sum().to_dict(),
        notes=coverage.notes,
    )
