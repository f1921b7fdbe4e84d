"""Which stored tables are up to date with the inbox, the settings and the model in force.

Each partition is stored with a stamp: a digest of all that it was built from. A stage writes only
when the tables before it carry their wanted stamps, so a matching stamp vouches for the whole
chain. That makes every run resumable, whatever stopped the one before.
"""

from collections.abc import Sequence
from functools import cache

from credit_assets.engine.run import Run
from credit_assets.project.settings import short_hash
from credit_assets.warehouse.table import RECORDS

Key = str | None  # a partition; a table without partitions has the one key None


class Freshness:
    """A view at one moment: make a new one after a table is written or a model promoted."""

    def __init__(self, run: Run) -> None:
        self.run, self.stages, self.warehouse = run, run.stages, run.warehouse
        self.wanted, self.is_current = cache(self._wanted), cache(self._is_current)

    def _is_current(self, name: str, key: Key = None) -> bool:
        stamp, intact = self._stored(name, key), self.stages[name].intact
        if stamp is None or stamp != self.wanted(name, key):
            return False
        return intact is None or self.run.call(intact)

    def outdated(self, name: str) -> list[Key]:
        """The partitions that can be built and are not up to date."""
        keys = self.run.keys(name)
        return [key for key in keys if self.wanted(name, key) and not self.is_current(name, key)]

    def obsolete(self, name: str) -> set[str]:
        """Stored partitions that are no longer asked for, or that a resumed build would mix in."""
        stage = self.stages[name]
        if not stage.partitioned_by or name in RECORDS:
            return set()
        kept = [k for k in self.run.keys(name) if not stage.resumable or self.is_current(name, k)]
        return set(self.warehouse[name].partitions()).difference(kept)

    def to_refresh(self) -> dict[str, list[Key]]:
        refreshed = [name for name, stage in self.stages.items() if stage.refreshed]
        return {name: found for name in refreshed if (found := self._work_on(name))}

    def inputs(self, name: str, key: Key) -> dict[str, Sequence[Key]]:
        """The partitions that this one is built from, by table."""
        stage, inputs = self.stages[name], {}
        for source in map(self.stages.__getitem__, stage.inputs):
            alike = source.partitioned_by == stage.partitioned_by
            keys = [key] if alike else self.run.keys(source.name)
            if source.resumable or source.name in stage.optional:
                keys = [each for each in keys if self.is_current(source.name, each)]
            if keys or source.name not in stage.optional:
                inputs[source.name] = keys
        return inputs

    def waiting_for(self, name: str, key: Key) -> list[tuple[str, Key]]:
        """The partitions that this one is built from and that are not up to date."""
        return [
            (source, each)
            for source, keys in self.inputs(name, key).items()
            for each in keys
            if self._must_be_current(name, source) and not self.is_current(source, each)
        ]

    def can_build(self, name: str, key: Key) -> bool:
        return bool(self.wanted(name, key)) and not self.waiting_for(name, key)

    def _work_on(self, name: str) -> list[Key]:
        # Obsolete partitions go when the table is next built, so build it.
        first = self.run.keys(name)[0]
        return self.outdated(name) or [first] * bool(
            self.wanted(name, first) and self.obsolete(name)
        )

    def _stored(self, name: str, key: Key) -> str | None:
        return self.warehouse[name].stamp(key)

    def _must_be_current(self, name: str, source: str) -> bool:
        """A refresh can't train, so it takes a training table as it stands."""
        return self.stages[source].refreshed or not self.stages[name].refreshed

    def _wanted(self, name: str, key: Key) -> str | None:
        """The stamp that an up-to-date partition has; None if it can't be built yet."""
        stage = self.stages[name]
        sources: list[object] = [self.run.versions[name]]
        for source, keys in self.inputs(name, key).items():
            stamp = self.wanted if self._must_be_current(name, source) else self._stored
            sources += [stamp(source, each) for each in keys] or [None]
        if stage.source:
            sources.append(self.run.call(stage.source, partition=key))
        if stage.takes("as_of"):
            sources.append(self.run.inbox.as_of)
        return None if None in sources else short_hash(name, key, sources)
