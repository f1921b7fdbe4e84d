"""credit.yaml as typed settings."""

from credit_assets.project.settings.inputs import Columns, Feature, Join, KeptFeature, Source
from credit_assets.project.settings.labels import Label, Labels
from credit_assets.project.settings.live import Notify
from credit_assets.project.settings.modelling import Method, ScorecardOptions
from credit_assets.project.settings.section import UnknownKeyError
from credit_assets.project.settings.whole import (
    CARRYING_SECTIONS,
    EVERY_SECTION,
    TRAINING_SECTIONS,
    Settings,
    short_hash,
)

__all__ = [
    "CARRYING_SECTIONS",
    "EVERY_SECTION",
    "TRAINING_SECTIONS",
    "Columns",
    "Feature",
    "Join",
    "KeptFeature",
    "Label",
    "Labels",
    "Method",
    "Notify",
    "ScorecardOptions",
    "Settings",
    "Source",
    "UnknownKeyError",
    "short_hash",
]
