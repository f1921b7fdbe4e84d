"""Calls a stage with its inputs, and drafts the files that will hold what it returns."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate, groupby

from credit_assets.engine.freshness import Freshness, Key
from credit_assets.engine.stage import Stage
from credit_assets.warehouse.table import Content, Draft, Table, as_stored
from credit_assets.warehouse.vintages import split_by_vintage

_WRITERS = 2
_BATCH_BYTES = 16_000_000  # of the inputs' files


def build(
    stage: Stage,
    tables: Mapping[str, Table],
    keys: Sequence[Key],
    freshness: Freshness,
    keep_current: bool,
    **options: object,
) -> list[Draft]:
    """The drafts that are left to commit. A resumable stage commits each partition at once."""
    run, table = freshness.run, freshness.warehouse[stage.name]
    if keep_current or stage.resumable:
        keys = [key for key in keys if not freshness.is_current(stage.name, key)]
    settings = run.intake_settings if stage.group == "intake" else run.project.settings
    stamps = {key: str(freshness.wanted(stage.name, key)) for key in keys}

    def inputs(*batch: Key) -> dict[str, Table]:
        each = [freshness.inputs(stage.name, key) for key in batch]
        parts = {name: dict.fromkeys(k for one in each for k in one[name]) for name in each[0]}
        return {name: tables[name].only(*parts[name]) for name in parts}

    def batches() -> list[list[Key]]:
        if stage.takes("partitions"):
            return [list(keys)] * bool(keys)
        if not stage.takes_several_months:
            return [[key] for key in keys]
        files = ([path for each in inputs(key).values() for path in each.paths()] for key in keys)
        sizes = accumulate(sum(path.stat().st_size for path in paths) for paths in files)
        grouped = groupby(zip(keys, sizes, strict=True), lambda each: each[1] // _BATCH_BYTES)
        return [[key for key, _ in batch] for _, batch in grouped]

    def call(batch: list[Key]) -> Iterator[tuple[Key, Content]]:
        given = inputs(*batch)
        arguments = {
            **dict.fromkeys(stage.optional),
            **({"tables": given} if stage.sql else given),
            "settings": settings.only(*stage.reads),
            "partition": batch[0],
            "partitions": batch,
            "previous": table.only(*batch),
        }
        made = run.call(stage.function, **arguments | options)
        if stage.takes_several_months:
            return iter(split_by_vintage(as_stored(made), map(str, batch)).items())
        return made if stage.takes("partitions") else iter([(batch[0], made)])

    drafts: list[Future[Draft]] = []
    # Writing releases the GIL, so it runs beside the making of the next partitions.
    with ThreadPoolExecutor(_WRITERS) as writers:
        for batch in batches():
            made = call(batch)
            for earlier in drafts[:-_WRITERS]:  # few partitions wait in memory
                earlier.result()
            for key, content in made:
                run.warehouse.prepare()
                if stage.resumable:
                    table.write(content, key, stamps[key])
                elif len(keys) == 1:  # here, where an interrupt can reach it
                    return [table.draft(content, key, stamps[key])]
                else:
                    drafts.append(writers.submit(table.draft, content, key, stamps[key]))
    return [draft.result() for draft in drafts]
