import io
import json
import re
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from credit_assets import InputError, Scorecard

TABLE = 'new "apps"; --'


def in_duckdb(sql, rows):
    with duckdb.connect() as database:
        return database.register(TABLE, rows).execute(sql).df()


def in_sqlite(sql, rows):
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql(TABLE, database, index=False)
        return pd.read_sql(sql, database)


databases = pytest.mark.parametrize("run", [in_duckdb, in_sqlite])


def assert_same_results(card, rows, result):
    for name, expected in card.score_frame(rows, feature_points=True).items():
        found, expected = (c.astype(object).fillna("").tolist() for c in (result[name], expected))
        assert found == expected, name


@databases
def test_sql_gives_pythons_results_on_every_row(card, loans, run):
    X = loans[0]
    edges = card.boundary_cases()[card.features_].query("branch != 'unseen level'")
    edges = edges.assign(owner=True, branch=edges["branch"].astype(float))
    extremes = X.head(3).assign(dti=[np.inf, -np.inf, -0.0], branch=[9, -0.0, None])
    for rows in (X, pd.concat([edges, extremes]), card.boundary_cases()[card.features_]):
        result = run(card.to_sql(TABLE), rows)
        assert_same_results(card, rows, result)
        assert len(result.columns) == len(rows.columns) + len(card.features_) + 7


def test_the_sql_is_one_select_without_mathematical_functions(card):
    sql = card.to_sql("risk.apps")
    assert sql.startswith("SELECT")
    assert ";" not in sql
    assert 'FROM "risk"."apps"' in sql
    assert set(re.findall(r"(\w+)\(", sql)) == {"CAST"}


def test_nan_in_duckdb_is_missing(card, loans):
    rows = loans[0].head(2).assign(income=np.nan, branch=np.nan)
    table = pa.table({name: pa.array(rows[name].tolist()) for name in ("income", "branch")})
    for name in rows.columns.difference(table.column_names):
        table = table.append_column(name, pa.array(rows[name]))
    assert table["income"].null_count == 0
    assert_same_results(card, rows, in_duckdb(card.to_sql(TABLE), table))


@databases
def test_input_columns_named_like_the_outputs_change_nothing(loans, run):
    X, y, _ = loans
    X = X.rename(columns={"income": "points", "dti": "pd", "branch": "job_points"})
    card = Scorecard().fit(X, y)
    rows = X.head(200).assign(reason_1="job", UNSEEN=1, pd_points=-7)
    assert_same_results(card, rows, run(card.to_sql(TABLE), rows))
    assert {"pd", "expected_pd"} < set(card.boundary_cases())


@databases
def test_a_value_on_a_long_cut_falls_on_the_same_side(run):
    # SQLite 3.40 reads the first three, as they are printed, one float too high or too low.
    cuts = sorted([0.002877, 0.005754, 0.011227, 0.1 + 0.2, -1e-7, 2 / 3, 1e22, 123456.78901234567])
    x = np.concatenate([cuts, np.nextafter(cuts, -np.inf)])
    rows = pd.DataFrame({"x": x})
    weight = np.random.default_rng(0).uniform(1, 30, 32)
    card = Scorecard(cuts={"x": cuts}).fit(pd.concat([rows, rows]), np.repeat([0, 1], 16), weight)
    assert_same_results(card, rows, run(card.to_sql(TABLE), rows))


@databases
@pytest.mark.parametrize("features", [1, 60])
def test_the_smallest_and_a_wide_scorecard_run(run, features):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, features)) * (features > 1)).add_prefix("x")
    card = Scorecard(keep=list(X)).fit(X, rng.random(300) < 0.3)
    assert_same_results(card, X, run(card.to_sql(TABLE), X))


def test_a_reloaded_model_is_the_same_model(card, loans):
    rewritten = json.dumps(json.loads(card.to_json()), sort_keys=True).replace("600.0", "600")
    for text in (card.to_json(), rewritten):
        reloaded = Scorecard.from_json(text)
        pd.testing.assert_frame_equal(reloaded.boundary_cases(), card.boundary_cases())
        pd.testing.assert_frame_equal(reloaded.table_, card.table_)
        assert reloaded.to_sql("t") == card.to_sql("t")
        assert (reloaded.dropped_, reloaded.get_params()) == (card.dropped_, card.get_params())


def test_numpy_parameters_and_numbered_columns_survive_json(loans):
    X, y = loans[0][["dti", "branch"]].set_axis([0, 1], axis=1), loans[1]
    card = Scorecard(max_bins=np.int64(3), cuts={0: np.array([0.5])}, categorical={1}).fit(X, y)
    assert (Scorecard.from_json(card.to_json()).points(X) == card.points(X)).all()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "damaged: it is not valid JSON"),
        (lambda text: "[]", "no scorecard"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 3'), "3, .* newer"),
        (lambda text: text.replace('"pdo": 20.0', '"pdo": 21.0'), "damaged or was edited"),
        (lambda text: text.replace('"features"', '"feature"'), "damaged or was edited"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_by_name(card, damage, message):
    with pytest.raises(InputError, match=f"^card.json .*{message}"):
        Scorecard.from_json(damage(card.to_json()), source="card.json")


def test_boundary_cases_reach_every_bin_and_survive_a_csv_file(card):
    cases = card.boundary_cases()
    for name, bins in card.bins_.items():
        assert set(bins.codes(cases[name])) >= set(range(len(bins)))
    assert set(card.bins_["dti"].cuts) < set(cases["dti"])
    lowest = card.table_.groupby("feature")["points"].min().sum()
    assert cases.set_index("case").loc["lowest score", "points"] == lowest
    read = pd.read_csv(io.StringIO(cases.to_csv()), keep_default_na=False, na_values=[""])
    assert (card.points(read) == cases["points"]).all()
