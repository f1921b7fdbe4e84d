"""All of credit.yaml, and the rules that span its sections."""

import hashlib
import json
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from credit_assets import __version__
from credit_assets.errors import suggestion
from credit_assets.project.columns import RESERVED, name_key
from credit_assets.project.formula import Formula, formulas_of
from credit_assets.project.months import current_month
from credit_assets.project.settings.inputs import (
    Columns,
    Decisions,
    Feature,
    Join,
    KeptFeature,
    Source,
    Vintages,
)
from credit_assets.project.settings.labels import Labels
from credit_assets.project.settings.live import Fairness, Loss, Notify, Schedules, Strategy
from credit_assets.project.settings.modelling import (
    Adaptation,
    Method,
    Overdue,
    ScorecardOptions,
    SeedScan,
    Split,
)
from credit_assets.project.settings.section import (
    Month,
    Section,
    Text,
    Texts,
    as_list,
)


def _one_or_many(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _short_for(key: str) -> Callable[[object], object]:
    return lambda value: {key: value} if isinstance(value, str) else value


Sources = Annotated[
    list[Annotated[Source, BeforeValidator(_short_for("files"))]],
    BeforeValidator(_one_or_many),
]


class Settings(Section):
    name: Text | None = None
    vintages: Vintages
    as_of: Month | None = None
    accept_incomplete: Annotated[list[Month], BeforeValidator(as_list)] = []
    applications: Sources = Field(min_length=1)
    performance: Sources = []
    joins: Annotated[list[Join], BeforeValidator(_one_or_many)] = []
    columns: Columns
    decisions: Decisions = Decisions()
    exclude: dict[Text, Texts] = {}
    features: dict[Text, Annotated[Feature, BeforeValidator(_short_for("type"))]] = Field(
        min_length=1
    )
    knock_out_reason: Text = Field(default="knock_out", min_length=1)
    carry: Texts = []
    segments: Texts = []
    labels: Labels
    split: Split = Split()
    reject_inference: Annotated[Method, BeforeValidator(_short_for("method"))] = Method()
    balance: Annotated[Method, BeforeValidator(_short_for("method"))] = Method(method="none")
    adaptation: Annotated[Adaptation, BeforeValidator(_short_for("method"))] = Adaptation()
    scorecard: ScorecardOptions = ScorecardOptions()
    overdue: Overdue = Overdue()
    strategy: Strategy = Strategy()
    fairness: Fairness = Fairness()
    loss: Loss = Loss()
    seed_scan: SeedScan = SeedScan()
    schedules: Schedules = Schedules()
    notify: Notify = Notify()

    @field_validator("as_of")
    @classmethod
    def _check_as_of(cls, month: date | None) -> date | None:
        if month and month > current_month():
            raise ValueError(f"{month:%Y-%m} is after the current month, so nothing is known of it")
        return month

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        columns = self.columns
        outcomes = [columns.outcome, columns.decision, columns.id, *self.labels.dpd_columns]
        outcomes += [columns.closed, columns.loss, columns.loan_id]
        give_aways = {name_key(name) for name in outcomes if name}
        seen: dict[str, str] = {}
        for name in (*self.features, *self.carried):
            key, section = name_key(name), "features" if name in self.features else "carry"
            if key in give_aways and name in self.features:
                raise ValueError(
                    f"features: '{name}' is the id, the decision or an outcome, so it can't be "
                    "a feature. Remove it from `features`"
                )
            if key in RESERVED or key.startswith(("_dpd_mob", "_intake_")):
                raise ValueError(
                    f"{section}: the tables use the name '{name}' themselves. Give the column "
                    f"another name with `rename: {{{name}: applicant_{name}}}` under `applications`"
                )
            if seen.setdefault(key, name) != name:
                raise ValueError(f"features: '{seen[key]}' and '{name}' name the same column")
        if self.overdue_feature not in ("points", *self.features):
            known = suggestion(self.overdue.feature, ["points", *self.features])
            raise ValueError(f"overdue.feature: '{self.overdue.feature}' is not a feature. {known}")
        return self

    @model_validator(mode="after")
    def _check_formulas(self) -> Self:
        formulas_of(self)
        return self

    @model_validator(mode="after")
    def _check_reasons(self) -> Self:
        given = {self.knock_out_reason.casefold(): "a knock-out"} if self.columns.knock_out else {}
        for name, feature in sorted(self.features.items(), key=lambda item: bool(item[1].reason)):
            other = given.setdefault((feature.reason or name).casefold(), f"'{name}'")
            if feature.reason is not None and other != f"'{name}'":
                raise ValueError(
                    f"features: '{name}' and {other} have the same `reason`, which an applicant "
                    "could then be given twice. Word them differently"
                )
        return self

    @model_validator(mode="after")
    def _check_label_sources(self) -> Self:
        columns = self.columns
        if self.labels.from_outcome and not columns.outcome:
            raise ValueError("`labels.bad` needs `columns.outcome`, the column with those values")
        if self.labels.from_closings and not columns.closed:
            raise ValueError(
                "`labels.mob` beside `bad` and `good` needs `columns.closed`, the date on which "
                "each loan ended"
            )
        for key in ("written_off", "repaid", *["sold"] * (not self.labels.from_outcome)):
            if getattr(self.labels, key) and not columns.status:
                raise ValueError(f"`labels.{key}` needs `columns.status`")
        if columns.mob and columns.snapshot:
            raise ValueError("columns: give either `mob` or `snapshot`, not both")
        if self.performance and not columns.id:
            raise ValueError("performance files need `columns.id`, which joins them to their loans")
        if self.performance and not (columns.dpd and (columns.mob or columns.snapshot)):
            raise ValueError(
                "performance files need `columns.dpd`, and `columns.mob` or `columns.snapshot`"
            )
        return self

    @property
    def overdue_feature(self) -> str:
        """`overdue.feature`, spelled as the tables spell it."""
        spellings = {name_key(name): name for name in ("points", *self.features)}
        return spellings.get(name_key(self.overdue.feature), self.overdue.feature)

    @property
    def carried(self) -> list[str]:
        """The application columns that are stored as text beside the features, and not modelled."""
        named = self._as_stored([*self.carry, *self.segments, *self.fairness.groups])
        return [name for name in named if name not in self.features]

    @property
    def segment_columns(self) -> list[str]:
        """`segments`, spelled as the tables spell them. Each is a feature or is carried."""
        return self._as_stored(self.segments)

    @property
    def group_columns(self) -> list[str]:
        """`fairness.groups`, spelled as the tables spell them."""
        return self._as_stored(self.fairness.groups)

    def _as_stored(self, names: list[str]) -> list[str]:
        spellings: dict[str, str] = {}
        for name in (*self.features, *self.carry, *self.segments, *names):
            spellings.setdefault(name_key(name), name)
        return list(dict.fromkeys(spellings[name_key(name)] for name in names))

    def features_of(self, kind: Literal["number", "category"]) -> list[str]:
        return [name for name, feature in self.features.items() if feature.type == kind]

    @property
    def kept_features(self) -> dict[str, KeptFeature]:
        return {name: each for name, each in self.features.items() if isinstance(each, KeptFeature)}

    @property
    def formulas(self) -> dict[str, Formula]:
        """Each derived feature's. This reads `features`, `columns` and `labels`."""
        return formulas_of(self)

    @property
    def special_values(self) -> dict[str, list[float]]:
        return {name: feature.special for name, feature in self.features.items() if feature.special}

    def only(self, *sections: str) -> Self:
        """A copy from which nothing but `sections` can be read."""
        narrowed = self.model_copy()
        for name in vars(self).keys() - set(sections):
            del vars(narrowed)[name]
        return narrowed

    def sections(self, *names: str) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(names))

    def digest(self, *sections: str) -> str:
        """A short hash of the named sections, and of the release that reads them."""
        return short_hash(__version__, self.sections(*sections))


EVERY_SECTION = tuple(Settings.model_fields)
CARRYING_SECTIONS = ("features", "carry", "segments", "fairness")  # what `Settings.carried` reads
TRAINING_SECTIONS = (
    *("columns", "decisions", "exclude", "features", "labels", "split", "overdue"),
    *("reject_inference", "adaptation", "balance", "scorecard", "knock_out_reason"),
)


def short_hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]
