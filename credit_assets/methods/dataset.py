"""Which columns of a table play a role, and so are not features."""

from collections.abc import Iterable
from typing import Any, Self

import pandas as pd
from pydantic import ConfigDict, model_validator
from pydantic.dataclasses import dataclass

from credit_assets.errors import InputError
from credit_assets.methods.inputs import as_pandas, require_columns


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class DatasetSpec:
    """Names the special columns. All the others are the features.

    >>> spec = DatasetSpec("claims", exposure="years", id="policy")
    >>> spec.features(pd.DataFrame(columns=["policy", "age", "years", "region", "claims"]))
    ['age', 'region']
    """

    target: str
    exposure: str | None = None
    claim_count: str | None = None
    id: str | None = None
    date: str | None = None
    weight: str | None = None

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if not all(name.strip() for name in self.special_columns):
            raise InputError("A special column's name must not be empty.")
        if self.target in (self.exposure, self.id, self.date, self.weight):
            raise InputError(f"The target '{self.target}' can't play another role too.")
        return self

    @property
    def special_columns(self) -> list[str]:
        names = (self.target, self.exposure, self.claim_count, self.id, self.date, self.weight)
        return list(dict.fromkeys(name for name in names if name is not None))

    def features(self, columns: pd.DataFrame | Iterable[Any]) -> list[Any]:
        """The other columns of a frame, or of a list of names, in their order.

        Every special column must be there: under a misspelt name, it would pass for a feature.
        """
        require_columns(names := list(as_pandas(columns)), self.special_columns)
        return [name for name in names if name not in self.special_columns]
