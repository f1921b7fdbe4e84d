"""Lets `train` and `models` work without changing a live table.

They work in place only where that can change no row. Otherwise they build what they need in a
warehouse of their own, which is thrown away. Either way, a new model is saved in models/.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from credit_assets.engine.build import build
from credit_assets.engine.freshness import Freshness
from credit_assets.engine.run import Run
from credit_assets.progress import Counted
from credit_assets.project.folder import Project
from credit_assets.project.settings import EVERY_SECTION, Settings

# The model in force has its own copy of these, or no live table reads them.
_NOT_LIVE = (
    *("overdue", "reject_inference", "adaptation", "balance", "scorecard", "knock_out_reason"),
    *("seed_scan", "schedules"),
)
LIVE_SECTIONS = tuple(name for name in EVERY_SECTION if name not in _NOT_LIVE)


class _Aside(Project):
    @property
    def warehouse(self) -> Path:
        return super().warehouse / ".trial"


def live_digest(settings: Settings) -> str:
    """Features reach live rows only through the quarantine, and through ids made from them."""
    has_ids = bool(settings.columns.id)
    return settings.digest(*(name for name in LIVE_SECTIONS if name != "features" or not has_ids))


def changes_live_rows(run: Run) -> bool:
    """Whether the files or the settings differ from those behind the live tables."""
    if run.registry.id_in_force() is None or not Freshness(run).to_refresh():
        return False
    files, compared = run.warehouse["inbox_files"], run.warehouse["model_comparison"]
    return not (
        files.exists()
        and compared.exists()
        and compared.notes().get("settings") == live_digest(run.project.settings)
        and files.notes()["as_of"] == str(run.inbox.as_of)
        and all(each in run.inbox.files for each in files.arrow().to_pylist())
        and files.footer().num_rows == len(run.inbox.files)
    )


@contextmanager
def built_aside(run: Run, *names: str, model_name: str | None = None) -> Iterator[Run]:
    """A run whose own warehouse holds these tables, and those that they are built from."""
    live = run.project
    project = _Aside(live.root, live.settings, live.settings_text)
    declared = [stage for stage in run.stages.values() if not stage.sql]
    aside = Run(project, declared, run.inbox, run.progress)
    shutil.rmtree(project.warehouse, ignore_errors=True)  # a killed run's
    try:
        needed = dict.fromkeys(each for last in names for each in _lineage(aside, last))
        for number, name in enumerate(needed, start=1):
            run.progress(Counted(f"Building {name}", number, len(needed)))
            tables = {each: aside.warehouse[each] for each in aside.stages}
            arguments = (aside.stages[name], tables, aside.keys(name), Freshness(aside), False)
            for draft in build(*arguments, model_name=model_name):
                draft.commit()
        yield aside
    finally:
        shutil.rmtree(project.warehouse, ignore_errors=True)


def _lineage(run: Run, last: str) -> list[str]:
    """In the order of building, without optional inputs or training that is merely waited for."""
    needed = {last}
    for name, stage in reversed(run.stages.items()):
        if name in needed:
            needed.update(each for each in stage.inputs if each not in stage.optional)
            needed.update(each for each in stage.after if run.stages[each].refreshed)
    return [name for name in run.stages if name in needed]
