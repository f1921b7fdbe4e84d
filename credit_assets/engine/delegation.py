"""A run that holds the project lets its own steps on other machines work on it.

They get the run's view of the settings and the inbox, and each holds a lock while it works.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from credit_assets.project.folder import write_text

_DELEGATED = "delegated"
MOST_STARTS = 3


def delegate(state: Path, run_id: str, view: str) -> None:
    write_text(state / _DELEGATED / run_id / "view.json", view)


@contextmanager
def as_delegate(state: Path, run_id: str, step: str) -> Iterator[str]:
    """Yield the run's view, for as long as one step works."""
    folder = state / _DELEGATED / run_id
    starts = len(list(folder.glob(f"{step}.*.started")))
    if starts >= MOST_STARTS:
        raise OSError(
            f"The step {step} was started {starts} times and never finished. Its process may have "
            "run out of memory: see the worker's log"
        )
    name = f"{step}.{uuid.uuid4().hex}"
    with FileLock(folder / f"{name}.lock"):
        if not (folder / "view.json").exists():
            raise RuntimeError(f"Run {run_id} has ended, or is not a run of {state.parent}.")
        (folder / f"{name}.started").touch()
        yield (folder / "view.json").read_text(encoding="utf-8")


def recall_steps(state: Path) -> None:
    """Turn away the steps of earlier runs, and wait for any that have outlived their run."""
    for folder in (state / _DELEGATED).glob("*"):
        (folder / "view.json").unlink(missing_ok=True)
        for lock in folder.glob("*.lock"):
            with FileLock(lock):
                pass
        shutil.rmtree(folder, ignore_errors=True)
