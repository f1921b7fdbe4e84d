"""Calls a stage with its inputs, and drafts the files that will hold what it returns."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from credit_assets.engine.freshness import Freshness, Key
from credit_assets.engine.stage import Stage
from credit_assets.warehouse.table import Content, Draft, Table

_WRITERS = 2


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
    if not keys:
        return []
    run.progress(f"Building {stage.name}")
    settings = run.intake_settings if stage.group == "intake" else run.project.settings

    def call(key: Key) -> Iterator[tuple[Key, Content]]:
        inputs = freshness.inputs(stage.name, key)
        given = {name: tables[name].only(*parts) for name, parts in inputs.items()}
        arguments = {
            **dict.fromkeys(stage.optional),
            **({"tables": given} if stage.sql else given),
            "settings": settings.only(*stage.reads),
            "partition": key,
            "partitions": keys,
            "previous": table.only(key),
        }
        made = run.call(stage.function, **arguments | options)
        return made if stage.takes("partitions") else iter([(key, made)])

    drafts: list[Future[Draft]] = []
    # Writing releases the GIL, so it runs beside the making of the next partition.
    with ThreadPoolExecutor(_WRITERS) as writers:
        for first in keys[:1] if stage.takes("partitions") else keys:
            for key, content in call(first):
                run.warehouse.prepare()
                stamp = str(freshness.wanted(stage.name, key))
                if stage.resumable:
                    table.write(content, key, stamp)
                    continue
                drafts.append(writers.submit(table.draft, content, key, stamp))
                if len(drafts) > _WRITERS:  # few partitions wait in memory
                    drafts[-1 - _WRITERS].result()
    return [draft.result() for draft in drafts]
