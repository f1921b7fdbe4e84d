import pytest

from credit_assets_tests.lenders import cli, write_lender


@pytest.mark.parametrize("name", ["scores", "Scores", "Vintage_Curves", "Roll_Rates"])
def test_a_sql_model_may_not_hide_behind_another_table(tmp_path, capsys, name):
    (write_lender(tmp_path) / "dbt_like_sql").mkdir()
    (tmp_path / "dbt_like_sql" / f"{name}.sql").write_text("select 1 as one")
    assert cli("refresh", tmp_path) == 2
    assert f"already is a table called {name.lower()}" in capsys.readouterr().err
