"""Tells undated weekly snapshots in several files from corrections of a month's rows.

Only loans in arrears can tell: a file that repeats a month gives them the same DPD, and another
week does not. But a DPD in bands stays the same, so the rows are also weeks where most months have
them, in files that are each a snapshot and no history.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from credit_assets.intake.matching import Matched, Piece
from credit_assets.intake.performance_file import DPD

_LEAST_ROWS = 3  # of a loan and month; two are a row and its correction


def count_weeks(pieces: Sequence[Piece], start: np.ndarray) -> list[list[int]]:
    """By month: the late loans, those with several rows and files, and those whose DPD differs."""
    if not pieces:
        return []
    month = np.concatenate([start.take(piece.loan) + piece.mob for piece in pieces])
    slot = np.concatenate([piece.loan for piece in pieces]) * np.int64(2**16) + month
    dpd = np.concatenate([piece[DPD] for piece in pieces])
    file = np.repeat(np.arange(len(pieces)), [len(piece.rows) for piece in pieces])
    rows = pd.DataFrame({"month": month, "slot": slot, "file": file, "dpd": dpd})
    late = rows[rows["slot"].isin(slot[dpd > 0])]
    by_file = late.groupby(["month", "slot", "file"])["dpd"].agg(["max", "size"])
    slots = by_file.groupby(["month", "slot"]).agg(
        rows=("size", "sum"), files=("size", "size"), low=("max", "min"), high=("max", "max")
    )
    spread = (slots["rows"] >= _LEAST_ROWS) & (slots["files"] > 1)
    counted = {"late": 1, "spread": spread, "differ": spread & (slots["low"] < slots["high"])}
    return pd.DataFrame(counted).groupby("month").sum().reset_index().to_numpy(int).tolist()


def weekly_months(counts: list[list[int]], files: Sequence[Matched]) -> set[int]:
    """The months whose rows are weeks, from every vintage's `count_weeks`."""
    months = pd.DataFrame(counts, columns=["month", "late", "spread", "differ"])
    months = months.groupby("month").sum()
    is_weekly = months["spread"] > months["late"] / 2
    differ = months["differ"].sum() > months["spread"].sum() / 2
    is_snapshot = [0 < each.months_covered <= 2 for each in files if len(each.file)]
    banded = np.mean(is_snapshot) > 0.5 and is_weekly.mean() > 0.5
    weekly = months.index[is_weekly].tolist() if differ or banded else []
    return {*weekly, *(month + 1 for month in weekly)}  # the latest may have had only two so far
