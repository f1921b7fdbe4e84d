"""The work behind `take_inbox`, which is imported only when something has changed."""

import hashlib
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from credit_assets import __version__
from credit_assets.intake import application_file, join_file, performance_file
from credit_assets.intake.applications import Applications
from credit_assets.intake.joining import ApprovedLoans
from credit_assets.intake.joins import Joins
from credit_assets.intake.ledger import FATES, Account, Remarks, rows_of
from credit_assets.intake.listing import APPLICATIONS, JOINS, PERFORMANCE, InboxFile, SeenFile
from credit_assets.intake.parsed import Parsed
from credit_assets.intake.performance import Panel, write_performance
from credit_assets.intake.threads import WORKERS, in_threads
from credit_assets.intake.vintages import Vintages
from credit_assets.project.settings import Settings, short_hash

_LARGE_FILE_BYTES = 50_000_000  # such files are parsed one at a time, to spare memory


class Settling:
    def __init__(
        self,
        folder: Path,
        settings: Settings,
        seen: Sequence[SeenFile],
        whole: set[str],
        progress: Callable[[str], None],
    ) -> None:
        """`whole` names the finished files in `folder` that can be used again."""
        self._folder, self._settings, self._seen = folder, settings, seen
        self._whole, self._progress = whole, progress
        self._remarks = Remarks()
        self._accounts: list[Account] = []
        self.used: set[str] = set()

    def run(self) -> dict[str, Any]:
        """Write the finished files, and return what an `Inbox` is made from."""
        digests, latest, loans = self._settle_applications()
        as_of, performance = self._settle_performance(loans, latest)
        del loans
        pa.default_memory_pool().release_unused()  # for the stages that follow
        counts = [{name: a.counts[name] for name in ("lines", *FATES)} for a in self._accounts]
        return {
            "files": [
                {"file": seen.file.name, "kind": seen.file.kind, "sha256": seen.sha256, **count}
                for seen, count in zip(self._seen, counts, strict=True)
            ],
            "vintages": digests,
            "performance": performance,
            "quarantine": self._keep("quarantine", self._write_quarantine),
            "as_of": as_of.isoformat(),
            "messages": self._remarks.messages,
            "warnings": self._remarks.warnings,
        }

    def _read_applications(self) -> Applications:
        settings, fields = self._settings, application_file.application_fields(self._settings)
        joined = [seen for seen in self._seen if seen.file.kind == JOINS]
        parse = partial(join_file.parse, wanted=fields)
        joins = Joins(
            settings.joins, [seen.file for seen in joined], *self._parse(JOINS, parse, fields)
        )
        # An application file's rows depend on the files that are joined to it.
        contents = [(seen.file.name, seen.sha256) for seen in joined]
        read = [application_file.settings_read(settings), settings.sections("joins"), contents]
        parse = partial(application_file.parse, settings=settings, joins=joins)
        applications = Applications(
            *self._parse(APPLICATIONS, parse, read), settings, self._remarks
        )
        joins.tell(applications, fields, self._remarks)
        return applications

    def _settle_applications(self) -> tuple[dict[str, str], date, ApprovedLoans | None]:
        applications = self._read_applications()
        vintages = Vintages(applications, self._remarks)
        names = [f"applications-{digest}.parquet" for digest in vintages.digests]
        self.used.update(names)
        in_threads(
            lambda place: vintages.write(place, self._folder / names[place]),
            [place for place, name in enumerate(names) if name not in self._whole],
        )
        has_performance = any(seen.file.kind == PERFORMANCE for seen in self._seen)
        return (
            dict(zip(map(date.isoformat, applications.months), vintages.digests, strict=True)),
            applications.latest_month,
            ApprovedLoans(applications, vintages) if has_performance else None,
        )

    def _settle_performance(self, loans: ApprovedLoans | None, latest: date) -> tuple[date, str]:
        if loans is None:
            empty = self._keep("performance", lambda path: write_performance(path, iter(())))
            return self._settings.as_of or latest, empty
        parse = partial(performance_file.parse, settings=self._settings)
        read = performance_file.settings_read(self._settings)
        panel = Panel(*self._parse(PERFORMANCE, parse, read), loans, self._settings, self._remarks)
        as_of = self._settings.as_of or panel.as_of or latest
        return as_of, self._keep("performance", lambda path: panel.write(path, as_of))

    def _parse(
        self, kind: str, parse: Callable[[InboxFile], Parsed], read: object
    ) -> tuple[list[Parsed], list[Account]]:
        """`read` is all that `parse` depends on, apart from the file and its source."""
        files = [seen for seen in self._seen if seen.file.kind == kind]

        def parse_once(seen: SeenFile) -> Parsed:
            file = seen.file
            options = file.source.model_dump(exclude={"files"})
            extensions = [suffix.lower() for suffix in file.path.suffixes[-2:]]
            stem = self._folder / short_hash(__version__, seen.sha256, extensions, options, read)
            self.used.update(path.name for path in Parsed.paths(stem))
            if (parsed := Parsed.load(stem)) is None:
                self._progress(f"Reading {file.name}")
                try:
                    parsed = parse(file)
                finally:
                    seen.check_unchanged()  # which explains any other error
                parsed.save(stem)
                parsed = Parsed.load(stem) or parsed  # mapped, which frees the memory
            return parsed

        large = any(seen.signature[0] > _LARGE_FILE_BYTES for seen in files)
        parsed = in_threads(parse_once, files, 1 if large else WORKERS)
        pa.default_memory_pool().release_unused()
        accounts = [Account.open(seen.file.name, p) for seen, p in zip(files, parsed, strict=True)]
        self._accounts += accounts
        return parsed, accounts

    def _keep(self, table: str, write: Callable[[Path], None]) -> str:
        """Write a table under the digest of its bytes, and return that."""
        draft = self._folder / f"{table}.draft"
        write(draft)
        with draft.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()[:16]
        self.used.add(draft.replace(self._folder / f"{table}-{digest}.parquet").name)
        return digest

    def _write_quarantine(self, path: Path) -> None:
        tables = [
            account.quarantined.add_column(
                0, "file", pa.repeat(account.name, len(account.quarantined))
            )
            for account in self._accounts
        ]
        pq.write_table(pa.concat_tables(tables).combine_chunks(), path)
        faulty = [account for account in self._accounts if len(account.quarantined)]
        if faulty:
            first = faulty[0].quarantined[:1].to_pylist()[0]
            self._remarks.warnings.append(
                f"Quarantined: {rows_of(sum(len(a.quarantined) for a in faulty))}, listed in the "
                f"table `quarantine`. The first is {faulty[0].name}, "
                f"line {first['line']}: {first['reason']}."
            )
