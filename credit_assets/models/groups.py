"""The groups of levels that credit.yaml lists, matched to the levels in the data."""

import pandas as pd

from credit_assets.intake.values.text import level_key
from credit_assets.methods.binning.bins import Groups

Levels = list[str | None]  # None is the missing value


def as_spelled_in(values: pd.Series, groups: dict[str, Levels] | list[Levels]) -> Groups:
    """Listed levels match the data's whatever their letter case or padding."""
    spellings: dict[str, list[str]] = {}
    for level in sorted(map(str, values.dropna().unique())):
        spellings.setdefault(level_key(level), []).append(level)

    def spelled(levels: Levels) -> Levels:
        known = (spellings.get(level_key(level or ""), [level]) for level in levels)
        return [text for texts in known for text in texts]

    if isinstance(groups, dict):
        return {name: spelled(levels) for name, levels in groups.items()}
    return [spelled(levels) for levels in groups]
