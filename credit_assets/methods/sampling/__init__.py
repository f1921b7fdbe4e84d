"""Splitting, stratified sampling, class balancing and seed scans."""
