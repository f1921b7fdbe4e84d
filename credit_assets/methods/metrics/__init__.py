"""Weighted measures of a score: discrimination, calibration, stability and the choice of cut-off.

Throughout, `y` is 1 for bad, `risk` is any score that is high for bad, and `points` are high for
good. A measure that the data can't give, such as the AUC of one class, is NaN.
"""
# ruff: noqa: F401

from credit_assets.methods.metrics.calibration import brier, calibration_table
from credit_assets.methods.metrics.cutoffs import SwapSet, cutoff_table, swap_set
from credit_assets.methods.metrics.discrimination import (
    auc,
    auc_difference,
    auc_interval,
    gains_table,
    gini,
    gini_interval,
    ks,
)
from credit_assets.methods.metrics.stability import csi, psi, stability_index
