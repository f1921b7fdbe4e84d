"""Fits the scorecard to the `ins` sample, as credit.yaml says."""

from typing import Any

import numpy as np
import pandas as pd

from credit_assets.errors import setting_error
from credit_assets.intake.values.text import level_key
from credit_assets.methods.binning.bins import CategoryBins, Groups, NumberBins
from credit_assets.methods.binning.engine import FEWEST_APPLICATIONS
from credit_assets.methods.binning.levels import level_text
from credit_assets.methods.inputs import Floats
from credit_assets.methods.scorecard import Scorecard
from credit_assets.methods.scorecard.scorer import Scorer
from credit_assets.models.groups import as_spelled_in
from credit_assets.pipeline.balancing import balance
from credit_assets.project import columns as c
from credit_assets.project.settings import Feature, Settings


class _ProjectScorecard(Scorecard):
    """The report and the summary show the trained scorecard's `warnings_`, once."""

    warns = False


def train_scorecard(
    ins: pd.DataFrame,
    factors: Floats | None,
    settings: Settings,
    bins_from: Scorer | None = None,
) -> tuple[Scorecard, list[str]]:
    """The scorecard, and what balancing has to say.

    Bins, WoE and selection come from `ins` as it is. The adaptation `factors` and balancing reach
    only the points, which are then calibrated back to the true bad rate.
    """

    def arguments(rows: pd.DataFrame, row_factors: Floats | float) -> tuple[Any, Any, Any, Any]:
        weight = rows[c.WEIGHT].to_numpy(np.float64) * row_factors
        return rows[list(settings.features)], rows[c.BAD], weight, ~rows[c.INFERRED].to_numpy(bool)

    scorecard = configured_scorecard(settings, ins, bins_from)
    scorecard.fit(*arguments(ins, 1.0), application_id=ins[c.ID])
    factors = np.ones(len(ins)) if factors is None else factors
    balanced = balance(ins, factors, settings)
    if balanced.rows is not ins:
        scorecard.refit_coefficients(*arguments(balanced.rows, balanced.factors))
        scorecard.calibrate(*arguments(ins, factors))
    elif (factors != 1).any():
        scorecard.refit_coefficients(*arguments(ins, factors))
    return scorecard, balanced.messages


def configured_scorecard(
    settings: Settings, rows: pd.DataFrame, bins_from: Scorer | None = None
) -> Scorecard:
    """The unfitted scorecard. Listed `groups` take the spellings that occur in `rows`."""
    features, options = settings.features, settings.scorecard
    cuts: dict[str, Any] = {}
    groups: dict[str, Any] = {}
    earlier = bins_from.bins_ if bins_from else {}
    for name, feature in features.items():
        bins = earlier.get(name)
        if feature.cuts is not None:
            cuts[name] = feature.cuts
        elif feature.groups is not None:
            groups[name] = as_spelled_in(rows[name], feature.groups)
        elif isinstance(bins, NumberBins) and feature.type == "number":
            cuts[name] = list(bins.cuts)
        elif isinstance(bins, CategoryBins) and feature.type == "category":
            groups[name] = _still_common(bins, rows, name)
        elif bins is not None:
            raise setting_error(
                "scorecard.bins_from",
                f"'{name}' was not a {feature.type} in that "
                "model. Give the feature `cuts` or `groups` of its own, or remove `bins_from`.",
            )
    return _ProjectScorecard(
        **options.model_dump(exclude={"bins_from", "monotonic"}, exclude_none=True),
        monotonic={
            name: options.monotonic
            if features[name].monotonic is None
            else features[name].monotonic
            for name in settings.features_of("number")
        },
        special_values=settings.special_values,
        categorical=settings.features_of("category"),
        cuts=cuts,
        groups=groups,
        missing={
            name: _as_spelled(feature, rows[name])
            for name, feature in features.items()
            if feature.missing is not None
        },
        keep=[name for name, feature in features.items() if feature.keep],
    )


def _as_spelled(feature: Feature, values: pd.Series) -> str:
    rule = str(feature.missing)
    if rule.strip().lower() == "worst":
        return "worst"
    if feature.type == "number":
        return rule
    spellings = sorted(map(str, values.dropna().unique()))
    return next((level for level in spellings if level_key(level) == level_key(rule)), rule)


def _still_common(bins: CategoryBins, rows: pd.DataFrame, name: str) -> Groups:
    """An earlier model's groups, without the levels that are now too rare to store."""
    counts = rows.drop_duplicates(c.ID)[name].value_counts()
    common = {level_text(level) for level in counts.index[counts >= FEWEST_APPLICATIONS]}
    groups = [[level for level in group if level in common] for group in bins.groups]
    if sum(map(len, groups)) == sum(map(len, bins.groups)):
        return dict(zip(bins.labels, groups, strict=False))
    return [group for group in groups if group]
