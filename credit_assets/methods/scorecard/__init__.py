"""The scorecard: selection, regression, points, reasons, and export as SQL and JSON."""

from credit_assets.methods.scorecard.estimator import Scorecard

__all__ = ["Scorecard"]
