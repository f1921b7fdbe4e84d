"""What Dagster loads."""

from credit_assets.assets import project_definitions
from credit_assets.assets.instance import chosen_folder

defs = project_definitions(chosen_folder(), alone=True)
