"""How work says where it is, and how the command line shows that."""

import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Lock
from typing import Self

Progress = Callable[[str], None]
_BAR = 24  # characters


class Counted(str):
    """A line of progress that also knows how much of its stage is left.

    >>> Counted("Reading files", 3, 70, "march.csv")
    'Reading files: march.csv (3 of 70)'
    """

    stage: str
    number: int
    total: int

    def __new__(cls, stage: str, number: int, total: int, detail: str = "") -> Self:
        line = super().__new__(cls, f"{stage}{detail and ': '}{detail} ({number} of {total})")
        line.stage, line.number, line.total = stage, number, total
        return line


class Display:
    """One bar on a terminal, and elsewhere a line for each stage.

    An empty message clears the bar, and one that ends in a newline stays on the screen.
    """

    def __init__(self) -> None:
        self._lock, self._last = Lock(), ("", 0)

    def __call__(self, message: str) -> None:
        shown = self._on_terminal if sys.stderr.isatty() else self._line
        with self._lock, suppress(BrokenPipeError):  # the work goes on, though nobody watches
            sys.stderr.write(shown(message))
            sys.stderr.flush()

    def _line(self, message: str) -> str:
        if not isinstance(message, Counted):
            self._last = ("", 0)
            return message if not message or message.endswith("\n") else f"{message}\n"
        last, self._last = self._last, (message.stage, message.total)
        return "" if last == self._last else f"{message}\n"

    def _on_terminal(self, message: str) -> str:
        if message.endswith("\n"):
            return f"\r\033[2K{message}"  # an echoed ^C has moved the cursor
        width = max(shutil.get_terminal_size().columns - 1, 1)
        if isinstance(message, Counted):
            filled = _BAR * (message.number - 1) // message.total
            text, _, count = f"[{'#' * filled:-<{_BAR}}] {message}".rpartition(" (")
            message = f"{text[: max(width - len(count) - 2, 0)]} ({count}"
        return f"\033[2K{message[:width]}\r"
