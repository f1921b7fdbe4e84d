"""Overdue rates by bin, for rows whose outcome is not known yet."""

from credit_assets.methods.overdue.predictor import OverduePredictor
from credit_assets.methods.overdue.report import overdue_prediction_report

__all__ = ["OverduePredictor", "overdue_prediction_report"]
