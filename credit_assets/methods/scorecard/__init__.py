"""The scorecard: selection, regression, points, reasons, and export as SQL and JSON."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from credit_assets.methods.scorecard.estimator import Scorecard

__all__ = ["Scorecard"]


def __getattr__(name: str) -> Any:
    """The estimator loads on first use, since scikit-learn takes a second and `Scorer` has none."""
    if name != "Scorecard":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from credit_assets.methods.scorecard.estimator import Scorecard

    return Scorecard
