"""What Dagster loads: the project that CREDIT_ASSETS_PROJECT names, or else a clone's data/."""

import os
from pathlib import Path

from credit_assets.assets.graph import build_definitions
from credit_assets.project.folder import Project

_folder = os.environ.get("CREDIT_ASSETS_PROJECT") or Path(__file__).parents[1] / "data"

defs = build_definitions(Project.load(_folder))
