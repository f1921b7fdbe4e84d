"""A project folder, and how files in it are replaced without ever being half-written."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from credit_assets.project.loading import parse_settings, read_settings_text
from credit_assets.project.settings import Settings

SETTINGS_FILE = "credit.yaml"
TEMPORARY_SUFFIX = ".partial"
CTIME_SHOWS_WRITES = os.name != "nt"  # on Windows it is the time of creation


@dataclass(frozen=True)
class Project:
    root: Path
    settings: Settings
    settings_text: str = ""

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        text = read_settings_text(Path(folder) / SETTINGS_FILE)
        return cls(Path(folder).resolve(), parse_settings(text), text)

    @property
    def name(self) -> str:
        return self.settings.name or self.root.name

    @property
    def warehouse(self) -> Path:
        return self.root / "warehouse"

    @property
    def catalog(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def state(self) -> Path:
        """Working files, safe to delete: parsed inbox files, locks and the run history."""
        return self.root / ".state"


def sha256_of(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def temporary_path(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    unique = f"{os.getpid()}-{uuid.uuid4().hex[:8]}"
    return target.with_name(f".{target.name}.{unique}{TEMPORARY_SUFFIX}")


def put_in_place(temporary: Path, target: Path, durable: bool = False) -> None:
    """`durable` is for what can't be rebuilt: a power cut then leaves the old file or the new."""
    if durable:
        _flush(temporary, os.O_RDWR)
    temporary.replace(target)
    if durable and os.name == "posix":
        _flush(target.parent, os.O_RDONLY)


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(target: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path that takes `target`'s place in one step if the block succeeds."""
    temporary = temporary_path(target)
    try:
        yield temporary
        put_in_place(temporary, target, durable)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(target: Path, text: str, durable: bool = False) -> None:
    with replacing(target, durable) as temporary:
        temporary.write_text(text, encoding="utf-8")
