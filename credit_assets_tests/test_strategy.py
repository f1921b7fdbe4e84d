"""A project's cut-offs, grades, fairness and document, after its risk has risen."""

import json
import shutil
import tarfile
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import docx
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from credit_assets.models.protected import protected_features
from credit_assets.models.registry import Registry
from credit_assets.pipeline import fairness, scored_book
from credit_assets.pipeline.scored_book import ScoredBook
from credit_assets.project.folder import Project
from credit_assets.project.formula import Formula, Input
from credit_assets.warehouse.store import Warehouse
from credit_assets_tests.lenders import (
    SETTINGS,
    cli,
    model_id,
    run_lender,
    table,
    write_lender,
    write_settings,
)

pytestmark = pytest.mark.slow

OPTIONS = {
    "name": "Loans <&> Co",
    "vintages": {"first": "2024-01", "last": "2024-12"},
    "columns": SETTINGS["columns"] | {"random_approval": "at_random", "knock_out": "barred"},
    "features": {"bureau": "number", "district": "category", "age": "number"},
    "strategy": {"cutoff": 539.5, "grades": {"A": 560, "B": 530}},
    "fairness": {"groups": ["sex"]},
}


def applicants(rows=9000):
    """The odds of bad triple from July. `district` follows sex, and one applicant's is unique."""
    random = np.random.default_rng(0)
    bureau, month = random.normal(650, 60, rows).round(), random.integers(1, 13, rows)
    sex, age = random.choice(["f", "m"], rows, p=[0.6, 0.4]), random.integers(20, 70, rows)
    north = random.random(rows) < np.where(sex == "f", 0.85, 0.15)
    risk = expit(-2 - (bureau - 650) / 55 + 0.8 * north - (age - 45) / 25 + 1.1 * (month > 6))
    passes, bad = bureau + random.normal(0, 40, rows) > 610, random.random(rows) < risk
    at_random = ~passes & (random.random(rows) < 0.15)
    approved = passes | at_random
    return pd.DataFrame(
        {
            "id": [f"A{number:05}" for number in range(rows)],
            "customer": np.arange(rows),
            "day": [f"2024-{m:02}-15" for m in month],
            "decision": np.where(approved, "approved", "rejected"),
            "at_random": at_random * 1,
            "barred": (~approved & (np.arange(rows) % 10 == 0)) * 1,
            "sampling_weight": 1,
            "amount": 1000,
            "bureau": bureau,
            "age": age,
            "district": np.where(north, "north", "south"),
            "sex": ["one of a kind", *sex[1:]],
            "status": np.where(approved, np.where(bad, "default", "paid"), ""),
            "truth": bad,
        }
    )


def passes(rows, cutoff):
    return (rows["points"] >= cutoff) & (rows["barred"] == 0)


def document_path(folder):
    return folder / "reports" / f"model-{model_id(folder)}.docx"


def text_of(path):
    return "\n".join(docx.Document(path).element.xpath("//w:t/text()"))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Trained and documented on the first half of the year, and refreshed with the second."""
    folder, rows = tmp_path_factory.mktemp("strategy"), applicants()
    run_lender(folder, rows[rows["day"] < "2024-07"], **OPTIONS)
    assert cli("scan", folder) == cli("document", folder) == 0
    shutil.move(document_path(folder), folder / "first.docx")
    assert cli("refresh", write_lender(folder, rows, **OPTIONS)) == 0
    return folder


@pytest.fixture(scope="module")
def scored(project):
    return applicants().merge(table(project, "scores"), left_on="id", right_on="application_id")


def test_the_range_holds_recent_applicants_true_rate(project, scored):
    cutoffs, recent = table(project, "cutoffs"), scored[scored["day"] > "2024-07"]
    taken = [passes(recent, cutoff) for cutoff in cutoffs["cutoff"]]
    truth = np.array([recent.loc[rows, "truth"].mean() for rows in taken])
    assert cutoffs["approval_rate"].tolist() == pytest.approx([rows.mean() for rows in taken])
    assert ((cutoffs["bad_rate_low"] <= truth) & (truth <= cutoffs["bad_rate_high"])).all()
    assert (cutoffs["bad_rate_high"] - cutoffs["bad_rate_low"]).max() < 0.12
    assert cutoffs.loc[cutoffs["mark"].str.contains("yours"), "cutoff"].tolist() == [540]


def test_the_band_is_measured_in_the_report_and_in_the_evidence(project):
    page = (project / "reports" / "report.html").read_text(encoding="utf-8")
    assert "The table uses that measurement" in page and "At 539.5 points, your cut-off" in page
    stored = json.loads((project / "models" / model_id(project) / "evaluation.json").read_text())
    low, high = stored["notes"]["odds_band"]
    assert stored["notes"]["odds_band_basis"] == "random approvals" and high / low < 3 / 0.67


def test_grades_fail_and_a_protected_feature_is_named(project):
    raised = set(table(project, "alerts")[["rule", "subject"]].itertuples(index=False, name=None))
    assert {("grade_understated", "B"), ("protected_feature", "age")} <= raised
    assert ("protected_feature", "bureau") not in raised


def test_a_feature_derived_from_a_trait_or_listed_as_a_group_is_named():
    formula = Formula("", "", "number", (Input("date_of_birth", "date"),))
    model = SimpleNamespace(needed_features=["years", "Caste", "dti"], formulas={"years": formula})
    assert [alert["subject"] for alert in protected_features(model, ["caste"])] == [
        "years",
        "Caste",
    ]


def test_fairness_pools_the_lone_applicant_and_finds_the_proxy(project, scored):
    groups = table(project, "fairness").set_index("group")
    (shown,) = set(groups.index) - {"Small groups, pooled"}
    passing = passes(scored[scored["sex"] == shown], 540).mean()
    assert groups.loc[shown, "approval_rate"] == pytest.approx(passing)
    page = (project / "reports" / "report.html").read_text(encoding="utf-8")
    assert "<code>district</code> stands in for" in page and "one of a kind" not in page


def test_the_document_holds_the_evidence_and_no_applicant(project):
    text = text_of(project / "first.docx")
    for expected in ("Loans <&> Co", "Seed scan", "Approvals by group", "grade_understated"):
        assert expected in text
    assert "[To write: " in text and "A0000" not in text and "one of a kind" not in text
    assert len(docx.Document(project / "first.docx").inline_shapes) > 8


def test_the_document_is_the_same_later_and_spares_an_edited_copy(project, tmp_path):
    folder = shutil.copytree(project, tmp_path / "later")
    path, first = document_path(folder), (project / "first.docx").read_bytes()
    write_settings(folder, name="Renamed")
    for name in ("inbox", "warehouse"):
        shutil.rmtree(folder / name)
    path.write_bytes(b"a person's work")
    assert cli("document", folder, path.stem[6:12]) == 0
    assert path.read_bytes() == b"a person's work"
    assert path.with_stem(f"{path.stem}-2").read_bytes() == first


def test_a_recalibration_agrees_with_the_table_and_outlives_its_origin(project, tmp_path, capsys):
    folder, origin = shutil.copytree(project, tmp_path / "moved"), model_id(project)
    (passing,) = table(folder, "cutoffs").query("cutoff == 540")["approval_rate"]
    assert cli("recalibrate", folder, "--name", "moved") == 0
    assert f"539.5 passes {passing:.1%} of" in " ".join(capsys.readouterr().out.split())
    assert cli("promote", folder, "moved") == cli("document", folder) == 0
    first = document_path(folder).read_bytes()
    shutil.rmtree(folder / "models" / origin)
    document_path(folder).unlink()
    assert cli("document", folder) == 0 and document_path(folder).read_bytes() == first
    assert "from before the recalibration" in text_of(document_path(folder))
    assert cli("recalibrate", folder) == 2 and "folder is gone" in capsys.readouterr().err


def test_a_large_lenders_fairness_is_of_its_latest_vintages(project, scored, monkeypatch):
    monkeypatch.setattr(scored_book, "ENOUGH_APPLICATIONS", 1000)
    warehouse = Warehouse(loaded := Project.load(project))
    names = ("approved_applications", "rejected_applications", "loan_outcomes")
    context = (Registry(loaded).in_force(), Registry(loaded), loaded.settings, date(2024, 12, 1))
    found = fairness.measure_fairness(ScoredBook(*(warehouse[n] for n in names), None, *context))
    latest = scored[scored["day"] > "2024-11"].groupby("sex")
    passing = latest.apply(lambda rows: passes(rows, 540).mean())
    assert found.notes["vintages"] == found.notes["tested"] == "2024-11 to 2024-12"
    assert found.rows["approval_rate"].tolist() == pytest.approx(passing.tolist())
    assert found.rows["applications"].tolist() == latest.size().tolist()
    assert found.rows["loans"].tolist() == latest["status"].agg(lambda s: (s != "").sum()).tolist()


def test_vintages_of_early_finishers_test_no_grade(project, tmp_path):
    rows = applicants()
    ended_early = (rows["status"] == "default") & (rows.index % 3 == 0)
    rows = rows[(rows["day"] < "2024-10") | ended_early]
    folder = write_lender(shutil.copytree(project, tmp_path / "finished"), rows, **OPTIONS)
    assert cli("refresh", folder) == 0
    # It was fitted on the months up to April.
    sound = rows[rows["day"].between("2024-05", "2024-10") & (rows["status"] != "")]
    tested = table(folder, "grades")[["loans", "bads"]].sum().tolist()
    assert tested == [len(sound), (sound["status"] == "default").sum()]


def test_a_released_models_document_says_what_was_not_kept(tmp_path):
    with tarfile.open(Path(__file__).parent / "released" / "0.1.0" / "project.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert cli("document", tmp_path / "lender") == 0
    text = text_of(next((tmp_path / "lender" / "reports").glob("*.docx")))
    assert "no record of the vintage curves" in text and "left sampling error out" in text


def test_there_is_no_document_without_a_model(tmp_path, capsys):
    assert cli("document", write_lender(tmp_path)) == 2
    assert "`credit-assets run` trains one" in capsys.readouterr().err
