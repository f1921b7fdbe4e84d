"""Turns a plain function into a Dagster asset, placed in the graph as the lineage says.

The function's name is the table's, and its docstring the description in the UI.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from credit_assets.assets.checks import CHECKS
from credit_assets.assets.metadata import partition_metadata, table_metadata
from credit_assets.assets.partitions import ONLY_OUTDATED, PROMOTE
from credit_assets.assets.resources import Delivery, ProjectResource
from credit_assets.errors import InputError
from credit_assets.pipeline.freshness import Freshness
from credit_assets.pipeline.lineage import Stage
from credit_assets.pipeline.run import ProjectRun
from credit_assets.warehouse.table import Content

Parts = Iterable[tuple[str | None, Content]]


@dataclass(frozen=True)
class TableAsset:
    name: str
    description: str
    build: Callable[[ProjectRun, Sequence[Any]], Parts]
    group: str | None = None  # in the UI, if not the stage's own


def whole_table(body: Callable[[ProjectRun], Content]) -> TableAsset:
    return TableAsset(body.__name__, _docs(body), lambda run, _: [(None, body(run))])


def table_by_vintage(body: Callable[[ProjectRun, str], Content]) -> TableAsset:
    return TableAsset(
        body.__name__, _docs(body), lambda run, keys: ((key, body(run, key)) for key in keys)
    )


def table_by_seed(body: Callable[[ProjectRun, Sequence[str]], Parts]) -> TableAsset:
    return TableAsset(body.__name__, _docs(body), body)


def _docs(body: Callable[..., object]) -> str:
    return inspect.getdoc(body) or ""


def define_asset(
    table: TableAsset,
    stage: Stage,
    partitions: dg.PartitionsDefinition | None,
    prebuilt: bool = False,
) -> dg.AssetsDefinition:
    """`prebuilt` says that earlier steps of the same run have built the partitions."""
    checks = CHECKS.get(table.name, [])

    @dg.multi_asset(
        name=table.name,
        outs={
            table.name: dg.AssetOut(
                is_required=False,
                description=table.description,
                code_version=stage.version,
                group_name=table.group or stage.group,
                kinds={"duckdb", "sql" if stage.group == "sql_models" else "python"},
            )
        },
        deps=stage.upstream,
        partitions_def=partitions,
        backfill_policy=dg.BackfillPolicy.single_run() if partitions else None,
        check_specs=[check.spec(table.name) for check in checks],
        can_subset=True,
    )
    def asset(context: dg.AssetExecutionContext, project: ProjectResource) -> Iterator[Any]:
        run = project.run
        if context.selected_asset_keys:
            output = _materialize(context, run, table, prebuilt)
            if output is None:
                return
            yield output
        selected = {key.name for key in context.selected_asset_check_keys}
        yield from (check.result(run) for check in checks if check.name in selected)

    return asset


def _materialize(
    context: dg.AssetExecutionContext, run: ProjectRun, table: TableAsset, prebuilt: bool
) -> dg.Output | None:
    name, stage, tags = table.name, run.stages[table.name], context.run.tags
    if name == "model_in_force":
        run.settle_model_in_force(promote_latest=PROMOTE in tags)
    freshness = run.freshness()
    selected: Sequence[str | None] = context.partition_keys if stage.partitioned_by else [None]
    if not _is_ready(context, freshness, name, selected):
        return None

    run.drop_obsolete(name)
    parts = build_parts(run, freshness, table, selected, prebuilt or ONLY_OUTDATED in tags)

    def describe() -> None:
        context.add_asset_metadata(table_metadata(run, name, selected), asset_key=name)
        for key in filter(None, selected):
            metadata = partition_metadata(run, name, key)
            context.add_asset_metadata(metadata, asset_key=name, partition_key=key)

    if not stage.partitioned_by:
        context.set_data_version(dg.AssetKey(name), dg.DataVersion(str(freshness.wanted(name))))
    return dg.Output(Delivery(run.warehouse, parts, describe), output_name=name)


def build_parts(
    run: ProjectRun,
    freshness: Freshness,
    table: TableAsset,
    selected: Sequence[str | None],
    keep_current: bool,
) -> Iterator[tuple[str | None, Content, str]]:
    name = table.name
    # A seed is dear and comes out the same each time, so a scan always resumes.
    keep_current = keep_current or run.stages[name].partitioned_by == "seed"
    to_build = [key for key in selected if not (keep_current and freshness.is_current(name, key))]
    if to_build:
        run.progress(f"Building {name}")
        for key, content in table.build(run, to_build):
            yield key, content, str(freshness.wanted(name, key))


def _is_ready(
    context: dg.AssetExecutionContext,
    freshness: Freshness,
    name: str,
    selected: Sequence[str | None],
) -> bool:
    """Nothing is built from outdated tables: what can wait is skipped, and the rest refused."""
    stage = freshness.stages[name]
    if any(freshness.wanted(name, key) is None for key in selected):
        needs = "a finished seed" if name == "seed_summary" else "a trained model"
        context.log.info(f"Skipped {name}: it needs {needs}.")
        return False
    waiting = dict.fromkeys(s for key in selected for s in freshness.waiting_for(name, key))
    if not waiting:
        return True
    shown = [f"{source} {key[:7]}" if key else source for source, key in waiting]
    more = f" and {len(shown) - 3} more" if len(shown) > 3 else ""
    cause = f"not up to date with the inbox and credit.yaml: {', '.join(shown[:3])}{more}"
    if stage.refreshed and not stage.partitioned_by:
        context.log.warning(f"Skipped {name}, which a later run will build. These are {cause}.")
        return False
    taken_in = all(not freshness.stages[source].refreshed for source, _ in waiting)
    other_way = "" if taken_in else ", or use `credit-assets refresh`, which takes in every vintage"
    raise InputError(
        f"{name} can't be built from part of the data. These are {cause}. Materialize them "
        f"first{other_way}."
    )
