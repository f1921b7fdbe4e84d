"""What the sections of credit.yaml share: their base class, and the kinds of value."""

from collections.abc import Collection
from datetime import date
from itertools import combinations
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from credit_assets.errors import suggestion
from credit_assets.project.months import parse_month


def _text(value: object) -> object:
    return str(value) if isinstance(value, bool | int | float) else value


def as_list(value: object) -> Collection[Any]:
    return value if isinstance(value, list | tuple | dict) else [value]


Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
Levels = Annotated[list[Text | None], BeforeValidator(as_list)]  # null is the missing value
Numbers = Annotated[list[float], BeforeValidator(as_list)]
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


def refuse_shared_values(**lists: list[str]) -> None:
    for (name, values), (other_name, others) in combinations(lists.items(), 2):
        shared = {v.strip().casefold() for v in values} & {v.strip().casefold() for v in others}
        if shared:
            raise ValueError(f"'{min(shared)}' is listed under both `{name}` and `{other_name}`")
