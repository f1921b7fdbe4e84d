"""Small loan books for the forecasts' tests."""

import numpy as np
import pandas as pd

from credit_assets.project.simulation import Arrears
from credit_assets.project.simulation.arrears import CLOSED_EARLIER, WRITTEN_OFF


def from_paths(paths_by_vintage):
    """Each path lists one loan's DPD from MOB 0; None stands for a month without a row."""
    loans, rows = [], []
    for vintage, paths in paths_by_vintage.items():
        for path in paths:
            rows += [(len(loans), mob, dpd) for mob, dpd in enumerate(path) if dpd is not None]
            loans.append((len(loans), vintage))
    return (
        pd.DataFrame(loans, columns=["application_id", "vintage"]),
        pd.DataFrame(rows, columns=["application_id", "mob", "dpd"]),
    )


def months(count):
    return pd.date_range("2020-01", periods=count, freq="MS")


def random_book(seed, loans=300, vintages=20, step=0.1):
    """Loans, and all of their rows up to MOB 12, whatever the month. A write-off is 999 days."""
    rng = np.random.default_rng(seed)
    score, hidden = 0.6 * rng.standard_normal((2, vintages * loans))
    risk = score + hidden + (step * rng.standard_normal(vintages).cumsum()).repeat(loans)
    dpd, status = Arrears().draw(rng, risk, np.zeros(13))
    mob, loan = np.nonzero(status != CLOSED_EARLIER)
    days = np.where(status == WRITTEN_OFF, 999, dpd)[mob, loan]
    book = {
        "application_id": np.arange(len(risk)),
        "vintage": months(vintages).repeat(loans),
        "score": score,
        "amount": 1000 * np.exp(hidden),
    }
    return pd.DataFrame(book), pd.DataFrame({"application_id": loan, "mob": mob, "dpd": days})
