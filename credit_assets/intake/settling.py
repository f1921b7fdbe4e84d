"""The work behind `take_inbox`, which is imported only when something has changed."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from credit_assets.errors import counted
from credit_assets.intake import application_file, join_file, performance_file
from credit_assets.intake.applications import Applications
from credit_assets.intake.cache import Cache
from credit_assets.intake.joins import Joins
from credit_assets.intake.ledger import FATES, Account, Remarks
from credit_assets.intake.listing import APPLICATIONS, JOINS, PERFORMANCE, InboxFile, SeenFile
from credit_assets.intake.loans import Loans
from credit_assets.intake.parsed import Parsed
from credit_assets.intake.performance import Panel
from credit_assets.intake.tables import PERFORMANCE_SCHEMA
from credit_assets.intake.threads import WORKERS, in_threads
from credit_assets.intake.vintage_panel import write_performance
from credit_assets.intake.vintages import Vintages
from credit_assets.progress import Counted, Progress
from credit_assets.project.settings import Settings, short_hash

_LARGE_FILE_BYTES = 50_000_000  # such files are parsed one at a time, to spare memory


class Settling:
    def __init__(
        self, cache: Cache, settings: Settings, seen: Sequence[SeenFile], progress: Progress
    ) -> None:
        self._cache, self._settings, self._seen, self._progress = cache, settings, seen, progress
        self._keys = _parse_keys(seen, settings)
        self._to_parse = sum(not cache.has_rows(key) for key in self._keys)
        self._numbers = count(1)
        self._remarks = Remarks()
        self._accounts: list[Account] = []

    def run(self) -> dict[str, Any]:
        """Write the finished files, and return what an `Inbox` is made from."""
        vintages, performance, as_of = self._write_tables()
        months = [month.isoformat() for month in self._settings.vintages.months]
        pa.default_memory_pool().release_unused()  # for the stages that follow
        counts = [{name: a.counts[name] for name in ("lines", *FATES)} for a in self._accounts]
        return {
            "files": [
                {"file": seen.file.name, "kind": seen.file.kind, "sha256": seen.sha256, **fates}
                for seen, fates in zip(self._seen, counts, strict=True)
            ],
            "vintages": dict(zip(months, vintages, strict=True)),
            "performance": dict(zip(months, performance, strict=True)),
            "quarantine": self._cache.write("quarantine", self._write_quarantine),
            "as_of": as_of.isoformat(),
            "messages": self._remarks.messages,
            "warnings": self._remarks.warnings,
        }

    def _read_applications(self) -> Applications:
        settings, fields = self._settings, application_file.application_fields(self._settings)
        joined = [seen.file for seen in self._seen if seen.file.kind == JOINS]
        parse = partial(join_file.parse, wanted=fields)
        joins = Joins(settings.joins, joined, *self._parse(JOINS, parse))
        parse = partial(application_file.parse, settings=settings, joins=joins)
        applications = Applications(*self._parse(APPLICATIONS, parse), settings, self._remarks)
        joins.tell(applications, fields, self._remarks)
        return applications

    def _write_tables(self) -> tuple[list[str], list[str], date]:
        """The digests of each vintage's applications and of its performance, and `as_of`."""
        settings, cache = self._settings, self._cache
        applications = self._read_applications()
        vintages = Vintages(applications, cache, self._remarks)
        in_threads(
            lambda each: cache.write(APPLICATIONS, partial(vintages.write, each), each.digest),
            [each for each in vintages.each if not cache.has(APPLICATIONS, each.digest)],
        )
        digests = [each.digest for each in vintages.each]
        if not any(seen.file.kind == PERFORMANCE for seen in self._seen):
            empty = partial(write_performance, PERFORMANCE_SCHEMA.empty_table())
            performance = [cache.write(PERFORMANCE, empty)] * len(digests)
            return digests, performance, settings.as_of or applications.latest_month
        loans = Loans(applications, vintages, cache)
        applications.let_go()
        parse = partial(performance_file.parse, settings=settings)
        panel = Panel(*self._parse(PERFORMANCE, parse), loans, settings, cache, self._remarks)
        as_of = settings.as_of or panel.as_of or applications.latest_month
        return digests, panel.write(as_of), as_of

    def _parse(
        self, kind: str, parse: Callable[[InboxFile], Parsed]
    ) -> tuple[list[Parsed], list[Account]]:
        places = [place for place, seen in enumerate(self._seen) if seen.file.kind == kind]
        files = [self._seen[place] for place in places]

        def parse_now(seen: SeenFile) -> Parsed:
            number = next(self._numbers)  # a damaged working file adds to those foreseen
            total = max(number, self._to_parse)
            self._progress(Counted("Reading files", number, total, seen.file.name))
            try:
                return parse(seen.file)
            finally:
                seen.check_unchanged()  # which explains any other error

        def parse_once(place: int) -> Parsed:
            return self._cache.rows(self._keys[place], partial(parse_now, self._seen[place]))

        large = any(seen.signature[0] > _LARGE_FILE_BYTES for seen in files)
        parsed = in_threads(parse_once, places, 1 if large else WORKERS)
        pa.default_memory_pool().release_unused()
        accounts = [Account.open(seen.file.name, p) for seen, p in zip(files, parsed, strict=True)]
        self._accounts += accounts
        return parsed, accounts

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
            rows = counted(sum(len(account.quarantined) for account in faulty), "row")
            first = faulty[0].quarantined[:1].to_pylist()[0]
            self._remarks.warnings.append(
                f"Quarantined: {rows}, listed in the table `quarantine`. The first is "
                f"{faulty[0].name}, line {first['line']}: {first['reason']}."
            )


def _parse_keys(files: Sequence[SeenFile], settings: Settings) -> list[object]:
    """For each file, all that its parsed rows depend on."""
    joined = [(seen.file.name, seen.sha256) for seen in files if seen.file.kind == JOINS]
    read = {
        JOINS: short_hash(application_file.application_fields(settings)),
        APPLICATIONS: short_hash(
            application_file.settings_read(settings), settings.sections("joins"), joined
        ),
        PERFORMANCE: short_hash(performance_file.settings_read(settings)),
    }
    return [
        [
            seen.sha256,
            [suffix.lower() for suffix in seen.file.path.suffixes[-2:]],
            seen.file.source.model_dump(exclude={"files"}),
            read[seen.file.kind],
        ]
        for seen in files
    ]
