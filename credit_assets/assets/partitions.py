"""Vintages and seeds as Dagster partitions, and the tags that tell a run which to build."""

from collections.abc import Sequence

import dagster as dg

from credit_assets.engine.stage import Stage
from credit_assets.project.months import add_months, current_month, months_between
from credit_assets.project.settings import Settings

# Leave alone what is already up to date. Without it, a run rebuilds all that it selects.
ONLY_OUTDATED = "credit_assets/only_outdated"
# Cover every vintage, whichever the run was launched for.
EVERY_VINTAGE = "credit_assets/every_vintage"
# Put the model just trained in force if it passes the gate, rather than keep it as a challenger.
PROMOTE = "credit_assets/promote"
# What to call the model that the run trains.
MODEL_NAME = "credit_assets/model_name"

_MOST_RANGES = 3


def partitions_of(stage: Stage, settings: Settings) -> dg.PartitionsDefinition | None:
    if stage.partitioned_by != "month":
        seeds = [str(seed) for seed in settings.seed_scan.seeds]
        return dg.StaticPartitionsDefinition(seeds) if stage.partitioned_by else None
    first, last = settings.vintages.first, settings.vintages.last
    return dg.MonthlyPartitionsDefinition(
        start_date=first.isoformat(),
        end_date=add_months(last, 1).isoformat() if last else None,
        # An offset of 1 lets in the month under way.
        end_offset=1 + (max(months_between(current_month(), last), 0) if last else 0),
    )


def range_tags(first: object, last: object) -> dict[str, str]:
    return {
        "dagster/asset_partition_range_start": str(first),
        "dagster/asset_partition_range_end": str(last),
    }


def covering_ranges(keys: Sequence[str], wanted: set[str]) -> list[tuple[str, str]]:
    """A few ranges of `keys` that hold all the `wanted`, broken at the widest gaps.

    >>> covering_ranges("abcdefgh", {"a", "b", "e", "h"})
    [('a', 'b'), ('e', 'e'), ('h', 'h')]
    """
    at = [position for position, key in enumerate(keys) if key in wanted]
    gaps = [i for i in range(1, len(at)) if at[i] - at[i - 1] > 1]
    breaks = sorted(sorted(gaps, key=lambda i: at[i - 1] - at[i])[: _MOST_RANGES - 1])
    bounds = zip([0, *breaks], [*breaks, len(at)], strict=True)
    return [(keys[at[start]], keys[at[stop - 1]]) for start, stop in bounds] if at else []
