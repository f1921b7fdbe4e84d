"""The sections that shape the samples and the scorecard."""

from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
)

from credit_assets.errors import setting_error
from credit_assets.project.settings.section import (
    Count,
    Month,
    Numbers,
    Section,
    Text,
    Trend,
    UnknownKeyError,
)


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


class SeedScan(Section):
    first: Count = 3000
    count: int = Field(default=50, ge=1, le=10_000)

    @property
    def seeds(self) -> range:
        return range(self.first, self.first + self.count)
