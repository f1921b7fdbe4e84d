"""Turns a stage into a Dagster asset."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dagster as dg

from credit_assets.assets.checks import CHECKS
from credit_assets.assets.metadata import partition_metadata, table_metadata
from credit_assets.assets.partitions import (
    EVERY_VINTAGE,
    MODEL_NAME,
    ONLY_OUTDATED,
    PROMOTE,
    partitions_of,
)
from credit_assets.assets.resources import IO_MANAGER, PROJECT, Built
from credit_assets.engine.ahead import Order
from credit_assets.engine.build import build
from credit_assets.engine.freshness import Freshness, Key
from credit_assets.engine.run import Run
from credit_assets.engine.stage import Stage
from credit_assets.errors import InputError
from credit_assets.models.registry import checked_name
from credit_assets.progress import Counted
from credit_assets.project.settings import Settings, short_hash
from credit_assets.warehouse.table import Table


def define_asset(stage: Stage, settings: Settings, priority: int) -> dg.AssetsDefinition:
    # A seed is built from every month.
    mapping = dg.AllPartitionMapping() if stage.partitioned_by == "seed" else None
    output = dg.AssetOut(
        is_required=False,
        description=stage.description,
        code_version=stage.version(settings),
        group_name=stage.group,
        kinds={"duckdb", "sql" if stage.sql else "python"},
        io_manager_key=IO_MANAGER,
    )
    return dg.multi_asset(
        name=stage.name,
        ins={
            name: dg.AssetIn(dagster_type=Table, partition_mapping=mapping) for name in stage.inputs
        },
        outs={stage.name: output},
        deps=stage.after,
        partitions_def=partitions_of(stage, settings),
        backfill_policy=dg.BackfillPolicy.single_run() if stage.partitioned_by else None,
        check_specs=[check.spec(stage.name) for check in CHECKS.get(stage.name, [])],
        required_resource_keys={PROJECT},
        can_subset=True,
        op_tags={"dagster/priority": priority},
    )(step_of(stage))


def step_of(stage: Stage, prebuilt: bool = False) -> Callable[..., Iterator[Any]]:
    """`prebuilt` says that earlier steps of the same run have built the partitions."""

    def step(context: dg.AssetExecutionContext, **tables: Table) -> Iterator[Any]:
        with getattr(context.resources, PROJECT).working(context, stage.name) as run:
            if context.selected_asset_keys:
                output = _materialize(context, run, stage, tables, prebuilt)
                if output is None:
                    return
                yield output
            selected = {key.name for key in context.selected_asset_check_keys}
            for check in CHECKS.get(stage.name, []):
                if check.name in selected:
                    yield check.result(run.warehouse[stage.name], run)

    return step


def selected_keys(context: dg.AssetExecutionContext, run: Run, stage: Stage) -> Sequence[Key]:
    if not stage.partitioned_by or EVERY_VINTAGE in context.run.tags:
        return run.keys(stage.name)
    partitions = partitions_of(stage, run.project.settings)
    assert partitions
    return partitions.get_partition_keys_in_range(context.partition_key_range)


def keeps_current(context: dg.AssetExecutionContext, stage: Stage) -> bool:
    return ONLY_OUTDATED in context.run.tags and stage.group != "training"


def _order(context: dg.AssetExecutionContext, run: Run, stage: Stage) -> Order:
    tags = context.run.tags
    options = {"promote": PROMOTE in tags, "model_name": checked_name(tags.get(MODEL_NAME))}
    return Order(selected_keys(context, run, stage), keeps_current(context, stage), options)


def _orders(context: dg.AssetExecutionContext, run: Run) -> dict[str, Order]:
    """For each table that this process is to build. Another executor may give it just one."""
    steps = context.get_step_execution_context().execution_plan.step_keys_to_execute
    chosen = {key.path[-1] for key in context.job_def.asset_layer.selected_asset_keys}
    stages = [stage for name, stage in run.stages.items() if name in chosen and name in steps]
    return {stage.name: _order(context, run, stage) for stage in stages}


def _materialize(
    context: dg.AssetExecutionContext,
    run: Run,
    stage: Stage,
    tables: dict[str, Table],
    prebuilt: bool,
) -> dg.Output | None:
    name, freshness, order = stage.name, Freshness(run), _order(context, run, stage)
    selected = order.keys
    if not _is_ready(context, freshness, stage, selected):
        return None
    table, asset = run.warehouse[name], dg.AssetKey(name)
    obsolete = freshness.obsolete(name)
    for key in obsolete:
        table.drop(key)
    # Dagster can forget an asset, but not single partitions of it.
    if forgotten := bool(obsolete.intersection(run.keys(name))):
        context.instance.wipe_assets([asset])
    ahead = getattr(context.resources, PROJECT).ahead(run, lambda: _orders(context, run))
    run.progress(Counted(f"Building {name}", *ahead.place()))
    order = order._replace(keep_current=prebuilt or order.keep_current)
    drafts = ahead.drafts(name, order, freshness)
    if drafts is None:
        drafts = build(stage, tables, order.keys, freshness, order.keep_current, **order.options)

    def describe() -> None:
        ahead.stored(name)
        whole = table_metadata(table, stage, run)
        if not stage.partitioned_by:
            context.add_asset_metadata(whole, asset_key=name)
            return
        recorded = context.partition_keys
        besides = table.partitions() if forgotten else filter(None, selected)
        for key in sorted(set(besides).difference(recorded)):
            metadata = partition_metadata(table, stage, key)
            context.log_event(dg.AssetMaterialization(asset, partition=key, metadata=metadata))
        # The UI shows the latest event, and each copy of the schema would be stored four times.
        for key in recorded:
            metadata = partition_metadata(table, stage, key) | (
                whole if key == recorded[-1] else {}
            )
            context.add_asset_metadata(metadata, asset_key=name, partition_key=key)

    stamps = [freshness.wanted(name, key) for key in run.keys(name)]
    context.set_data_version(asset, dg.DataVersion(short_hash(stamps)))
    return dg.Output(Built(drafts, describe), output_name=name)


def _is_ready(
    context: dg.AssetExecutionContext, freshness: Freshness, stage: Stage, selected: Sequence[Key]
) -> bool:
    """Nothing is built from outdated tables: what can wait is skipped, and the rest refused."""
    name = stage.name
    if any(freshness.wanted(name, key) is None for key in selected):
        context.log.info(f"Skipped {name}: it needs a trained model or a finished scan.")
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
