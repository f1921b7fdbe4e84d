"""Why the loss still to come has changed between two forecasts."""

import numpy as np
import pandas as pd

from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import as_pandas, require_columns

MOVEMENTS = ("opening", "new_lending", "run_off", "changed_expectations", "closing")
_FIGURES = ["lent", "lost_so_far", "forecast"]


def loss_change(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """From the remaining loss in one `loss_forecast` (or `segment_loss`) to that in a later one.

    `new_lending` is the lifetime loss of the money lent in between, `run_off` takes away what was
    written off, and `changed_expectations` is the change in the older loans' lifetime loss. With
    `opening` they add up to `closing`, for each scenario that both forecasts have.

    >>> columns = ["vintage", "scenario", "lent", "lost_so_far", "forecast"]
    >>> may = pd.DataFrame([["2025-05", "base", 1000, 0, 50]], columns=columns)
    >>> june = [["2025-05", "base", 1000, 4, 56], ["2025-06", "base", 600, 0, 30]]
    >>> change = loss_change(may, pd.DataFrame(june, columns=columns))
    >>> change.iloc[0].tolist()[1:] == [50, 30, -4, 6, 82]
    True
    """
    before, after = as_pandas(before), as_pandas(after)
    for name, table in ("before", before), ("after", after):
        require_columns(table, ["vintage", "scenario", *_FIGURES], name)
    keys = [key for key in ("segment", "value", "scenario") if key in after]
    shared = before["scenario"][before["scenario"].isin(after["scenario"])]
    old, new = (
        table[table["vintage"].notna() & table["scenario"].isin(shared)].set_index(
            [*keys, "vintage"]
        )[_FIGURES]
        for table in (before, after)
    )
    old, new = (table.fillna(0) for table in old.align(new))
    # Loans that arrive late in an old vintage are new lending too.
    added = ratio(
        (new["lent"] - old["lent"]).clip(lower=0).to_numpy(float), new["lent"].to_numpy(float)
    )
    new_lending = new["forecast"] * np.nan_to_num(added)
    movements = (
        old["forecast"] - old["lost_so_far"],
        new_lending,
        old["lost_so_far"] - new["lost_so_far"],
        new["forecast"] - old["forecast"] - new_lending,
        new["forecast"] - new["lost_so_far"],
    )
    table = pd.DataFrame(dict(zip(MOVEMENTS, movements, strict=True)))
    return table.groupby(keys, sort=False, dropna=False).sum().reset_index()
