import os
import subprocess
import sys

import pytest

from credit_assets_tests.lenders import applications, cli


def test_no_command_lists_the_commands(capsys):
    with pytest.raises(SystemExit, match="0"):
        cli()
    assert "refresh" in capsys.readouterr().out


@pytest.mark.parametrize("rest", [["run"], ["init", "more.csv"]])
def test_a_file_in_place_of_the_folder_is_named(tmp_path, capsys, rest):
    (file := tmp_path / "loans.csv").touch()
    with pytest.raises(SystemExit, match="2"):
        cli(rest[0], file, *rest[1:])
    assert "loans.csv is a file. Give the project's folder" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_has_gone_is_no_error(tmp_path, unbuffered):
    applications(200).to_csv(tmp_path / "loans.csv", index=False)
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        done = subprocess.run(
            [sys.executable, "-m", "credit_assets.cli", "init", tmp_path, tmp_path / "loans.csv"],
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            stdout=pipe,
            stderr=subprocess.PIPE,
        )
    assert (done.returncode, done.stderr) == (141, b"")
    assert (tmp_path / "credit.yaml").exists()
