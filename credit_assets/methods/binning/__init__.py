"""Binning of numbers and grouping of levels, on one weighted engine."""

from credit_assets.methods.binning.binner import AutoBinner
from credit_assets.methods.binning.grouper import AutoGrouper
from credit_assets.methods.binning.table import bin_table

__all__ = ["AutoBinner", "AutoGrouper", "bin_table"]
