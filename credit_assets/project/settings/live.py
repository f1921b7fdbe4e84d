"""The sections for a model in use: decisions, losses, schedules and notices."""

from typing import Self
from zoneinfo import ZoneInfo

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from credit_assets.project.settings.inputs import Secret
from credit_assets.project.settings.section import Section, Text, Texts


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
