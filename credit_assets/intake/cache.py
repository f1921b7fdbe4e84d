"""Work that is done once. Each result is a file, named after all that it was made from."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from credit_assets import __version__
from credit_assets.intake.parsed import Parsed
from credit_assets.project.folder import sha256_of, temporary_path, write_text
from credit_assets.project.settings import short_hash


class Cache:
    """`whole` names the files in `folder` that are as they were left. `used` are those to keep."""

    def __init__(self, folder: Path, whole: set[str]) -> None:
        self._folder, self._whole = folder, whole
        self.used: set[str] = set()

    def has_rows(self, key: object) -> bool:
        return (self._folder / _name(key, "rows")).exists()

    def rows(
        self,
        key: object,
        make: Callable[[], Parsed],
        still_holds: Callable[[Parsed], bool] = lambda _: True,
    ) -> Parsed:
        path = self._use(_name(key, "rows"))
        if (rows := Parsed.load(path)) is None or not still_holds(rows):
            del rows  # Windows replaces no file that is mapped
            make().save(path)
            rows = Parsed.load(path)  # mapped, which frees the memory
        assert rows is not None
        return rows

    def facts(
        self,
        key: object,
        make: Callable[[], Any],
        still_holds: Callable[[Any], bool] = lambda _: True,
    ) -> Any:
        """What `make` returns, by way of JSON."""
        path = self._use(_name(key, "json"))
        with suppress(OSError, ValueError):
            if still_holds(facts := json.loads(path.read_bytes())):
                return facts
        write_text(path, text := json.dumps(make()))
        return json.loads(text)

    def has(self, table: str, digest: str) -> bool:
        """Whether this table is there. If so, it is kept."""
        name = f"{table}-{digest}.parquet"
        if name in self._whole:
            self.used.add(name)
        return name in self._whole

    def write(self, table: str, write: Callable[[Path], None], digest: str | None = None) -> str:
        """Write a table under its digest, by default that of its bytes, and return the digest."""
        draft = temporary_path(self._folder / table)
        write(draft)
        digest = digest or sha256_of(draft)[:16]
        draft.replace(self._use(f"{table}-{digest}.parquet"))
        return digest

    def _use(self, name: str) -> Path:
        self.used.add(name)
        return self._folder / name


def _name(key: object, extension: str) -> str:
    return f"{short_hash(__version__, key)}.{extension}"
