"""Rating grades: runs of points, each with its share, its pd and a test of that pd."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import (
    Floats,
    as_bad_flags,
    as_floats,
    as_weights,
    table_with,
)
from credit_assets.methods.metrics.calibration import calibration_table
from credit_assets.methods.metrics.tally import as_scores

_TESTED = {"rows": "loans", "predicted_rate": "loans_pd"}


def grade_table(
    grades: Mapping[str, float], applicants: pd.DataFrame, loans: pd.DataFrame
) -> pd.DataFrame:
    """A row for each grade, best first, and a last one for all that score lower.

    `grades` gives each one's lowest points. Both frames have `points` and `pd`, and may have
    `weight`; `loans` also has `bad`. `share` and `pd` are the applicants'. `p_value` is the
    Jeffreys test of the loans' own mean pd: a small one says that risk is understated.

    >>> loans = pd.DataFrame({"points": 600, "pd": 0.04, "bad": [1] * 9 + [0] * 91})
    >>> table = grade_table({"A": 590}, loans, loans)
    >>> table[["grade", "share", "observed_rate", "p_value"]].round(3)
         grade  share  observed_rate  p_value
    0        A    1.0           0.09    0.012
    1  Below A    0.0            NaN      NaN
    """
    floors = as_floats(list(grades.values()), "grades")
    if not len(floors) or len(set(floors)) < len(floors) or np.isnan(floors).any():
        raise InputError("grades must give each grade its own lowest points, as in {'A': 590}.")
    names, floors = [list(grades)[place] for place in np.argsort(-floors)], -np.sort(-floors)

    def graded(frame: pd.DataFrame, what: str) -> tuple[np.ndarray, Floats, Floats]:
        frame = table_with(frame, ["points", "pd"], what)
        points, risk = (as_scores(frame[name], len(frame), name) for name in ("points", "pd"))
        if ((risk < 0) | (risk > 1)).any():
            raise InputError(f"The `pd` of {what} must be a probability, between 0 and 1.")
        weight = as_weights(frame.get("weight"), len(frame), "weight")
        return np.searchsorted(-floors, -points), risk, weight

    grade, risk, weight = graded(applicants, "applicants")
    weights, risks = (np.bincount(grade, each, len(names) + 1) for each in (weight, weight * risk))
    table = pd.DataFrame(
        {
            "grade": [*names, f"Below {names[-1]}"],
            "min_points": np.append(floors, np.nan),
            "share": ratio(weights, weight.sum()),
            "pd": ratio(risks, weights),
        }
    )
    loans = table_with(loans, ["bad"], "loans")
    grade, risk, weight = graded(loans, "loans")
    tested = calibration_table(
        as_bad_flags(loans["bad"], "bad"), risk, weight, bands=grade
    ).set_index("band")
    table = table.join(tested.drop(columns="weight").rename(columns=_TESTED))
    return table.fillna({"loans": 0, "bads": 0}).astype({"loans": np.int64})
