"""Polars and Arrow tables give what pandas gives, and no column is ever read by position."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import credit_assets as ca

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.normal(size=600), "b": rng.normal(size=600)})
X["job"] = rng.choice(["x", "y", "z"], 600)
y = (rng.random(600) < 1 / (1 + np.exp(X["b"] - 2 * X["a"]))).astype(int)
LOANS, TURNED = X.assign(bad=y), X.iloc[:, ::-1]

USES = {
    "scorecard": lambda t: ca.Scorecard().fit(t(X), y).score_frame(t(TURNED)),
    "binner": lambda t: ca.AutoBinner().fit(t(X)).transform(t(TURNED)),
    "grouper": lambda t: ca.AutoGrouper().fit_transform(t(X)),
    "bin_table": lambda t: ca.bin_table(t(LOANS), "a", "bad"),
    "inference": lambda t: ca.reject_inferrer().infer(t(LOANS[:400]), t(TURNED[400:])),
    "balancer": lambda t: ca.SampleBalancer(random_state=1).fit_resample(t(X), y)[0],
}


@pytest.mark.parametrize("table", [pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("use", USES)
def test_other_tables_give_what_pandas_gives(use, table):
    assert_frame_equal(USES[use](table), USES[use](pd.DataFrame))


@pytest.mark.parametrize("kind", [ca.AutoBinner, ca.AutoGrouper])
def test_set_output_keeps_each_name_on_its_own_column(kind):
    step = kind(encode="woe").set_output(transform="pandas").fit(X, y)
    assert_frame_equal(step.transform(TURNED), step.transform(X))
