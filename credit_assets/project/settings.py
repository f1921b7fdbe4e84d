"""credit.yaml as typed settings."""

import hashlib
import json
from collections.abc import Callable, Collection
from datetime import date
from itertools import combinations, pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from credit_assets import __version__
from credit_assets.errors import setting_error, suggestion
from credit_assets.project.columns import RESERVED, name_key
from credit_assets.project.formula import Formula, formulas_of
from credit_assets.project.months import current_month, month_range, parse_month


def _text(value: object) -> object:
    return str(value) if isinstance(value, bool | int | float) else value


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple | dict) else [value]


def _one_or_many(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _short_for(key: str) -> Callable[[object], object]:
    return lambda value: {key: value} if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[Text], BeforeValidator(_listed)]
Levels = Annotated[list[Text | None], BeforeValidator(_listed)]  # null is the missing value
Numbers = Annotated[list[float], BeforeValidator(_listed)]
Month = Annotated[date, BeforeValidator(parse_month)]
Count = Annotated[int, Field(ge=0)]
Trend = bool | Literal["auto", "increasing", "decreasing", "peak", "valley"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config.get("extra") == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in known:
                    raise UnknownKeyError(key, known)
        return given


class UnknownKeyError(ValueError):
    def __init__(self, key: object, known: list[str]) -> None:
        super().__init__(f"unknown key. {suggestion(key, known)}")
        self.key = key


class Vintages(Section):
    first: Month
    last: Month | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if not self.months:
            raise ValueError("`first` must not be later than `last`, or than the current month")
        return self

    @property
    def months(self) -> list[date]:
        return month_range(self.first, self.last or current_month())


class Secret(Section):
    """Names the environment variable that holds it. No message may quote what was given."""

    env: str

    @model_validator(mode="before")
    @classmethod
    def _refuse_the_secret_itself(cls, given: Any) -> Any:
        name = given.get("env") if isinstance(given, dict) and len(given) == 1 else None
        if not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(
                "write `{env: NAME}`, and put the URL in the environment variable NAME, so that "
                "no password is kept in this file"
            )
        return given


class Source(Section):
    """Files that share a layout, or a query. `files` are glob patterns, from the project folder."""

    files: Texts = []
    database: Secret | None = None
    query: str | None = None
    header: Texts = []  # for files that have none
    missing: Texts = []  # the lender's own marks for an empty cell
    rename: dict[Text, Text] = {}
    constants: dict[Text, Text] = Field(default={}, alias="set")
    values: dict[Text, dict[Text, Text]] = {}  # by column, what its words mean
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    sheet: Text | None = None

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        if not bool(self.database) == bool(self.query) != bool(self.files):
            raise ValueError("give either `files`, or `database` and `query`")
        return self


class Join(Source):
    """More columns for the applications, found by `key`: a column of both, or several."""

    key: Texts = Field(min_length=1)
    dated: Text | None = None  # its column of dates, where a key has a row for each


class Columns(Section):
    """Which of the user's columns plays each role."""

    id: Text | None = None
    date: Text
    decision: Text
    customer: Text | None = None
    amount: Text | None = None
    weight: Text | None = None
    old_score: Text | None = None
    random_approval: Text | None = None
    knock_out: Text | None = None
    outcome: Text | None = None
    booked: Text | None = None
    closed: Text | None = None
    term: Text | None = None
    rate: Text | None = None
    loss: Text | None = None
    loan_id: Text | None = None
    dpd: Text | None = None
    mob: Text | None = None
    snapshot: Text | None = None
    status: Text | None = None
    balance: Text | None = None


def _refuse_shared_values(**lists: list[str]) -> None:
    for (name, values), (other_name, others) in combinations(lists.items(), 2):
        shared = {v.strip().casefold() for v in values} & {v.strip().casefold() for v in others}
        if shared:
            raise ValueError(f"'{min(shared)}' is listed under both `{name}` and `{other_name}`")


class Decisions(Section):
    approved: Texts = ["approved"]
    rejected: Texts = ["rejected"]
    other: Texts = ["withdrawn"]

    @model_validator(mode="before")
    @classmethod
    def _let_listed_values_beat_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        taken = {str(v).strip().casefold() for vs in given.values() for v in _listed(vs)}  # type: ignore[attr-defined]
        defaults = {name: field.default for name, field in cls.model_fields.items()}
        return {name: [v for v in vs if v not in taken] for name, vs in defaults.items()} | given

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        _refuse_shared_values(approved=self.approved, rejected=self.rejected, other=self.other)
        return self


class Feature(Section):
    type: Literal["number", "category"]
    min: float | None = None
    max: float | None = None
    special: Numbers = []
    monotonic: Trend | None = None
    cuts: Numbers | None = None
    groups: dict[Text, Levels] | list[Levels] | None = None
    missing: Text | None = None
    keep: bool = False
    vouched: bool = False
    reason: Text | None = Field(default=None, min_length=1)
    sql: Text | None = None

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        for_numbers = {"min", "max", "special", "monotonic", "cuts"}
        misplaced = self.model_fields_set & ({"groups"} if self.type == "number" else for_numbers)
        if misplaced:
            raise ValueError(f"`{min(misplaced)}` does not apply to a {self.type}")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` must not be above `max`")
        if any(lower >= upper for lower, upper in pairwise(self.cuts or [])):
            raise ValueError("`cuts` must increase")
        return self


class KeptFeature(Feature):
    """One that a saved model reads, and that credit.yaml no longer lists. It refuses no line."""

    column: str
    formula: Formula | None = None


class Label(NamedTuple):
    """Bad by `mob` months on book at `dpd` days past due.

    A label from closing dates has no `dpd`, and one from the outcome alone has neither.
    """

    name: str
    mob: int | None = None
    dpd: int | None = None


class Labels(Section):
    mob: Annotated[list[Count] | dict[Text, Count], BeforeValidator(_listed)] = []
    dpd: Annotated[list[Count], BeforeValidator(_listed)] = []
    target: str | None = None
    operator: Literal[">", ">=", "<", "<="] = ">"
    drop_grey: bool = False
    written_off: Texts = []
    bad: Texts = []
    good: Texts = []
    pending: Texts = []
    mature_through: Month | None = None
    vanished: Literal["bad", "unknown"] | None = None
    blank_dpd: Literal["current", "unknown"] | None = None
    no_rows: Literal["current", "not_booked"] | None = None
    sold: Texts = []
    repaid: Texts = []

    @model_validator(mode="after")
    def _check_one_kind(self) -> Self:
        from_dpd, from_outcome = bool(self.mob and self.dpd), bool(self.bad and self.good)
        if from_dpd == from_outcome or (from_outcome and (self.dpd or self.dpd_columns)):
            raise ValueError("give either `mob` and `dpd`, or `bad` and `good`")
        if self.target is not None and self.target not in self.names:
            raise ValueError(
                f"`target` '{self.target}' is not a label. Choose from: {', '.join(self.names)}"
            )
        _refuse_shared_values(bad=self.bad, good=self.good, pending=self.pending, sold=self.sold)
        _refuse_shared_values(written_off=self.written_off, repaid=self.repaid, sold=self.sold)
        return self

    @property
    def from_outcome(self) -> bool:
        return bool(self.bad)

    @property
    def from_closings(self) -> bool:
        """Whether a label is the outcome by a month on book, from `columns.closed`."""
        return bool(self.bad and self.mob)

    @property
    def from_panel(self) -> bool:
        return not (self.from_outcome or self.dpd_columns)

    @property
    def dpd_columns(self) -> dict[str, int]:
        """The application files' DPD columns, with the MOB that each reports on."""
        return self.mob if isinstance(self.mob, dict) else {}

    @property
    def mobs(self) -> list[int]:
        return sorted(set(self.dpd_columns.values() or self.mob))  # type: ignore[arg-type]

    @property
    def all(self) -> list[Label]:
        if self.from_outcome:
            return [Label(f"mob{mob}_bad", mob) for mob in self.mobs] or [Label("bad")]
        thresholds = sorted(set(self.dpd))
        return [Label(f"mob{mob}_dpd{dpd}", mob, dpd) for mob in self.mobs for dpd in thresholds]

    @property
    def names(self) -> list[str]:
        return [label.name for label in self.all]

    @property
    def target_label(self) -> Label:
        """The label to train on: by default the longest window at the highest threshold."""
        return self.all[self.names.index(self.target) if self.target else -1]


class Split(Section):
    ins_share: float = Field(default=0.7, gt=0, le=1)
    seed: Count = 3000
    oot_vintages: Count | None = None
    start: Month | None = Field(default=None, alias="from")


class Method(Section):
    """A method's name; every other key is its parameter, and the method checks it."""

    model_config = ConfigDict(extra="allow")

    method: Annotated[str, BeforeValidator(lambda name: str(name).strip().lower())] = "auto"

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    def refuse_other_parameters(self, section: str, allowed: Collection[str]) -> None:
        for key in self.parameters:
            if key not in allowed:
                known = [*type(self).model_fields, *allowed]
                raise setting_error(f"{section}.{key}", UnknownKeyError(key, known))


class Adaptation(Method):
    target: Literal["recent", "oot"] = "recent"


def _by_fit(**defaults: Any) -> Callable[[dict[str, Any]], Any]:
    return lambda given: defaults[given.get("fit", "joint")]


class ScorecardOptions(Section):
    points: float = 600
    odds: float = Field(default=50, gt=0)
    pdo: float = Field(default=20, gt=0)
    fit: Literal["joint", "woe"] = "joint"
    max_bins: int = Field(default_factory=_by_fit(joint=8, woe=5), ge=2)
    min_bin_size: float = Field(default_factory=_by_fit(joint=0.005, woe=0.05), ge=0, le=0.5)
    monotonic: Trend = "auto"
    min_iv: float = Field(default_factory=_by_fit(joint=0.0, woe=0.02), ge=0)
    max_correlation: float | None = Field(default=None, gt=0, le=1)
    max_p_value: float | None = Field(default=None, gt=0, le=1)
    bins_from: Text | None = None


class Overdue(Section):
    feature: Text = "points"
    method: str | None = None
    max_n_bins: int | None = Field(default=None, ge=2)
    min_bin_size: float = Field(default=0.05, ge=0, le=0.5)
    missing_separate: bool = True
    rules: Numbers | None = None
    coefficients: Literal["auto"] | float | list[float] | dict[Text, float] | None = None


class Strategy(Section):
    cutoff: float | None = None
    grades: dict[Text, float] = {}  # each grade's lowest points
    cost_of_funds: float = Field(default=0, ge=0, lt=100)  # per cent a year

    @field_validator("grades")
    @classmethod
    def _check_grades(cls, grades: dict[str, float]) -> dict[str, float]:
        if len(set(grades.values())) < len(grades):
            raise ValueError("two grades start at the same points. Give each its own lowest score")
        return grades


class Fairness(Section):
    groups: Texts = []


class Scenario(Section):
    odds: float = Field(gt=0, le=100)
    months: int = Field(default=12, ge=1)
    weight: float = Field(default=0, ge=0, le=1)


class Loss(Section):
    lgd: float | None = Field(default=None, gt=0, le=1)
    scenarios: dict[Text, Scenario] = {}

    @model_validator(mode="after")
    def _check_scenarios(self) -> Self:
        if taken := {"base", "weighted"} & set(self.scenarios):
            raise ValueError(f"'{min(taken)}' is always a scenario. Give yours another name")
        if (total := sum(each.weight for each in self.scenarios.values())) > 1 + 1e-9:
            raise ValueError(f"the scenarios' weights add up to {total:g}, but can be 1 at most")
        return self


class SeedScan(Section):
    first: Count = 3000
    count: int = Field(default=50, ge=1, le=10_000)

    @property
    def seeds(self) -> range:
        return range(self.first, self.first + self.count)


class Schedules(Section):
    refresh: str = "0 6 * * *"
    retrain: str = "0 7 1 */3 *"
    timezone: str = "UTC"

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"'{name}' is not a time zone such as Europe/Berlin") from None
        return name


class Notify(Section):
    webhook: Secret | None = None


Sources = Annotated[
    list[Annotated[Source, BeforeValidator(_short_for("files"))]],
    BeforeValidator(_one_or_many),
]


class Settings(Section):
    name: Text | None = None
    vintages: Vintages
    as_of: Month | None = None
    accept_incomplete: Annotated[list[Month], BeforeValidator(_listed)] = []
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
