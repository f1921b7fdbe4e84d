"""Which model this is, what it was trained on, and who put it in force."""

import pandas as pd

from credit_assets import __version__
from credit_assets.models.differences import flattened
from credit_assets.project.folder import SETTINGS_FILE
from credit_assets.reports.document import Blocks, Listing, ReportTable
from credit_assets.reports.facts import Facts


def provenance(facts: Facts) -> Blocks:
    model = facts.model
    about = {
        "Model id": model.id,
        "Name": facts.registry.name_of(model.id) or "none",
        "Target label": model.target,
        "Trained on data as of": facts.trained_as_of,
        "This report as of": facts.as_of,
        "Folder, with its JSON and SQL": f"models/{model.id}",
        "Report written by": f"credit-assets {__version__}",
    }
    yield ReportTable("Model", pd.DataFrame(about.items(), columns=["item", "value"]))
    yield ReportTable(
        "Promotions",
        pd.DataFrame(facts.registry.promotions())[["at", "model_id", "by", "reason"]][::-1],
        "Every change of the model in force, latest first.",
    )
    yield settings_table(facts)
    yield Listing(f"{SETTINGS_FILE}, as it now stands", facts.project.settings_text)


def settings_table(facts: Facts) -> ReportTable:
    rows = pd.DataFrame(flattened(facts.provenance["settings"]).items(), columns=["key", "value"])
    unset = rows["key"].str.startswith("features.") & (rows["value"] == "False")
    return ReportTable(
        "Training settings",
        rows[~unset],
        "What this model was trained with, defaults included.",
        shown="folded",
    )
