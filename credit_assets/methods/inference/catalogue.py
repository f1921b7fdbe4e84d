"""The methods by name."""

from functools import cache
from inspect import signature
from typing import Any

from credit_assets.errors import InputError, suggestion
from credit_assets.methods.inference.auto import AutoInferrer
from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.classic import (
    ApprovedOnly,
    FuzzyInferrer,
    HardCutoffInferrer,
    SimpleInferrer,
)
from credit_assets.methods.inference.neighbours import ExtrapolationInferrer
from credit_assets.methods.inference.parceling import ParcelingInferrer, TwoStageInferrer
from credit_assets.methods.inference.refitting import ReclassificationInferrer, SelfLearningInferrer
from credit_assets.methods.inference.selection import HeckmanInferrer, ReweightingInferrer
from credit_assets.methods.inputs import one_of

METHODS: dict[str, type[RejectInferrer]] = {
    "none": ApprovedOnly,
    "simple": SimpleInferrer,
    "hard_cutoff": HardCutoffInferrer,
    "fuzzy": FuzzyInferrer,
    "parceling": ParcelingInferrer,
    "two_stage": TwoStageInferrer,
    "reweighting": ReweightingInferrer,
    "reclassification": ReclassificationInferrer,
    "self_learning": SelfLearningInferrer,
    "extrapolation": ExtrapolationInferrer,
    "heckman": HeckmanInferrer,
    "auto": AutoInferrer,
}
_ALIASES = {
    "augment": "simple",
    "hard": "hard_cutoff",
    "hardcutoff": "hard_cutoff",
    "parcel": "parceling",
    "parcelling": "parceling",
}


def method_name(method: object) -> str:
    return one_of(method, METHODS, "method", _ALIASES)


@cache
def parameter_names(method: str) -> tuple[str, ...]:
    return tuple(signature(METHODS[method_name(method)]).parameters)


def reject_inferrer(method: str = "auto", **parameters: Any) -> RejectInferrer:
    """The unfitted inferrer of that name, with its parameters checked.

    >>> import pandas as pd
    >>> approved = pd.DataFrame({"points": [580, 640, 700], "bad": [1, 0, 0]})
    >>> rejected = pd.DataFrame({"points": [500]})
    >>> fuzzy = reject_inferrer("fuzzy", score_col="points", points=500, odds=3, pdo=20)
    >>> fuzzy.infer(approved, rejected).query("inferred")
       points  bad  weight  inferred
    3     500    1    0.25      True
    4     500    0    0.75      True
    """
    name, known = method_name(method), parameter_names(method)
    for key in parameters:
        if key not in known:
            raise InputError(
                f"The method '{name}' has no parameter '{key}'. {suggestion(key, known)}"
            )
    inferrer = METHODS[name](**parameters)
    inferrer.check_parameters()
    return inferrer
