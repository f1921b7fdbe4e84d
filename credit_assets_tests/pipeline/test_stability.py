from datetime import date
from math import log

import numpy as np
import pandas as pd
import pytest

from credit_assets.methods.metrics import stability_index
from credit_assets.pipeline.stability import score_stability, score_sums
from credit_assets.project.months import add_months
from credit_assets_tests.sql_models.given import FEB, JAN, rows_of

LATER = date(2025, 1, 1)


def stability(scored, start=None):
    """`scored` holds a vintage, points, weight and decision for each application."""
    rows = pd.DataFrame(scored, columns=["vintage", "points", "_weight", "decision"])
    rows = rows.astype({"vintage": "datetime64[ms]", "points": int, "_weight": float})
    sums = score_sums(rows.assign(pd=rows.points / 1000, unseen=rows.points < 500))
    return score_stability(sums, "m", start)


def test_means_and_psi_are_weighted_and_the_reference_starts_at_split_from():
    table = stability(
        [
            (JAN, 400, 1, "rejected"),
            (JAN, 600, 3, "approved"),
            (FEB, 500, 1, "approved"),
            (FEB, 600, 1, "approved"),
        ],
        start=FEB,
    )
    psi = (0.25 - 0.5) * log(0.25 / 0.5) + (0.75 - 0.5) * log(0.75 / 0.5)
    assert rows_of(table) == [
        (JAN, "m", 2, 4, 550, pytest.approx(0.55), 600, 0.25, pytest.approx(psi)),
        (FEB, "m", 2, 2, 550, pytest.approx(0.55), 550, 0, 0),
    ]


@pytest.mark.parametrize("shift", [10, 400])
def test_psi_is_the_library_s_against_the_first_twelve_vintages(shift):
    random = np.random.default_rng(0)
    points = random.integers(500, 600, (13, 40))
    points[12] += shift
    weights = random.uniform(0.5, 3, points.shape)
    table = stability(
        (add_months(JAN, month), int(points[month, row]), weights[month, row], "approved")
        for month, row in np.ndindex(points.shape)
    )
    expected = stability_index(points[:12].ravel(), points[12], weights[:12].ravel(), weights[12])
    assert rows_of(table, "vintage", "psi")[-1] == (LATER, pytest.approx(expected))


def test_no_scores_give_no_rows():
    assert stability([]).empty
