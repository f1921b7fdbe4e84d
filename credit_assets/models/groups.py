"""The groups of levels that credit.yaml lists, matched to the levels in the data."""

import pandas as pd

from credit_assets.intake.values.text import level_key
from credit_assets.methods.binning.bins import Groups


def as_spelled_in(values: pd.Series, groups: dict[str, list[str]] | list[list[str]]) -> Groups:
    """Listed levels match the data's whatever their letter case or padding."""
    spellings: dict[str, list[str]] = {}
    for level in sorted(map(str, values.dropna().unique())):
        spellings.setdefault(level_key(level), []).append(level)

    def spelled(levels: list[str]) -> list[str]:
        return [text for level in levels for text in spellings.get(level_key(level), [level])]

    if isinstance(groups, dict):
        return {name: spelled(levels) for name, levels in groups.items()}
    return [spelled(levels) for levels in groups]
