"""What a release stored opens in every later one. The models are the simulated lender's."""

import tarfile
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from credit_assets_tests.lenders import cli, model_id, query, table

RELEASES = sorted((Path(__file__).parent / "released").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_released_model_still_gives_the_results_it_was_deployed_with(release, tmp_path):
    cases, output = release / "boundary_cases.csv", tmp_path / "scored.csv"
    assert cli("score", release, cases, "-o", output) == 0
    results = ["points", "pd", "reason_1", "reason_2", "reason_3", "reason_4", "unseen"]
    pd.testing.assert_frame_equal(pd.read_csv(output)[results], pd.read_csv(cases)[results])


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def released_project(request, tmp_path):
    """Trained twice and refreshed once by that release, with a SQL model and an analyst's table."""
    with tarfile.open(request.param / "project.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "lender"


def test_a_released_project_refreshes_with_its_model_scores_and_history_whole(released_project):
    folder, names = released_project, ("scores", "forecast_history", "loans_by_vintage")
    files = {name: f"'{folder}/warehouse/{name}/*.parquet'" for name in names}
    before = {name: duckdb.sql(f"FROM {files[name]} ORDER BY ALL").df() for name in names}
    models = {path: path.read_bytes() for path in (folder / "models").rglob("*.*")}
    assert before["forecast_history"].groupby(["as_of", "model_id"]).ngroups == 3

    assert cli("refresh", folder) == 0
    assert {model_id(folder)} == set(before["scores"].model_id)
    assert {path: path.read_bytes() for path in models} == models
    for name, rows in before.items():
        pd.testing.assert_frame_equal(table(folder, name)[list(rows)], rows, obj=name)
    assert query(folder, "FROM analysts_own").answer.tolist() == [42]
    assert model_id(folder) in (folder / "reports" / "report.html").read_text(encoding="utf-8")


def test_a_released_project_trains_again(released_project):
    assert cli("run", released_project) == 0
    assert len(table(released_project, "saved_model")) == 1
