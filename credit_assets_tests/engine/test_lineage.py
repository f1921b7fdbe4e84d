"""The graph is true: stages read their inputs and nothing else, and join them by key."""

import re
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from threading import get_ident

import dagster as dg
import numpy as np
import pyarrow.parquet as pq
import pytest

from credit_assets.assets import project_definitions
from credit_assets.engine.run import Run
from credit_assets.pipeline import STAGES
from credit_assets.project.folder import Project
from credit_assets.project.simulation import write_project
from credit_assets.warehouse.store import Warehouse
from credit_assets.warehouse.table import Draft, Table, checksum
from credit_assets_tests.lenders import assert_same_tables, cli, model_id, query, write_lender

pytestmark = pytest.mark.slow

LOAN_OUTCOMES = Path(__file__).parents[2] / "dbt_like_sql" / "staging" / "loan_outcomes.sql"


def build_everything(folder):
    write_project(folder, 2500, seed=3, compress=False)
    with (folder / "credit.yaml").open("a") as settings:
        settings.write("seed_scan: {count: 2}\nsegments: [channel]\n")
        settings.write("strategy: {grades: {A: 560}}\nfairness: {groups: [housing]}\n")
    assert cli("run", folder) == 0
    shutil.copytree(folder / "held_back", folder / "inbox", dirs_exist_ok=True)
    assert cli("refresh", folder) == 0  # so that `train` works in place
    with (folder / "credit.yaml").open("a") as settings:
        settings.write("scorecard: {pdo: 40}\n")  # a second model, for the gate and the comparison
    assert cli("train", folder) == cli("scan", folder) == cli("compare", folder) == 0
    return folder


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A lender with every table, and the tables whose files each stage opened."""
    opened, working = defaultdict(set), defaultdict(list)  # the second by thread
    call, path = Run.call, Table.path

    def watched_call(run, function, **given):
        names = working[get_ident()]
        names.extend(name for name, stage in run.stages.items() if stage.function is function)
        try:
            return call(run, function, **given)
        finally:
            names.clear()

    def watched_path(table, partition=None):
        for name in working[get_ident()]:
            opened[name].add(table.name)
        return path(table, partition)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Run, "call", watched_call)
        patch.setattr(Table, "path", watched_path)
        return build_everything(tmp_path_factory.mktemp("watched") / "lender"), opened


def test_each_assets_inputs_in_dagster_are_the_tables_that_it_reads(watched):
    folder, opened = watched
    # A generator reads after it has returned, and from the same tables as its twin.
    opened["seed_scan"] = opened["inference_comparison"]
    opened["model_evidence"].discard("monitoring_rules")  # it writes that, in the model's folder
    for names in opened.values():
        names -= {"points", "bins", "arrears", "mobs"}  # their own sums
    definitions = project_definitions(folder)
    untrue = {}
    for stage in STAGES:
        asset = definitions.resolve_assets_def(stage.name)
        loaded = {
            key.path[0]
            for name, key in asset.keys_by_input_name.items()
            if not asset.op.input_dict[name].dagster_type.is_nothing
        }
        if differing := loaded ^ (opened[stage.name] - {stage.name}):
            untrue[stage.name] = differing
    assert untrue == {}
    refs = definitions.resolve_assets_def("roll_rates").dependency_keys
    assert refs == {dg.AssetKey("loan_outcomes"), dg.AssetKey("raw_performance")}


def test_shuffling_every_stored_table_changes_no_result(watched, tmp_path, monkeypatch):
    commit, random = Draft.commit, np.random.default_rng(0)

    def shuffled(draft):
        rows, footer = pq.read_table(draft.temporary), pq.read_metadata(draft.temporary)
        with pq.ParquetWriter(draft.temporary, rows.schema, store_schema=False) as writer:
            writer.write_table(rows.take(random.permutation(len(rows))))
            writer.add_key_value_metadata(footer.metadata or {})
        commit(replace(draft, checksum=checksum(draft.temporary)))

    monkeypatch.setattr(Draft, "commit", shuffled)
    folder, plain = build_everything(tmp_path / "lender"), watched[0]
    assert model_id(folder) == model_id(plain)
    names = set(Warehouse(Project.load(plain)).names()) - {"score_history"}
    assert_same_tables(folder, plain, names)
    given = (
        query(each, "SELECT * EXCLUDE scored_at FROM score_history ORDER BY ALL")
        for each in (folder, plain)
    )
    assert next(given).equals(next(given))
    pages = ((each / "reports" / "report.html").read_text("utf-8") for each in (folder, plain))
    assert len({re.sub(r"T\d\d:\d\d:\d\d", "", page) for page in pages}) == 1


def with_own_outcomes(folder, ending):
    (write_lender(folder) / "dbt_like_sql").mkdir()
    sql = LOAN_OUTCOMES.read_text().replace("order by vintage, application_id", ending)
    (folder / "dbt_like_sql" / LOAN_OUTCOMES.name).write_text(sql)
    return folder


def test_a_projects_own_model_may_order_its_rows_as_it_likes(finished, tmp_path):
    assert cli("run", with_own_outcomes(tmp_path, "order by vintage, amount")) == 0
    assert_same_tables(tmp_path, finished)


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("qualify row_number() over (order by application_id) > 7", "lacks 7 of"),
        ("union all (from outcomes limit 2)", "has 2 more rows"),
    ],
)
def test_a_key_that_does_not_match_stops_the_run(tmp_path, capsys, ending, said):
    assert cli("run", with_own_outcomes(tmp_path, ending)) == 2
    assert f"loan_outcomes {said}" in capsys.readouterr().err
    assert not Warehouse(Project.load(tmp_path))["loan_outcomes"].exists()


def test_a_replacement_that_lacks_a_column_is_refused_by_name(trained, capsys):
    (trained / "dbt_like_sql").mkdir()
    sql = "select vintage, 30 as dpd from {{ ref('loan_outcomes') }}"
    (trained / "dbt_like_sql" / "vintage_curves.sql").write_text(sql)
    assert cli("refresh", trained) == 2
    assert "needs these columns too: mob, loans, bads" in capsys.readouterr().err


def test_a_stage_cannot_read_a_section_that_it_does_not_declare(finished):
    settings = Project.load(finished).settings.only("split")
    assert settings.split.seed == 3000
    with pytest.raises(AttributeError):
        settings.scorecard  # noqa: B018
