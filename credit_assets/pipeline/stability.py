"""How each vintage's scores compare with those of the first vintages."""

from collections.abc import Sequence
from datetime import date

import pandas as pd

from credit_assets.methods.metrics import stability_index
from credit_assets.project import columns as c

_REFERENCE_VINTAGES = 12


def score_stability(
    scored: pd.DataFrame, model_id: str, start: date | None, fitted: Sequence[str] = ()
) -> pd.DataFrame:
    """`scored` holds the columns of `scores` and the sampling weight."""
    weight = scored[c.SAMPLING_WEIGHT]
    shares = {"pd": scored["pd"], "unseen": scored["unseen"]}
    shares["approved"] = scored[c.DECISION] == "approved"
    sums = pd.DataFrame({name: weight * share for name, share in shares.items()})
    sums = sums.assign(applications=1, weight=weight).groupby([scored[c.VINTAGE], scored["points"]])
    sums = sums.sum().reset_index("points")
    first = sums.index[sums.index >= pd.Timestamp(start or date.min)].unique()[:_REFERENCE_VINTAGES]
    totals = sums.assign(
        points=sums["points"] * sums["weight"], approved_points=sums["points"] * sums["approved"]
    )
    totals = totals.groupby(level=0).sum()

    def psi(vintages: pd.Index) -> pd.Series:
        then = sums.loc[vintages]
        indices = [
            stability_index(then["points"], own["points"], then["weight"], own["weight"])
            if then["weight"].any() and own["weight"].any()
            else None
            for _, own in sums.groupby(level=0)
        ]
        return pd.Series(indices, totals.index, float)

    columns = {
        "model_id": model_id,
        "applications": totals["applications"],
        "weight": totals["weight"],
        "mean_points": totals["points"] / totals["weight"],
        "mean_pd": totals["pd"] / totals["weight"],
        "approved_mean_points": totals["approved_points"] / totals["approved"],
        "unseen_share": totals["unseen"] / totals["weight"],
        "psi": psi(first),
    }
    if fitted:
        trained = totals.index.intersection(pd.to_datetime(list(fitted)))
        columns["training_psi"] = psi(trained) if len(trained) else columns["psi"]
    return pd.DataFrame(columns).reset_index()
