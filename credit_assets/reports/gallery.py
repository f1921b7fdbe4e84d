"""Keeps the page's charts from one refresh to the next, since most of them stay the same."""

import hashlib
import json
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from credit_assets.project.folder import write_text
from credit_assets.reports.document import Chart

_PAINTERS = ("methods/charts/painting.py", "reports/pictures.py", "reports/document.py")


class Gallery:
    """A chart is known by what it shows, and by the code that paints it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._painters = b"".join(
            files("credit_assets").joinpath(p).read_bytes() for p in _PAINTERS
        )
        self._shown: dict[str, str] = {}
        try:
            self._kept = json.loads(path.read_bytes())
        except (OSError, ValueError):
            self._kept = {}

    def svg(self, chart: Chart, narrow: bool = False) -> str:
        content = json.dumps([chart.drawing, chart.wide and not narrow], default=_plain)
        key = hashlib.sha256(self._painters + content.encode()).hexdigest()
        self._shown[key] = self._kept.get(key) or chart.svg(narrow)
        return self._shown[key]

    def save(self) -> None:
        """Only those that were asked for."""
        write_text(self._path, json.dumps(self._shown))


def _plain(part: Any) -> Any:
    return part.tolist() if isinstance(part, np.ndarray | np.generic) else vars(part)
