import sys
from unittest.mock import Mock

import pytest

from credit_assets.cli import main
from credit_assets.errors import InputError
from credit_assets.progress import Counted, Display


def test_off_a_terminal_each_stage_is_one_line(capsys):
    show = Display()
    for number in range(1, 71):
        show(Counted("Reading files", number, 70, f"{number}.csv"))
    for message in (Counted("Building a", 1, 2), Counted("Building b", 2, 2), "", "Kept.\n"):
        show(message)
    assert capsys.readouterr().err.splitlines() == [
        "Reading files: 1.csv (1 of 70)",
        "Building a (1 of 2)",
        "Building b (2 of 2)",
        "Kept.",
    ]


def test_on_a_terminal_a_bar_shows_what_is_done_and_fits_the_line(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "50")
    Display()(Counted("Building scores", 4, 12))
    assert capsys.readouterr().err == f"\033[2K[{'#' * 6}{'-' * 18}] Building sco (4 of 12)\r"


@pytest.mark.parametrize("stop", [KeyboardInterrupt, InputError("No such file.")])
def test_a_last_word_wipes_the_bar(capsys, monkeypatch, tmp_path, stop):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr("credit_assets.commands.run", Mock(side_effect=stop))
    main(["run", str(tmp_path)])
    assert capsys.readouterr().err.startswith(("\r\033[2KInterrupted.", "\r\033[2Kerror: No such"))
