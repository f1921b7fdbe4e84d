"""Forecasts of each vintage's final overdue rates from its first months on book."""

from credit_assets.methods.forecast.backtest import backtest_summary
from credit_assets.methods.forecast.forecaster import VintageForecaster, backtest_vintages

__all__ = ["VintageForecaster", "backtest_summary", "backtest_vintages"]
