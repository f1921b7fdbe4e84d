"""Which stored tables are up to date with the inbox, the settings and the model in force.

Each partition is stored with a stamp: a digest of all that it was built from. A stage writes only
when the tables before it carry their wanted stamps, so a matching stamp vouches for the whole
chain. That makes every run resumable, whatever stopped the one before.
"""

from collections.abc import Sequence
from datetime import date
from functools import cached_property

from credit_assets.intake.inbox import Inbox
from credit_assets.pipeline.lineage import Stage
from credit_assets.pipeline.registry import Registry
from credit_assets.project.settings import short_hash
from credit_assets.warehouse.store import Warehouse

EXTRAS = ("seed_summary", "inference_comparison")
REPORT_FILES = ("report.html", "report.xlsx")


class Freshness:
    """A view at one moment: make a new one after a table is written or a model promoted."""

    def __init__(self, warehouse: Warehouse, stages: dict[str, Stage], inbox: Inbox) -> None:
        self.warehouse, self.stages, self.inbox = warehouse, stages, inbox
        self._wanted: dict[tuple[str, str | None], str | None] = {}

    @cached_property
    def _registry(self) -> Registry:
        return Registry(self.warehouse.project)

    def partitions(self, name: str) -> Sequence[str | None]:
        match self.stages[name].partitioned_by:
            case "month":
                return [month.isoformat() for month in sorted(self.inbox.vintage_digests)]
            case "seed":
                return [str(seed) for seed in self.warehouse.project.settings.seed_scan.seeds]
        return [None]

    def wanted(self, name: str, partition: str | None = None) -> str | None:
        """The stamp that an up-to-date partition has; None if it can't be built yet."""
        if (name, partition) not in self._wanted:
            sources = self._sources(name, partition)
            stamp = None if None in sources else short_hash(name, partition, sources)
            self._wanted[name, partition] = stamp
        return self._wanted[name, partition]

    def is_current(self, name: str, partition: str | None = None) -> bool:
        wanted = self.wanted(name, partition)
        if name == "report":
            reports = self.warehouse.project.reports
            if not all((reports / file).exists() for file in REPORT_FILES):
                return False
        return wanted is not None and self.warehouse[name].stamp(partition) == wanted

    def outdated(self, name: str) -> list[str | None]:
        """The partitions that can be built and are not up to date."""
        return [
            partition
            for partition in self.partitions(name)
            if self.wanted(name, partition) and not self.is_current(name, partition)
        ]

    def to_refresh(self) -> dict[str, list[str | None]]:
        refreshed = [name for name, stage in self.stages.items() if stage.refreshed]
        return {name: found for name in refreshed if (found := self._work_on(name))}

    def _work_on(self, name: str) -> list[str | None]:
        months = self.partitions(name)
        outdated = self.outdated(name)
        # Months cut from `vintages` go when the table is next built, so build it.
        if not outdated and self.stages[name].partitioned_by and self.wanted(name, months[0]):
            return [months[0]] if set(self.warehouse[name].partitions()) - set(months) else []
        return outdated

    def goal(self) -> str:
        """Changes whenever what a refresh would build does."""
        work = self.to_refresh().items()
        return short_hash(
            [(name, key, self.wanted(name, key)) for name, keys in work for key in keys]
        )

    def waiting_for(self, name: str, partition: str | None = None) -> list[tuple[str, str | None]]:
        """The partitions that this one is built from and that are not up to date."""
        return [
            source
            for source in self._inputs(name, partition)
            if self._must_be_current(name, source[0]) and not self.is_current(*source)
        ]

    def current_extras(self) -> list[str]:
        """The on-demand results that were made from today's data, which the report shows."""
        return [name for name in EXTRAS if self.is_current(name)]

    def _inputs(self, name: str, partition: str | None) -> list[tuple[str, str | None]]:
        stage = self.stages[name]
        if name == "seed_summary":
            done = [
                seed for seed in self.partitions("seed_scan") if self.is_current("seed_scan", seed)
            ]
            return [("seed_scan", seed) for seed in done]
        # These read the inbox's own cache and the model folder, not the tables before them.
        if stage.upstream == ("inbox_files",) and stage.group == "intake":
            return []
        if name == "model_in_force":
            return []
        return [
            (source, key)
            for source in stage.upstream
            for key in (
                [partition]
                if self.stages[source].partitioned_by == stage.partitioned_by
                else self.partitions(source)
            )
        ]

    def _must_be_current(self, name: str, source: str) -> bool:
        """A SQL model over a training table takes it as it stands, since a refresh can't train."""
        return self.stages[source].refreshed or not self.stages[name].refreshed

    def _sources(self, name: str, partition: str | None) -> list[object]:
        stage = self.stages[name]
        match name:
            case "inbox_files" | "quarantine":
                return [stage.version, self.inbox.digest]
            case "raw_applications":
                # A vintage's digest already covers every setting that can change its rows.
                return [self.inbox.vintage_digests.get(date.fromisoformat(str(partition)))]
            case "raw_performance":
                return [stage.version, self.inbox.performance_digest]
            case "model_in_force":
                return [self._registry.id_in_force()]
        sources: list[object] = [
            self.wanted(source, key)
            if self._must_be_current(name, source)
            else self.warehouse[source].stamp(key)
            for source, key in self._inputs(name, partition)
        ]
        if name == "seed_summary" and not sources:
            return [None]
        if name == "report":
            sources += [self._registry.digest(), *map(self.wanted, self.current_extras())]
        if stage.partitioned_by != "month":
            sources.append(self.inbox.as_of)
        return [stage.version, *sources]
