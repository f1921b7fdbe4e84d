"""Weights that make training rows resemble the population that a model will be used on."""
