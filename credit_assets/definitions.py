"""What Dagster loads."""

from credit_assets.assets.graph import build_definitions
from credit_assets.assets.instance import chosen_folder
from credit_assets.project.folder import Project

defs = build_definitions(Project.load(chosen_folder()))
