import pyarrow as pa
import pytest
import sqlglot

from credit_assets.models.export import deployment_files, exported
from credit_assets.models.export.dialects import DIALECTS
from credit_assets.models.model import Model
from credit_assets_tests.models.export import models
from credit_assets_tests.models.export.models import in_duckdb, in_sqlite, model_with

engines = pytest.mark.parametrize("engine", [in_duckdb, in_sqlite])


@engines
def test_boundary_cases(engine, tmp_path):
    for model in (model_with(), Model.read(models.RELEASED)):
        models.check_boundary_cases(engine, model, tmp_path)


@engines
@pytest.mark.parametrize("case", models.AWKWARD)
def test_awkward_values(engine, case, tmp_path):
    models.check_awkward_values(engine, case, tmp_path)


@engines
def test_formulas(engine, tmp_path):
    models.check_formulas(engine, models.FORMULAS | models.BEYOND_PMML, tmp_path)


@engines
def test_the_sql_in_a_models_folder_runs_in_both(engine, tmp_path):
    model = model_with(bins={name: own for name, own in models.BINS.items() if name != "age"})
    sql = deployment_files(model)["scorecard.sql"]
    for case in ("spellings", "float32", "doubles beside a float32", "decimals"):
        column, gains, kind = models.AWKWARD[case]
        rows = models.applicants(column, list(gains), kind)
        models.assert_same(engine(model, rows, sql), models.scored(model, rows, tmp_path))


def test_nan_is_missing_in_a_formula(tmp_path):
    rows = models.applicants("income", [float("nan")], pa.float64())
    assert in_duckdb(model_with(), rows)["burden_points"].tolist() == [80]


@pytest.mark.parametrize(
    ("kind", "has", "lacks"),
    [
        ("sqlserver", ["N'дом'", "Latin1_General_BIN2", "END AS unseen"], ["DOUBLE", "LIMIT"]),
        ("oracle", ["TO_BINARY_DOUBLE", '"DTI"', "END AS UNSEEN"], ["CLOB", "DATEDIFF", "LIMIT"]),
        ("snowflake", ['"RISK"."APPS"'], ["LIMIT"]),
        ("bigquery", ["IS_NAN", "FLOAT64", "MOD("], ["LIMIT", "VARCHAR"]),
        ("spark", ["`Home Type`"], ["LIMIT", "VARCHAR"]),
    ],
)
def test_the_dialects_that_are_not_run_parse(kind, has, lacks):
    sql = exported(model_with(), kind, "risk.apps")
    tree = sqlglot.parse_one(sql, read=DIALECTS[kind].name)
    texts = {node.name for node in tree.find_all(sqlglot.exp.Literal, sqlglot.exp.National)}
    assert models.HIGH_DEBT in texts
    assert [word for word in has if word not in sql] == []
    assert [word for word in [*lacks, "TYPEOF"] if word in sql] == []
