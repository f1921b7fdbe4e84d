"""What differs between the settings of two trainings."""

from collections.abc import Mapping
from typing import Any

from credit_assets.project.settings import TRAINING_SECTIONS, ScorecardOptions, Settings

_ABSENT = "none"


def flattened(setting: object, key: str = "") -> dict[str, str]:
    """Each value that is set, as text, under its dotted key.

    >>> flattened({"split": {"seed": 1, "start": None}, "labels": {"mob": [6, 12]}})
    {'split.seed': '1', 'labels.mob': '6, 12'}
    """
    if isinstance(setting, Mapping):
        parts = (flattened(value, f"{key}.{name}".lstrip(".")) for name, value in setting.items())
        return {name: value for part in parts for name, value in part.items()}
    if isinstance(setting, list):
        return {key: ", ".join(map(str, setting))} if setting else {}
    return {} if setting is None else {key: str(setting)}


def changed_sections(trained: Mapping[str, Any], now: Settings) -> list[str]:
    """A key that is newer than the training counts only once it is set."""
    sections = now.sections(*TRAINING_SECTIONS)
    chosen = now.model_dump(mode="json", include=set(TRAINING_SECTIONS), exclude_defaults=True)
    if "fit" not in trained.get("scorecard", {"fit": None}):
        # It was trained when `woe` was the only fit, so a key left out had that fit's default.
        given = {"fit": "woe"} | now.scorecard.model_dump(exclude_unset=True)
        sections["scorecard"] = ScorecardOptions.model_validate(given).model_dump(mode="json")
        trained = {**trained, "scorecard": {**trained["scorecard"], "fit": "woe"}}

    def differs(old: Any, new: Any, own: Any) -> bool:
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return old != new
        own = own or {}
        return bool(old.keys() - new.keys()) or any(
            differs(old[key], value, own.get(key)) if key in old else key in own
            for key, value in new.items()
            if (key, type(value)) != ("vouched", bool)
        )

    return [
        name
        for name, value in sections.items()
        if (differs(trained[name], value, chosen.get(name)) if name in trained else name in chosen)
    ]


def differences(trained: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """How `trained` departs from `other`, in a few words each.

    >>> differences(
    ...     {"features": {"age": {}}, "scorecard": {"pdo": 40}},
    ...     {"features": {"income": {}}, "scorecard": {"pdo": 20}},
    ... )
    ['adds age', 'drops income', 'scorecard.pdo 40, not 20']
    """
    ours, theirs = trained["features"], other["features"]
    found = [f"adds {name}" for name in ours if name not in theirs]
    found += [f"drops {name}" for name in theirs if name not in ours]
    shared = [name for name in ours if name in theirs]
    new, old = (
        {"scorecard.fit": "woe"}  # the first release had no other, and did not name it
        | flattened({**each, "features": {name: each["features"][name] for name in shared}})
        for each in (trained, other)
    )
    sections = trained.keys() & other.keys()  # an earlier release had fewer
    for key in old | new:
        if new.get(key, "False") != old.get(key, "False") and key.partition(".")[0] in sections:
            found.append(f"{key} {new.get(key, _ABSENT)}, not {old.get(key, _ABSENT)}")
    return found
