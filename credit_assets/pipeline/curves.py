"""Each vintage's bad rate by month on book, under the same rules as the labels."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from credit_assets.methods.inputs import Floats, as_floats
from credit_assets.pipeline.labels import bad_rule, closing_histories, loan_histories, loan_labels
from credit_assets.project.columns import VINTAGE
from credit_assets.project.settings import Settings

_CUSTOMARY_DPDS = [30, 90]  # for a project whose label is an outcome column
_COUNTS = {"dpd": "Int32", "mob": "int32", "loans": "int64", "bads": "int64"}
_A_LITTLE_LATE = 1e-9

Points = Iterator[tuple[Any, Any, Floats]]  # a threshold, a MOB, and each row's label there


def vintage_curves(
    outcomes: pd.DataFrame, mobs: list[int], settings: Settings, as_of: date
) -> pd.DataFrame:
    """`outcomes` is the table `loan_outcomes`, and `mobs` those that have performance rows."""
    if settings.labels.dpd_columns:
        labels, rows = loan_labels(outcomes, settings, as_of), outcomes.assign(loans=1)
        points: Points = (
            (dpd, mob, labels[name].to_numpy()) for name, mob, dpd in settings.labels.all
        )
    elif settings.labels.from_closings:
        loans_, rows = closing_histories(outcomes, as_of), outcomes.assign(loans=1)
        ages = range(int(loans_.age.max(initial=0)) + 1)
        points = (
            (None, k, loans_.label(loans_.last_dpd, k, bad_rule(None, settings))) for k in ages
        )
    else:
        rows, points = _from_panel(outcomes, mobs, settings, as_of)
    vintage, months = pd.factorize(rows[VINTAGE])
    loans, weight = rows["loans"].to_numpy(), rows["weight"].to_numpy()
    curves: list[tuple[Any, ...]] = []
    for dpd, mob, label in points:
        sums = (np.bincount(vintage, n * (label >= low)) for n in (loans, weight) for low in (0, 1))
        curves += zip(months, [dpd] * len(months), [mob] * len(months), *sums, strict=True)
    types = {VINTAGE: "datetime64[ms]", **_COUNTS, "weight": float, "bad_weight": float}
    table = pd.DataFrame(curves, columns=list(types)).astype(types).query("loans > 0")
    table["bad_rate"] = table["bad_weight"] / table["weight"]
    return table.sort_values([VINTAGE, "dpd", "mob"])


def _from_panel(
    outcomes: pd.DataFrame, mobs: list[int], settings: Settings, as_of: date
) -> tuple[pd.DataFrame, Points]:
    """Loans with the same history are taken together, which leaves few to label at each MOB."""
    passes = {dpd: f"first_mob_dpd{dpd}" for dpd in settings.labels.dpd or _CUSTOMARY_DPDS}
    history = [VINTAGE, "booking_month", "first_mob", "first_late_mob", *passes.values()]
    in_arrears = outcomes["last_mob"].where(outcomes["last_dpd"] > 0).rename("lost_after")
    group = outcomes.groupby([*history, in_arrears], dropna=False, sort=False).ngroup().to_numpy()
    examples = np.flatnonzero(~pd.Series(group).duplicated())
    rows = outcomes.take(examples).assign(
        loans=np.bincount(group), weight=np.bincount(group, outcomes["weight"])
    )
    histories = loan_histories(outcomes, as_of).take(examples)

    def points() -> Points:
        late = as_floats(rows["first_late_mob"], "first_late_mob")
        for dpd, column in passes.items():
            since = [as_floats(rows[column], column), late, histories.first_mob]
            for mob in mobs:
                worst = np.select([s <= mob for s in since], [np.inf, _A_LITTLE_LATE, 0], np.nan)
                yield dpd, mob, histories.label(worst, mob, bad_rule(dpd, settings))

    return rows, points()
