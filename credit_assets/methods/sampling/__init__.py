"""Splitting, stratified sampling, class balancing and seed scans."""

from credit_assets.methods.sampling.balancer import SampleBalancer
from credit_assets.methods.sampling.seeds import scan_seeds
from credit_assets.methods.sampling.splitter import SampleSplitter, stratified_sample

__all__ = ["SampleBalancer", "SampleSplitter", "scan_seeds", "stratified_sample"]
