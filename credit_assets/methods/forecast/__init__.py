"""Forecasts of each vintage's final overdue rates from its first months on book."""
