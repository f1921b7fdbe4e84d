import json
import xml.etree.ElementTree as ET

import pandas as pd
import pytest

from credit_assets.models.export import deployment_files
from credit_assets.models.model import Model
from credit_assets_tests.lenders import cli
from credit_assets_tests.models.export import models
from credit_assets_tests.models.export.models import APPLICANT, HIGH_DEBT, model_with


@pytest.fixture
def score(tmp_path):
    """Scores changed copies of the usual applicant; gives the exit status and the output."""
    (tmp_path / "model.json").write_text(model_with().to_json(), encoding="utf-8")

    def run(changes, *options, without=()):
        rows = pd.DataFrame([APPLICANT | change for change in changes]).drop(columns=list(without))
        rows.to_csv(tmp_path / "in.csv", index=False)
        status = cli("score", tmp_path, tmp_path / "in.csv", "-o", tmp_path / "out.csv", *options)
        return status, status < 2 and pd.read_csv(tmp_path / "out.csv")

    return run


def test_a_knock_out_is_the_first_reason_and_each_feature_has_its_wording(score):
    # Below their means: dti by 22, housing by 19, burden by 10, term by 10 and age by 10.
    poor = {"dti": 0.9, "Home Type": "rent", "term": "360", "amount": 1e6, "born": "2004-01-01"}
    _, scored = score([poor, poor | {"refused": "yes"}, {"refused": 1}, {}])
    assert models.results(scored) == [
        (430, HIGH_DEBT, "Housing", "term", "burden", False),
        (430, "knock_out", HIGH_DEBT, "Housing", "term", False),
        (590, "knock_out", None, None, None, False),
        (590, None, None, None, None, False),
    ]


def test_a_file_may_lack_the_knock_out_but_not_garble_it(score, capsys):
    assert score([{}], without=["refused"])[0] == 0
    assert "no column 'refused', so no reason is a knock-out" in capsys.readouterr().out
    assert score([{"refused": "maybe"}])[0] == 2
    assert "line 2, column 'refused'" in capsys.readouterr().err


def test_a_value_beyond_a_limit_is_unseen_even_inside_a_formula(score):
    _, scored = score([{"dti": -999}, {"dti": -1}, {"dti": 1.1}, {"dti": 1.11}, {"income": -1}])
    assert scored["unseen"].tolist() == [True, False, False, True, True]


def test_against_reconciles_another_engines_points(score, capsys):
    assert score([{"points": 590}, {"points": 590.0}], "--against", "points")[0] == 0
    assert "same points in all 2 rows" in capsys.readouterr().out
    status, scored = score([{"bank": 590}, {"bank": 592}, {"bank": None}], "--against", "Bank")
    assert status == 1
    assert scored["points_difference"].fillna(-1).tolist() == [0, 2, -1]
    said = capsys.readouterr().out
    assert "differs in 2 of 3 rows" in said
    assert "row 2: 592 there, 590 here\n  row 3: empty there" in said
    assert score([{}], "--against", "bank")[0] == 2
    assert "no column 'bank', which --against names" in capsys.readouterr().err


def test_formulas_stay_text_in_the_csv_and_numbers_stay_numbers(score):
    risky = ['=HYPERLINK("x")', "+1+1", "-2+cmd|x", "@SUM(A1)", " =1", "\tx"]
    plain = ["-999", "+1.5e-3", "-$1,200.50", "-", "a=b"]
    _, scored = score([{"=note": cell} for cell in risky + plain])
    assert scored["'=note"].tolist() == [f"'{cell}" for cell in risky] + plain


def test_export_writes_each_kind_and_never_over_the_model(tmp_path, capsys):
    model, output = tmp_path / "model.json", tmp_path / "out"
    model.write_text(text := model_with().to_json(), encoding="utf-8")
    assert cli("export", tmp_path, "--to", "postgres", "--table", "risk.new", "-o", output) == 0
    assert 'FROM "risk"."new"' in output.read_text("utf-8")
    assert cli("export", model, "--to", "PMML", "-o", output) == 0
    assert ET.parse(output).getroot().get("version") == "4.4"
    assert cli("export", model, "--to", "excel", "-o", output) == 2
    assert "Allowed: duckdb, sqlite" in capsys.readouterr().err
    assert cli("export", tmp_path, "--to", "duckdb", "-o", model) == 2
    assert model.read_text("utf-8") == text


def test_pmml_names_the_feature_that_it_cannot_express(tmp_path, capsys):
    features = models.FEATURES | {"age": {"type": "number", "sql": "year(age(day, born))"}}
    (tmp_path / "model.json").write_text(model_with(features).to_json(), encoding="utf-8")
    assert cli("export", tmp_path, "--to", "pmml", "-o", tmp_path / "out.pmml") == 2
    assert "PMML can't express the feature 'age'" in capsys.readouterr().err
    assert not (tmp_path / "out.pmml").exists()


def test_boundary_cases_reach_every_bin_of_a_derived_feature(tmp_path):
    (tmp_path / "cases.csv").write_text(deployment_files(model_with())["boundary_cases.csv"])
    cases = pd.read_csv(tmp_path / "cases.csv")
    assert set(cases["burden_points"]) == {120, 110, 90, 80}
    assert "burden" not in cases


def test_a_released_model_keeps_its_id_when_it_is_saved_again(tmp_path):
    released = json.loads((models.RELEASED / "model.json").read_text())
    (tmp_path / "model.json").write_text(Model.read(models.RELEASED).to_json())
    assert Model.read(tmp_path).id == released["id"]
