"""Tells undated weekly snapshots in several files from corrections of a month's rows."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from credit_assets.intake.joining import Joined
from credit_assets.intake.performance_file import DPD

_LEAST_ROWS = 3  # of a loan and month; two are a row and its correction


def weekly_months(joined: Sequence[Sequence[Joined]], start: np.ndarray) -> np.ndarray:
    """The months whose rows are weeks. `start` is each loan's first month.

    Only loans in arrears can tell: a file that repeats a month gives them the same DPD, and
    another week does not. But a DPD in bands stays the same, so the rows are also weeks where
    most months have them, in files that are each a snapshot and no history.
    """
    pieces = list(chain.from_iterable(joined))
    late = np.zeros((len(start), max(int(p.mob.max(initial=0)) for p in pieces) + 1), dtype=bool)
    for piece in pieces:
        rows = _days(piece) > 0
        late[piece.loan[rows], piece.mob[rows]] = True
    parts, is_snapshot = [], []
    for number, file in enumerate(joined):
        for piece in file:
            month, rows = start.take(piece.loan) + piece.mob, late[piece.loan, piece.mob]
            is_snapshot.append(len(month) > 0 and np.ptp(month) <= 1)
            columns = {"month": month[rows], "loan": piece.loan[rows], "dpd": _days(piece)[rows]}
            parts.append(pd.DataFrame(columns).assign(file=number))
    by_file = pd.concat(parts).groupby(["month", "loan", "file"])["dpd"].agg(["max", "size"])
    slots = by_file.groupby(["month", "loan"]).agg(
        rows=("size", "sum"), files=("size", "size"), low=("max", "min"), high=("max", "max")
    )
    spread = (slots["rows"] >= _LEAST_ROWS) & (slots["files"] > 1)
    weekly = spread.groupby("month").mean() > 0.5
    differ = (slots["low"] < slots["high"])[spread].mean() > 0.5
    banded = np.mean(is_snapshot) > 0.5 and weekly.mean() > 0.5
    months = weekly.index[weekly & (differ or banded)].to_numpy()
    return np.union1d(months, months + 1)  # the latest may have had only two weeks so far


def _days(joined: Joined) -> np.ndarray:
    return np.array(joined.piece.notes["days"]).take(joined.piece[DPD][joined.rows])
