"""Small invented files, each shaped like a fault met in a public lender's export."""

import os

import pytest
import yaml

from credit_assets.intake.draft import init_project
from credit_assets.intake.inbox import take_inbox
from credit_assets.project.folder import Project
from credit_assets_tests.conftest import REAL_DATA

PLAIN = {"income": "number", "dti": "number"}
BANDS = {"Current": 0, "1 - 30": 15, "30 - 60": 45, "60 - 90": 75, "90 +": 91}
# What each draft must say, by the path to a key. Unless given, the features are PLAIN.
EXPECTED = {
    "arrears-bands": {"performance.0.values.dpd": BANDS},
    "category-called-id": {"features": PLAIN | {"car_make": "category"}},
    "dpd-columns-no-dates": {"labels.target": "mob2_dpd30"},
    "features-in-second-file": {
        "joins": [{"files": "inbox/customers.csv", "key": "customer_id"}],
        "features": PLAIN | {"account_type": "category"},
    },
    "id-not-unique": {"columns.id": "systemloanid"},
    "leak-unknown-outcome": {"features": PLAIN | {"days_behind": "FILL_IN"}},
    "no-header": {
        "applications.0.header": ["FILL_IN"],
        "columns.outcome": "FILL_IN",
        "features": {"column_2": "number", "column_3": "number"},
    },
    "outcome-marital-status": {"columns.outcome": "target_label_bad"},
    "outcome-point-zero": {"labels": {"bad": [1], "good": [0]}},
    "overfit-unflagged": {
        "features": PLAIN | {f"bureau_{a}{b}": "number" for a in "abcdefghi" for b in "vwxyz"}
    },
    "sas-day-numbers": {"columns.date": "ApprovalDate", "vintages.first": "2024-01"},
    "sas-dot-missing": {"applications.0.missing": ["."]},
    "word-for-missing": {"applications.0.missing": ["Missing"]},
    "yymmdd-dates": {"vintages": {"first": "1994-01", "last": "1994-06"}},
}
WITH_QUESTIONS = {"dpd-columns-no-dates", "leak-unknown-outcome", "no-header"}


@pytest.fixture
def cases():
    folder = REAL_DATA.with_name("cases")
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "the cases are not at ../shared/cases"
        )
    return {path.name: path for path in folder.iterdir() if path.is_dir()}


def at(settings, path):
    for key in path.split("."):
        settings = settings[int(key) if key.isdigit() else key]
    return settings


def test_every_case_is_drafted_rightly_and_taken_in_whole(cases, tmp_path):
    assert EXPECTED.keys() <= cases.keys()
    for name, files in cases.items():
        init_project(tmp_path / name, [files])
        text = (tmp_path / name / "credit.yaml").read_text()
        expected = {"features": PLAIN} | EXPECTED.get(name, {})
        assert {path: at(yaml.safe_load(text), path) for path in expected} == expected, name
        assert ("FILL_IN" in text) == (name in WITH_QUESTIONS), name
        if name not in WITH_QUESTIONS:
            for file in take_inbox(Project.load(tmp_path / name)).files:
                taken = file["approved"] + file["performance"] + file["for_joins"]
                assert taken == file["lines"] - 1, name
