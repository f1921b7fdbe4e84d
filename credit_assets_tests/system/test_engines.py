"""The exports in PostgreSQL, MariaDB and JPMML, each against `score`."""

import getpass
import tempfile
from contextlib import closing

import pandas as pd
import pyarrow as pa
import pytest

from credit_assets.models.export import exported
from credit_assets.models.model import Model
from credit_assets_tests.models.export import models
from credit_assets_tests.system.processes import (
    finish,
    free_port,
    postgres,
    started,
    succeed,
    wait_for,
)

pytestmark = pytest.mark.system


def in_database(connection, kind, quote, single):
    def column_type(each):
        if pa.types.is_decimal(each.type):
            return f"DECIMAL({each.type.precision}, {each.type.scale})"
        types = {"float": single, "double": "DOUBLE PRECISION", "bool": "BOOLEAN"}
        if each.name in ("day", "born"):
            return "DATE"
        return "BIGINT" if pa.types.is_integer(each.type) else types.get(str(each.type), "TEXT")

    def run(model, rows):
        rows = models.numbered(rows)
        columns = ", ".join(f"{quote}{c.name}{quote} {column_type(c)}" for c in rows.schema)
        insert = f"INSERT INTO applications VALUES ({', '.join(['%s'] * rows.num_columns)})"
        with connection.cursor() as cursor:
            cursor.execute("DROP TABLE IF EXISTS applications")
            cursor.execute(f"CREATE TABLE applications ({columns})")
            cursor.executemany(insert, [list(row.values()) for row in rows.to_pylist()])
            cursor.execute(exported(model, kind))
            names = [column[0] for column in cursor.description]
            return pd.DataFrame(list(cursor.fetchall()), columns=names).sort_values("place")

    return run


@pytest.fixture(scope="module")
def in_postgres(tmp_path_factory):
    import psycopg2

    with (
        postgres(tmp_path_factory.mktemp("postgres")) as url,
        closing(psycopg2.connect(url.replace("+psycopg2", ""))) as connection,
    ):
        connection.autocommit = True
        yield in_database(connection, "postgres", '"', "REAL")


@pytest.fixture(scope="module")
def in_mariadb(tmp_path_factory):
    import pymysql

    port, log = free_port(), tmp_path_factory.mktemp("mariadb") / "server.log"
    with tempfile.TemporaryDirectory() as data:
        own = ["--no-defaults", f"--datadir={data}", f"--user={getpass.getuser()}"]
        succeed("mariadb-install-db", *own, "--auth-root-authentication-method=normal")
        listening = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={data}/socket"]
        with started("/usr/sbin/mariadbd", *own, *listening, log=log):
            ping = ["mariadb-admin", "--no-defaults", "-h127.0.0.1", f"-P{port}", "-uroot", "ping"]
            wait_for(lambda: finish(*ping).returncode == 0, "MariaDB", seconds=120)
            with pymysql.connect(host="127.0.0.1", port=port, user="root") as connection:
                connection.cursor().execute("CREATE DATABASE risk CHARACTER SET utf8mb4")
                connection.select_db("risk")
                yield in_database(connection, "mysql", "`", "FLOAT")


@pytest.fixture(scope="module")
def in_pmml():
    from jpmml_evaluator import make_backend, make_evaluator

    backend = make_backend("jpype")

    def run(model, rows):
        """Each value goes in as its text, as in a request or a CSV file."""
        evaluator = make_evaluator(exported(model, "pmml").encode(), backend).verify()
        texts = pa.table([column.cast(pa.string()) for column in rows.columns], rows.column_names)
        return pd.DataFrame([evaluator.evaluate(row) for row in texts.to_pylist()])

    return run


@pytest.fixture(params=["in_postgres", "in_mariadb", "in_pmml"])
def engine(request):
    return request.getfixturevalue(request.param)


def test_boundary_cases(engine, tmp_path):
    for model in (models.model_with(), Model.read(models.RELEASED)):
        models.check_boundary_cases(engine, model, tmp_path)


def test_a_newly_trained_models_boundary_cases(engine, finished, tmp_path):
    (saved,) = (finished / "models").glob("*/model.json")
    models.check_boundary_cases(engine, Model.read(saved), tmp_path)


@pytest.mark.parametrize("case", models.AWKWARD)
def test_awkward_values(engine, case, tmp_path):
    models.check_awkward_values(engine, case, tmp_path)


def test_formulas(engine, request, tmp_path):
    is_pmml = request.node.callspec.params["engine"] == "in_pmml"
    models.check_formulas(
        engine, models.FORMULAS | ({} if is_pmml else models.BEYOND_PMML), tmp_path
    )
