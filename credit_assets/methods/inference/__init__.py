"""Reject inference: labels and weights for the applications that were never given a loan."""

from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.catalogue import METHODS, reject_inferrer
from credit_assets.methods.inference.comparison import compare_inferrers

__all__ = ["METHODS", "RejectInferrer", "compare_inferrers", "reject_inferrer"]
