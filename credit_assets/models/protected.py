"""Which of a model's features are protected traits."""

from credit_assets.intake.draft.vocabulary import PROTECTED, says
from credit_assets.models.model import Model
from credit_assets.project.columns import name_key


def protected_features(model: Model, groups: list[str]) -> list[dict[str, str]]:
    """Those named like a protected trait or listed as a group, and those derived from one."""
    listed, alerts = set(map(name_key, groups)), []
    for feature in model.needed_features:
        inputs = model.formulas[feature].inputs if feature in model.formulas else ()
        sources = [feature, *(each.column for each in inputs)]
        if found := [name for name in sources if name_key(name) in listed or says(PROTECTED, name)]:
            how = "," if found[0] == feature else f", which is derived from `{found[0]}`,"
            why = "one of `fairness.groups`"
            if name_key(found[0]) not in listed:
                why = "by its name a protected trait"
            message = (
                f"The model uses `{feature}`{how} {why}. To measure it without modelling it, "
                "take it out of `features` and list it under `fairness.groups` alone."
            )
            alerts.append({"rule": "protected_feature", "subject": feature, "message": message})
    return alerts
