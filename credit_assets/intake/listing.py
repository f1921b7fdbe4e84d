"""Which files credit.yaml's patterns match, and the order in which they supersede each other."""

import glob
import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from credit_assets.errors import InputError, listed, suggestion
from credit_assets.project.folder import CTIME_SHOWS_WRITES, Project, sha256_of
from credit_assets.project.settings import Source, short_hash

JOINS, APPLICATIONS, PERFORMANCE = KINDS = ("joins", "applications", "performance")
SNAPSHOTS = "inbox/.snapshots"  # hidden, so that no pattern matches them
_CLOCK_TICK_NS = 2_000_000_000  # the coarsest that file systems keep
_EXTENSIONS = re.compile(r"(\.[a-z]+)?(\.gz|\.zip)?$")


@dataclass(frozen=True)
class InboxFile:
    path: Path
    name: str  # as messages and tables show it
    kind: str
    source: Source

    def signature(self) -> list[int]:
        """Changes with every write: a copy that restores the modified time still moves ctime."""
        try:
            status = self.path.stat()
        except OSError:
            return []
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@dataclass(frozen=True)
class SeenFile:
    """A file's hash, and the signature that it had when hashed."""

    file: InboxFile
    signature: list[int]
    sha256: str
    at_rest: bool  # if not, a second write in the same tick could leave the signature as it is

    @property
    def record(self) -> list[Any] | None:
        return [self.signature, self.sha256] if self.at_rest else None

    def check_unchanged(self) -> None:
        if self.file.signature() != self.signature:
            raise InputError(
                f"{self.file.name} changed while it was being read. Wait until it is written in "
                "full, then run again."
            )


def look_at(file: InboxFile, record: list[Any] | None) -> SeenFile:
    """Hash the file, unless `record`, from an earlier look, still holds."""
    now, signature = time.time_ns(), file.signature()
    if record and record[0] == signature and CTIME_SHOWS_WRITES:
        return SeenFile(file, signature, record[1], at_rest=True)
    try:
        sha256 = sha256_of(file.path)
    except OSError as error:
        raise InputError(
            f"{file.name} can't be opened ({error.strerror}). Check that it is there and readable."
        ) from None
    at_rest = bool(signature) and abs(now - signature[-1]) > _CLOCK_TICK_NS
    seen = SeenFile(file, signature, sha256, at_rest)
    seen.check_unchanged()
    return seen


def is_passed_over(name: str) -> bool:
    """Hidden files, and the lock files that Office leaves beside an open document."""
    return name.startswith((".", "~$")) or name.casefold() in ("thumbs.db", "desktop.ini")


def natural_order(name: str) -> tuple[list[str | int], ...]:
    """Sorts by the file's name without its extension, with digits as numbers; then by its path.

    >>> sorted(["march-fixed.csv", "v10.csv", "march.csv.gz", "v2.csv"], key=natural_order)
    ['march.csv.gz', 'march-fixed.csv', 'v2.csv', 'v10.csv']
    """
    stem = _EXTENSIONS.sub("", Path(name).name.casefold(), count=1)
    return tuple(
        [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", text))]
        for text in (stem, name)
    )


def matched_files(project: Project) -> list[InboxFile]:
    """In the order of `KINDS`, each with the file that wins a shared key last."""
    files = []
    for kind in KINDS:
        found = [
            InboxFile(project.root / name, name, kind, source)
            for source in getattr(project.settings, kind)
            for name in {n for pattern in source.files for n in _matches(project.root, pattern)}
        ]
        uses = Counter(file.name for file in found)
        for file in sorted(found, key=lambda file: natural_order(file.name)):
            part = file.source.sheet or ", ".join(getattr(file.source, "key", []))
            by_part = uses[file.name] > 1 and part
            files.append(replace(file, name=f"{file.name} [{part}]") if by_part else file)
        files += _snapshots(project, kind)
    return files


def _snapshots(project: Project, kind: str) -> Iterator[InboxFile]:
    """Each is named after its query, so that an edited query never passes for pulled."""
    queries = [source for source in getattr(project.settings, kind) if source.database]
    for number, source in enumerate(queries, 1):
        variable = source.database.env
        stem = f"{kind}-{short_hash(variable, source.query, source.decimal)}"
        name = f"{variable} [{kind}{f' {number}' * (len(queries) > 1)}]"
        yield InboxFile(project.root / SNAPSHOTS / f"{stem}.parquet", name, kind, source)


def check_matches(project: Project, files: list[InboxFile]) -> list[str]:
    """Refuse a missing file or one read twice, and return warnings about the rest."""
    for (kind, name), uses in Counter((file.kind, file.name) for file in files).items():
        if uses > 1:
            raise InputError(
                f"{name} matches {uses} sources under `{kind}` in credit.yaml. "
                "Narrow their `files` patterns, so that it matches one."
            )
    present = _matches(project.root, "inbox/**/*")
    taken = {file.path for file in files}
    strays = sorted(name for name in present if project.root / name not in taken)
    warnings = []
    for kind, pattern in _empty_patterns(project):
        problem = f"credit.yaml, {kind}.files: no file matches '{pattern}'."
        # A new lender has a pattern for performance files before the first one arrives.
        if kind != PERFORMANCE or not glob.has_magic(pattern):
            nearest = f" {suggestion(pattern, strays)}" if strays else ""
            raise InputError(f"{problem} Put the file there, or correct the pattern.{nearest}")
        warnings.append(problem)
    if strays:
        warnings.append(f"Not read, since no source in credit.yaml matches: {listed(strays)}.")
    return warnings


def _empty_patterns(project: Project) -> Iterator[tuple[str, str]]:
    for kind in KINDS:
        for source in getattr(project.settings, kind):
            yield from ((kind, p) for p in source.files if not _matches(project.root, p))


def _matches(root: Path, pattern: str) -> list[str]:
    names = [pattern]  # a file's own name may hold brackets
    if not os.path.lexists(root / pattern):
        # Windows tools write .CSV as readily as .csv.
        either_case = re.sub(
            r"(\.[A-Za-z]+)+$",
            lambda end: re.sub(r"\w", lambda c: f"[{c[0].lower()}{c[0].upper()}]", end[0]),
            pattern,
        )
        # Unlike Path.glob, this takes absolute patterns, and passes over hidden folders.
        names = glob.glob(either_case, root_dir=root, recursive=True)  # noqa: PTH207
    paths = map(Path, names)
    return [p.as_posix() for p in paths if not is_passed_over(p.name) and not (root / p).is_dir()]
