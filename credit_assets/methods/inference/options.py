"""The parameters that all reject-inference methods share."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from credit_assets.errors import InputError
from credit_assets.methods.inference.prescore import DIRECTIONS
from credit_assets.methods.inputs import in_range, one_of
from credit_assets.methods.scorecard.card import Scale

WEIGHT, INFERRED = "weight", "inferred"


@dataclass(eq=False, repr=False)
class Options(BaseEstimator):
    target_col: str = "bad"
    score_col: str | None = None
    _: KW_ONLY
    features: Sequence[str] | None = None
    weight_col: str | None = None
    id_col: str | None = None
    old_score_col: str | None = None
    random_approval_col: str | None = None
    knock_out_col: str | None = None
    special_values: Mapping[str, Sequence[float]] | Sequence[float] | None = None
    categorical: Sequence[str] | None = None
    scorecard: Any = None
    score_direction: str | None = None
    points: float | None = None
    odds: float | None = None
    pdo: float | None = None
    missing_score: str | float = "raise"
    reject_rate: float | None = None
    bad_rate_factor: float = 1.0
    random_state: int | None = None

    uses_pre_score: ClassVar[bool] = True
    uses_features: ClassVar[bool] = False

    def check_parameters(self) -> None:
        if self.reject_rate is not None:
            in_range(self.reject_rate, "reject_rate", 0, 1, brackets="()")
        in_range(self.bad_rate_factor, "bad_rate_factor", 0, brackets="()")
        if self.random_state is not None:
            in_range(self.random_state, "random_state", 0, whole=True)
        for name in ("features", "categorical"):
            if isinstance(given := getattr(self, name), str):
                raise InputError(f"{name} must be a list of columns, such as ['{given}'].")
        self.declared_direction()
        self.declared_scaling()
        self.missing_policy()

    def role_columns(self) -> list[str]:
        return [value for name, value in vars(self).items() if name.endswith("_col") and value]

    def declared_direction(self) -> str | None:
        if self.score_direction is None:
            return None
        return one_of(self.score_direction, DIRECTIONS, "score_direction")

    def declared_scaling(self) -> Scale | None:
        if self.points is None and self.odds is None and self.pdo is None:
            return None
        if self.points is None or self.odds is None or self.pdo is None:
            raise InputError("Give all three of points, odds and pdo, or none of them.")
        in_range(self.points, "points")
        in_range(self.odds, "odds", 0, brackets="()")
        in_range(self.pdo, "pdo", 0, brackets="()")
        return Scale(self.points, self.odds, self.pdo)

    def missing_policy(self) -> str | float:
        if isinstance(self.missing_score, str):
            name = "missing_score (unless it is a probability)"
            return one_of(self.missing_score, ("raise", "drop", "overall_rate"), name)
        in_range(self.missing_score, "missing_score", 0, 1)
        return self.missing_score
