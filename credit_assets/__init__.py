"""Reject inference, scorecards, sampling, adaptation and overdue prediction for credit risk.

Names load on first use, so importing the package costs nothing and never imports Dagster or DuckDB.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_PUBLIC_NAMES = {
    "errors": ["InputError"],
    "methods.adaptation.estimator": ["DistributionAdaptation"],
    "methods.binning.binner": ["AutoBinner"],
    "methods.binning.grouper": ["AutoGrouper"],
    "methods.binning.table": ["bin_table"],
    "methods.dataset": ["DatasetSpec"],
    "methods.fairness": ["fairness_table", "proxy_table"],
    "methods.forecast.backtest": ["backtest_summary"],
    "methods.forecast.forecaster": ["VintageForecaster", "backtest_vintages"],
    "methods.inference": ["RejectInferrer", "compare_inferrers", "reject_inferrer"],
    "methods.loss.forecaster": ["LossForecaster"],
    "methods.loss.movement": ["loss_change"],
    "methods.metrics": [
        "auc",
        "auc_difference",
        "auc_interval",
        "brier",
        "calibration_table",
        "csi",
        "cutoff_table",
        "gains_table",
        "gini",
        "gini_interval",
        "ks",
        "psi",
        "stability_index",
        "swap_set",
    ],
    "methods.overdue.predictor": ["OverduePredictor"],
    "methods.overdue.report": ["overdue_prediction_report"],
    "methods.sampling.balancer": ["SampleBalancer"],
    "methods.sampling.seeds": ["scan_seeds"],
    "methods.sampling.splitter": ["SampleSplitter", "stratified_sample"],
    "methods.scorecard": ["Scorecard"],
    "methods.strategy": ["CutoffOutlook", "LoanEconomics", "grade_table", "random_approval_plan"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC_NAMES.items() for name in names}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
