"""A model as it is saved and deployed: the feature schema, the scorecard and the overdue table."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Self

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import CategoryBins
from credit_assets.methods.scorecard import Scorecard
from credit_assets.models.overdue import OverdueTable
from credit_assets.project.settings import Settings

FORMAT_VERSION = 1
MODEL_FILE = "model.json"

Kind = Literal["number", "category"]


@dataclass(frozen=True)
class Model:
    features: dict[str, Kind]
    target: str
    scorecard: Scorecard
    overdue: OverdueTable

    @cached_property
    def _content(self) -> dict[str, Any]:
        return {
            "features": self.features,
            "target": self.target,
            "scorecard": json.loads(self.scorecard.to_json()),
            "overdue": self.overdue.to_dict(),
        }

    @cached_property
    def id(self) -> str:
        return _id_of(self._content)

    @property
    def needed_features(self) -> dict[str, Kind]:
        """The features that scoring reads, with their kinds; the others were dropped."""
        used = {*self.scorecard.features_, self.overdue.feature}
        return {name: kind for name, kind in self.features.items() if name in used}

    @cached_property
    def levels(self) -> dict[str, list[str]]:
        """Each category's levels, as they were spelled in training."""
        levels: dict[str, list[str]] = {}
        binned = [
            *self.scorecard.bins_.items(),
            (self.overdue.feature, self.overdue.by_bin.layout.pieces),
        ]
        for name, bins in binned:
            if isinstance(bins, CategoryBins):
                levels.setdefault(name, []).extend(chain.from_iterable(bins.groups))
        return levels

    def check_fits(self, settings: Settings) -> None:
        """Refuse to predict for a project whose tables no longer hold what the model reads."""
        for name, kind in self.needed_features.items():
            if name not in settings.features or settings.features[name].type != kind:
                raise InputError(
                    f"Model {self.id} needs the feature '{name}' as a {kind}, which credit.yaml no "
                    "longer lists. Put it back under `features`, or train a new model with "
                    "`credit-assets run`."
                )

    def to_json(self) -> str:
        saved = {"format_version": FORMAT_VERSION, "id": self.id, **self._content}
        return json.dumps(saved, indent=1, ensure_ascii=False, allow_nan=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Load a model.json, or the one in a model's folder."""
        path = path / MODEL_FILE if path.is_dir() else path
        if not path.is_file():
            raise InputError(f"{path} does not exist. Give a models/<id> folder or its model.json.")
        try:
            saved = json.loads(path.read_text(encoding="utf-8-sig"))
            version, saved_id = saved.pop("format_version"), saved.pop("id")
            newer, intact = version > FORMAT_VERSION, saved_id == _id_of(saved)
        except (ValueError, KeyError, TypeError, AttributeError):
            newer, intact = False, False
        if newer:
            raise InputError(
                f"{path} has format version {version}, but this release reads up to "
                f"{FORMAT_VERSION}. Upgrade credit-assets."
            )
        if not intact:
            raise InputError(
                f"{path} is damaged, edited or not a model: its content does not match a model id. "
                "Restore it from a backup, or train it again with `credit-assets run`."
            )
        model = cls(
            saved["features"],
            saved["target"],
            Scorecard.from_json(json.dumps(saved["scorecard"])),
            OverdueTable.from_dict(saved["overdue"]),
        )
        # A later release may write the same model in other words; its id must not move.
        vars(model)["id"] = saved_id
        return model


def _id_of(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]
