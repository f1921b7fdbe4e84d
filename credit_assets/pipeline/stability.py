"""How each vintage's scores compare with those of the first vintages."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from credit_assets.methods.inputs import Floats
from credit_assets.methods.metrics.stability import number_bands, psi_of_bins
from credit_assets.project import columns as c

_REFERENCE_VINTAGES, _BANDS = 12, 10


def score_sums(scored: pd.DataFrame) -> pd.DataFrame:
    """By vintage and points. `scored` holds the columns of `scores` and the sampling weight."""
    weight = scored[c.SAMPLING_WEIGHT]
    shares = {"pd": scored["pd"], "unseen": scored["unseen"]}
    shares["approved"] = scored[c.DECISION] == "approved"
    sums = pd.DataFrame({name: weight * share for name, share in shares.items()})
    sums = sums.assign(applications=1, weight=weight).groupby([scored[c.VINTAGE], scored["points"]])
    return sums.sum().reset_index()


def score_stability(
    sums: pd.DataFrame, model_id: str, start: date | None, fitted: Sequence[str] = ()
) -> pd.DataFrame:
    """`sums` are the `score_sums`."""
    sums = sums.set_index(c.VINTAGE)
    first = sums.index[sums.index >= pd.Timestamp(start or date.min)].unique()[:_REFERENCE_VINTAGES]
    totals = sums.assign(
        points=sums["points"] * sums["weight"], approved_points=sums["points"] * sums["approved"]
    )
    totals = totals.groupby(level=0).sum()

    by_points = sums["weight"].set_axis([sums.index, sums["points"]]).unstack(fill_value=0.0)

    def psi(vintages: pd.Index) -> Floats:
        then = by_points.loc[vintages].sum().to_numpy()
        if not then.any():
            return np.full(len(totals), np.nan)
        band = number_bands(by_points.columns.to_numpy(float), then, _BANDS)
        in_band = band[:, None] == np.arange(band.max() + 1)
        return psi_of_bins(then @ in_band, by_points.to_numpy() @ in_band)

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
