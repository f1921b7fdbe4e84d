"""Binning of numbers and grouping of levels, on one weighted engine."""
