"""Weights that make training rows resemble the population that a model will be used on."""

from credit_assets.methods.adaptation.estimator import DistributionAdaptation, check_parameters

__all__ = ["DistributionAdaptation", "check_parameters"]
