"""A run that holds the project lends it to its own steps on other machines.

They get the run's view of the settings and the inbox, and each holds a lock while it works.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from credit_assets.project.folder import write_text

_LOANS = "lent"


def lend(state: Path, run_id: str, view: str) -> None:
    write_text(state / _LOANS / run_id / "view.json", view)


@contextmanager
def borrow(state: Path, run_id: str) -> Iterator[str]:
    """Yield the run's view, for as long as one step works."""
    loan = state / _LOANS / run_id
    with FileLock(loan / f"{uuid.uuid4().hex}.lock"):
        if not (loan / "view.json").exists():
            raise RuntimeError(f"Run {run_id} has ended, or is not a run of {state.parent}.")
        yield (loan / "view.json").read_text(encoding="utf-8")


def recall_steps(state: Path) -> None:
    """Turn away the steps of earlier runs, and wait for any that have outlived their run."""
    for loan in (state / _LOANS).glob("*"):
        (loan / "view.json").unlink(missing_ok=True)
        for lock in loan.glob("*.lock"):
            with FileLock(lock):
                pass
        shutil.rmtree(loan, ignore_errors=True)
