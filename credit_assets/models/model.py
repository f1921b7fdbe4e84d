"""A model as it is saved and deployed: the feature schema, the scorecard and the overdue table."""

import hashlib
import json
from collections.abc import Container
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import CategoryBins
from credit_assets.methods.inputs import as_floats
from credit_assets.methods.scorecard.card import REASONS, Limits
from credit_assets.methods.scorecard.scorer import Scorer
from credit_assets.models.overdue import OverdueTable
from credit_assets.project.columns import KNOCK_OUT, column_of
from credit_assets.project.formula import Formula
from credit_assets.project.settings import Settings

FORMAT_VERSION = 2  # 1 had no formulas and no knock-out
MODEL_FILE = "model.json"

Kind = Literal["number", "category"]


class KnockOut(NamedTuple):
    """The yes-or-no column of a policy rule, and the reason that such an applicant is given."""

    column: str
    reason: str


@dataclass(frozen=True)
class Model:
    """`formulas` derive features from raw columns, and `input_limits` bound those columns."""

    features: dict[str, Kind]
    target: str
    scorecard: Scorer
    overdue: OverdueTable
    formulas: dict[str, Formula] = field(default_factory=dict)
    input_limits: dict[str, Limits] = field(default_factory=dict)
    knock_out: KnockOut | None = None

    @classmethod
    def trained(cls, settings: Settings, scorecard: Scorer, overdue: OverdueTable) -> Self:
        """With all that credit.yaml says about scoring, so that the model needs no project."""
        declared, scorecard = settings.features, copy(scorecard)
        features = []
        for each in scorecard.card_.features:
            told = declared[each.name]
            features.append(replace(each, minimum=told.min, maximum=told.max, reason=told.reason))
        scorecard.card_ = replace(scorecard.card_, features=tuple(features))
        used = [*scorecard.features_, *overdue.features]
        formulas = {name: each for name, each in settings.formulas.items() if name in used}
        input_limits = {
            each.column: Limits(given.min, given.max, given.special)
            for name in scorecard.features_
            if name in formulas
            for each in formulas[name].inputs
            if each.kind == "number"
            and (given := declared.get(each.column))
            and (given.min, given.max) != (None, None)
        }
        column = settings.columns.knock_out
        return cls(
            {name: feature.type for name, feature in declared.items()},
            settings.labels.target_label.name,
            scorecard,
            overdue,
            formulas,
            input_limits,
            KnockOut(column, settings.knock_out_reason) if column else None,
        )

    def score_frame(self, rows: pd.DataFrame, feature_points: bool = False) -> pd.DataFrame:
        """The scorecard's results. Where `rows` marks a knock-out, that is the first reason."""
        scored = self.scorecard.score_frame(rows, feature_points)
        for name, limits in self.input_limits.items():
            if name in rows:
                scored["unseen"] |= limits.broken_by(as_floats(rows[name], name))
        if self.knock_out and KNOCK_OUT in rows:
            knocked = rows[KNOCK_OUT].to_numpy(bool)
            wordings = [*scored[REASONS[0]].cat.categories, self.knock_out.reason]
            codes = [len(wordings) - 1, *(scored[name].array.codes for name in REASONS)]
            for name, before, own in zip(REASONS, codes, codes[1:], strict=False):
                moved = np.where(knocked, np.int16(before), own)
                scored[name] = pd.Categorical.from_codes(moved, wordings, validate=False)
        return scored

    @cached_property
    def _content(self) -> dict[str, Any]:
        return {
            "features": self.features,
            "target": self.target,
            "scorecard": json.loads(self.scorecard.to_json()),
            "overdue": self.overdue.to_dict(),
            "formulas": {name: each._asdict() for name, each in self.formulas.items()},
            "input_limits": {name: each._asdict() for name, each in self.input_limits.items()},
            "knock_out": self.knock_out and self.knock_out._asdict(),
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
        """Each category's levels, as a database may spell them and then as training did."""
        levels: dict[str, list[str]] = {}
        binned = [
            *self.scorecard.bins_.items(),
            (self.overdue.feature, self.overdue.by_bin.layout.pieces),
        ]
        for name, bins in binned:
            if isinstance(bins, CategoryBins):
                levels.setdefault(name, []).extend(chain(bins.code_of, *bins.groups))
        return levels

    def column_of(self, feature: str, columns: Container[str]) -> str:
        """Where the tables keep a feature as this model knows it, whatever credit.yaml says now."""
        formula = self.formulas.get(feature)
        return column_of(feature, self.features[feature], formula.sql if formula else None, columns)

    def to_json(self) -> str:
        saved = {"format_version": FORMAT_VERSION, "id": self.id, **self._content}
        return json.dumps(saved, indent=1, ensure_ascii=False, allow_nan=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Load a model.json, or the one in a model's folder."""
        path = path / MODEL_FILE if path.is_dir() else path
        if not path.is_file():
            raise InputError(f"{path} does not exist. Give a project, or a model's folder or file.")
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
            Scorer.from_json(json.dumps(saved["scorecard"])),
            OverdueTable.from_dict(saved["overdue"]),
            {name: Formula.from_dict(each) for name, each in saved.get("formulas", {}).items()},
            {name: Limits(**each) for name, each in saved.get("input_limits", {}).items()},
            KnockOut(**saved["knock_out"]) if saved.get("knock_out") else None,
        )
        # A later release may write the same model in other words; its id must not move.
        vars(model).update(id=saved_id, _content=saved)
        return model


def _id_of(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]
