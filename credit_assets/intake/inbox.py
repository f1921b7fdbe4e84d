"""Takes in a project's files, and remembers the result until a file or a setting changes.

Everything kept is named after its content, and the manifest that lists it is replaced last. So
whenever a run is killed, the next finds either the old manifest or the new one, and both are true.
"""

import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from filelock import FileLock

from credit_assets.intake.listing import SeenFile, check_matches, look_at, matched_files
from credit_assets.intake.threads import in_threads
from credit_assets.progress import Progress
from credit_assets.project.folder import Project, write_text
from credit_assets.project.months import current_month
from credit_assets.project.settings import CARRYING_SECTIONS, short_hash

_MANIFEST = "manifest.json"
_TAKEN_IN = "taken_in"
SECTIONS = (
    *("vintages", "as_of", "accept_incomplete", "applications", "performance", "columns"),
    *("joins", "decisions", "exclude", "labels", *CARRYING_SECTIONS),
)


@dataclass(frozen=True)
class Inbox:
    """The settled content of a project's files. Its paths are good until they next change."""

    folder: Path
    files: list[dict[str, Any]]  # a row for each file, with counts that add up to its `lines`
    vintage_digests: dict[date, str]
    performance_digests: dict[date, str]  # by vintage
    quarantine: Path
    as_of: date
    messages: list[str]
    warnings: list[str]

    def applications(self, month: date) -> Path:
        return self.folder / f"applications-{self.vintage_digests[month]}.parquet"

    def performance(self, month: date) -> Path:
        return self.folder / f"performance-{self.performance_digests[month]}.parquet"

    @property
    def digest(self) -> str:
        """Changes when anything here does."""
        tables = [*self.vintage_digests.values(), *self.performance_digests.values()]
        said = [self.as_of, self.messages, self.warnings]
        return short_hash(self.files, tables, self.quarantine.name, said)


def inbox_fingerprint(project: Project) -> str:
    """Changes when a matched file comes, goes or is written to, or the settings or the month do."""
    files = [(file.name, file.signature()) for file in matched_files(project)]
    months = [current_month(), project.settings.vintages.months]
    return short_hash(files, months, project.settings.digest(*SECTIONS))


def is_taken_in(project: Project) -> bool:
    """Whether the inbox has been parsed as it now stands, so that taking it costs nothing."""
    marker = project.state / _TAKEN_IN
    return marker.exists() and marker.read_text() == inbox_fingerprint(project)


def pull_databases(project: Project, progress: Progress, again: bool) -> None:
    """Run the queries that have no snapshot yet or, `again`, all."""
    queries = [file for file in matched_files(project) if file.source.database]
    if wanted := [query for query in queries if again or not query.path.exists()]:
        from credit_assets.intake.snapshots import pull  # brings SQLAlchemy and Arrow with it

        with FileLock(project.state / "pull.lock"):
            pull(project, wanted, progress, reading=FileLock(project.state / "intake" / "lock"))


def take_inbox(project: Project, progress: Progress | None = None) -> Inbox:
    """Parse the files that changed and settle them all, or raise an InputError."""
    fingerprint, files = inbox_fingerprint(project), matched_files(project)
    warnings = check_matches(project, files)
    folder, settings = project.state / "intake", project.settings
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        old = _read_manifest(folder)
        seen = in_threads(lambda file: look_at(file, old["seen"].get(file.name)), files)
        contents = [(each.file.name, each.sha256) for each in seen]
        new: dict[str, Any] = old | {
            "seen": {each.file.name: each.record for each in seen},
            "key": short_hash(
                settings.digest(*SECTIONS), settings.vintages.months, current_month(), contents
            ),
        }
        whole = {name for name, size in old["sizes"].items() if _size(folder / name) == size}
        if new["key"] != old["key"] or whole != set(old["sizes"]):
            new |= _settle(folder, project, seen, whole, progress or (lambda _: None))
        if new != old:
            write_text(folder / _MANIFEST, json.dumps(new))
        for path in folder.iterdir():
            if path.name not in new["sizes"] and path.name not in (_MANIFEST, "lock"):
                path.unlink()
    write_text(project.state / _TAKEN_IN, fingerprint)
    result = new["settled"]
    return Inbox(
        folder,
        result["files"],
        _by_month(result["vintages"]),
        _by_month(result["performance"]),
        folder / f"quarantine-{result['quarantine']}.parquet",
        date.fromisoformat(result["as_of"]),
        result["messages"],
        [*result["warnings"], *warnings],
    )


def _settle(
    folder: Path,
    project: Project,
    seen: list[SeenFile],
    whole: set[str],
    progress: Progress,
) -> dict[str, Any]:
    # These bring pandas and Arrow with them.
    from credit_assets.intake.cache import Cache
    from credit_assets.intake.settling import Settling

    cache = Cache(folder, whole)
    result = Settling(cache, project.settings, seen, progress).run()
    return {"settled": result, "sizes": {name: _size(folder / name) for name in cache.used}}


def _by_month(digests: dict[str, str]) -> dict[date, str]:
    return {date.fromisoformat(month): digest for month, digest in digests.items()}


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        return {part: manifest[part] for part in ("seen", "key", "sizes", "settled")}
    except (OSError, ValueError, KeyError, TypeError):
        return {"seen": {}, "key": None, "sizes": {}}


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.exists() else None
