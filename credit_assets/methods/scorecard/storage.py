"""A scorecard as JSON, with a format version and a checksum."""

import hashlib
import json
from dataclasses import fields
from typing import Any

import numpy as np

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import bins_from_dict
from credit_assets.methods.scorecard.card import Card, Characteristic, Scale

FORMAT = "credit-assets scorecard"
FORMAT_VERSION = 2  # 1 had no limits, reason wording or joint effects


def write_json(card: Card, about: dict[str, Any]) -> str:
    """`about` holds what scoring doesn't need: the parameters, the columns, what was dropped."""
    features = [
        {
            field.name: value
            for field in fields(feature)
            if (value := getattr(feature, field.name)) != field.default
        }
        | {"bins": feature.bins.to_dict()}
        for feature in card.features
    ]
    content = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "scale": card.scale._asdict(),
        "intercept": card.intercept,
        "features": features,
        "about": json.loads(json.dumps(about, default=_plain)),
    }
    content["checksum"] = _checksum(content)
    return json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)


def read_json(text: str | bytes, source: str) -> tuple[Card, dict[str, Any]]:
    mend = "Restore it from a copy, or train the model again."
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is damaged: it is not valid JSON ({error}). {mend}") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{source} is damaged, or is no scorecard: `format` is not '{FORMAT}'.")
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version}, which is newer than the {FORMAT_VERSION} "
            "that this release reads. Upgrade credit-assets."
        )
    if content.pop("checksum", None) != _checksum(content):
        raise InputError(f"{source} is damaged or was edited: its checksum differs. {mend}")
    features = tuple(
        Characteristic(**feature | {"bins": bins_from_dict(feature["bins"], feature["name"])})
        for feature in content["features"]
    )
    return Card(Scale(**content["scale"]), content["intercept"], features), content["about"]


def _checksum(content: dict[str, Any]) -> str:
    """The same after another program has reordered the keys, or written 600.0 as 600."""
    canonical = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    return (
        sorted(value, key=str) if isinstance(value, set | frozenset) else np.array(value).tolist()
    )
