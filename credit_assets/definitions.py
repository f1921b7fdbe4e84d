"""What Dagster loads."""

from credit_assets.assets.graph import build_definitions
from credit_assets.assets.instance import chosen_project

defs = build_definitions(chosen_project())
