"""Each vintage's bad rate by month on book, under the same rules as the labels."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from credit_assets.methods.inputs import Floats, as_floats
from credit_assets.pipeline.labels import Labelling, bad_rule
from credit_assets.project.columns import VINTAGE

_CUSTOMARY_DPDS = [30, 90]  # for a project whose label is an outcome column
_COUNTS = {"dpd": "Int32", "mob": "int32", "loans": "int64", "bads": "int64"}
_A_LITTLE_LATE = 1e-9

# A threshold, a MOB, and for each group of loans its label there and its weight.
Points = Iterator[tuple[Any, Any, Floats, Floats]]


def vintage_curves(labelling: Labelling, mobs: list[int]) -> pd.DataFrame:
    """`mobs` are those that have performance rows."""
    outcomes, settings = labelling.outcomes, labelling.settings
    if settings.labels.dpd_columns:
        labels, weight = labelling.labels, outcomes["weight"].to_numpy()
        rows = outcomes.assign(loans=1)
        points: Points = (
            (dpd, mob, labels[name].to_numpy(), weight) for name, mob, dpd in settings.labels.all
        )
    elif settings.labels.from_closings:
        ages = list(range(labelling.histories.age.max(initial=0) + 1))
        rows, points = _from_histories(labelling, [None], ages)
    else:
        rows, points = _from_histories(labelling, settings.labels.dpd or _CUSTOMARY_DPDS, mobs)
    vintage, months = pd.factorize(rows[VINTAGE])
    loans = rows["loans"].to_numpy()
    curves: list[tuple[Any, ...]] = []
    for dpd, mob, label, weight in points:
        sums = (np.bincount(vintage, n * (label >= low)) for n in (loans, weight) for low in (0, 1))
        curves += zip(months, [dpd] * len(months), [mob] * len(months), *sums, strict=True)
    types = {VINTAGE: "datetime64[ms]", **_COUNTS, "weight": float, "bad_weight": float}
    table = pd.DataFrame(curves, columns=list(types)).astype(types).query("loans > 0")
    table["bad_rate"] = table["bad_weight"] / table["weight"]
    return table.sort_values([VINTAGE, "dpd", "mob"])


def _from_histories(
    labelling: Labelling, thresholds: Iterable[int | None], mobs: list[int]
) -> tuple[pd.DataFrame, Points]:
    """Loans with the same history are taken together, which leaves few to label at each MOB."""
    outcomes, loans, departures = labelling.outcomes, labelling.histories, labelling.departures
    final = {dpd: labelling.final_mob(dpd) for dpd in thresholds}
    late = as_floats(outcomes["first_late_mob"], "first_late_mob")
    lost_after = np.where((loans.last_dpd > 0) | loans.censored, loans.last_mob, np.nan)
    history = pd.DataFrame(
        dict(enumerate([departures.cohort, loans.first_mob, late, lost_after, *final.values()]))
    )
    group = history.groupby(list(history), dropna=False, sort=False).ngroup().to_numpy()
    examples = np.flatnonzero(~pd.Series(group).duplicated())
    rows = outcomes[[VINTAGE]].take(examples).assign(loans=np.bincount(group))
    histories = loans.take(examples)

    def points() -> Points:
        for dpd, passed in final.items():
            since = [passed[examples], late[examples], histories.first_mob]
            rule, summed = bad_rule(dpd, labelling.settings), None
            for mob, stand_ins in departures.stand_ins(passed, mobs).items():
                if stand_ins is not summed:
                    summed = stand_ins
                    weight = np.bincount(group, departures.weight * stand_ins.factor).astype(float)
                worst = np.select([s <= mob for s in since], [np.inf, _A_LITTLE_LATE, 0], np.nan)
                label = histories.label(worst, mob, rule)
                yield dpd, mob, np.where(stand_ins.void[examples], np.nan, label), weight

    return rows, points()
