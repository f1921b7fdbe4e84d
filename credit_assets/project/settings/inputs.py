"""The sections that say where the data is, and what its columns mean."""

from datetime import date
from itertools import pairwise
from typing import Any, Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from credit_assets.project.formula import Formula
from credit_assets.project.months import current_month, month_range
from credit_assets.project.settings.section import (
    Levels,
    Month,
    Numbers,
    Section,
    Text,
    Texts,
    Trend,
    as_list,
    refuse_shared_values,
)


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


class Decisions(Section):
    approved: Texts = ["approved"]
    rejected: Texts = ["rejected"]
    other: Texts = ["withdrawn"]

    @model_validator(mode="before")
    @classmethod
    def _let_listed_values_beat_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        taken = {str(v).strip().casefold() for vs in given.values() for v in as_list(vs)}
        defaults = {name: field.default for name, field in cls.model_fields.items()}
        return {name: [v for v in vs if v not in taken] for name, vs in defaults.items()} | given

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        refuse_shared_values(approved=self.approved, rejected=self.rejected, other=self.other)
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
