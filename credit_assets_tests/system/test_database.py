"""Applications from a real PostgreSQL, against the same rows in a CSV."""

import pytest
import sqlalchemy as sa

from credit_assets.errors import InputError
from credit_assets.intake.inbox import pull_databases, take_inbox
from credit_assets.project.folder import Project
from credit_assets_tests.lenders import (
    applications,
    assert_same_tables,
    model_id,
    stored_files,
    table,
    write_lender,
    write_settings,
)
from credit_assets_tests.system.processes import COMMAND, postgres, project_ui, succeed, wait_for

pytestmark = pytest.mark.system

PASSWORD = "hunter2"
TYPES = {"day": sa.Date, "amount": sa.Numeric(12, 2), "bureau": sa.REAL}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with postgres(tmp_path_factory.mktemp("postgres")) as url:
        yield sa.make_url(url).set(password=PASSWORD)


@pytest.fixture(params=["postgresql+psycopg", "postgresql+psycopg2"])
def database(request, server, monkeypatch):
    url = server.set(drivername=request.param)
    monkeypatch.setenv("LOANS_URL", url.render_as_string(hide_password=False))
    with sa.create_engine(server, isolation_level="AUTOCOMMIT").connect() as connection:
        applications().to_sql("loans", connection, index=False, if_exists="replace", dtype=TYPES)
        yield connection


def sources(query="select * from loans where id like 'A%';"):
    return [{"database": {"env": "LOANS_URL"}, "query": query}]


def pull(folder):
    pull_databases(Project.load(folder), print, again=True)
    return take_inbox(Project.load(folder))


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_it_gives_the_csvs_model_and_the_schedule_picks_up_new_rows(database, finished, tmp_path):
    folder = write_lender(tmp_path / "lender", applications=sources())
    (folder / "inbox/applications.csv").unlink()
    succeed(COMMAND, "run", folder)
    assert model_id(folder) == model_id(finished)
    assert_same_tables(folder, finished)

    before = stored_files(folder)
    database.exec_driver_sql("update loans set amount = amount where housing = 'own'")  # moves them
    assert "Nothing new" in succeed(COMMAND, "refresh", folder).stdout
    assert stored_files(folder) == before

    database.exec_driver_sql(
        "insert into loans (id, day, decision, bureau) values ('ANEW', '2024-06-20', 'rejected', 5)"
    )
    with project_ui(folder) as ui:
        ui.wait_until_up_to_date()
        assert stored_files(folder) == before
        write_settings(folder, applications=sources(), schedules={"refresh": "* * * * *"})
        runs = wait_for(lambda: ui.runs(schedule_name="refresh_schedule"), "the schedule")
        assert ui.outcome(runs[0]["id"]) == "SUCCESS"
    assert "ANEW" in set(table(folder, "scores")["application_id"])
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in written if PASSWORD.encode() in path.read_bytes()]


def test_a_time_keeps_the_day_that_the_database_shows(database, tmp_path):
    expected = take_inbox(Project.load(write_lender(tmp_path))).vintage_digests
    database.exec_driver_sql(
        "alter table loans alter day type timestamptz using day + time '23:30'"
    )
    write_settings(tmp_path, applications=sources())
    assert pull(tmp_path).vintage_digests == expected


@pytest.mark.parametrize(
    ("column", "said"),
    [
        ("case when id > 'A02900' then housing::int end", "InvalidTextRepresentation"),
        ("case when id > 'A02900' then pg_terminate_backend(pg_backend_pid()) end", "broke off"),
        ("nothing_like_it", "UndefinedColumn|column … does not exist"),
    ],
)
def test_a_failed_pull_keeps_the_last_and_quotes_no_cell(database, tmp_path, column, said):
    database.exec_driver_sql("drop function if exists extra")
    function = "create or replace function extra(id text, housing text) returns text as $$ begin "
    database.exec_driver_sql(function + "return null; end $$ language plpgsql")
    folder = write_lender(tmp_path, applications=sources("select *, extra(id, housing) from loans"))
    before = pull(folder).digest
    database.exec_driver_sql(function + f"return {column}; end $$ language plpgsql")
    with pytest.raises(InputError, match=said) as error:
        pull(folder)
    assert '"' not in str(error.value)
    assert take_inbox(Project.load(folder)).digest == before


def test_a_refused_login_and_a_writing_query_say_why(database, server, tmp_path, monkeypatch):
    query = "with gone as (delete from loans returning *) select * from gone"
    with pytest.raises(InputError, match="the query failed"):
        pull(write_lender(tmp_path, applications=sources(query)))
    assert database.exec_driver_sql("select count(*) from loans").scalar() == 3000
    monkeypatch.setenv("LOANS_URL", server.set(username=PASSWORD).render_as_string(False))
    with pytest.raises(InputError, match=r"can't be reached .*role … does not exist") as error:
        pull(tmp_path)
    assert PASSWORD not in str(error.value)
