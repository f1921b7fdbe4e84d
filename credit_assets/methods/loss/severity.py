"""How much of what a loan owes is lost when it is written off."""

from dataclasses import dataclass

import numpy as np

from credit_assets.errors import InputError
from credit_assets.methods.forecast.loans import Codes
from credit_assets.methods.inputs import Floats
from credit_assets.methods.loss.contracts import Contracts
from credit_assets.methods.loss.lives import Lives

LEAST_LOSSES = 20  # with fewer, a stated LGD serves better than a measured one
_USUAL_LAG = 5  # months from the last payment to the write-off
_LAGS = range(13)
_USUAL_SCATTER = 0.4
_LIKELY_LGD = (0.01, 3)


class UnknownSeverityError(InputError):
    """No loss has been recorded, and no LGD is stated."""


@dataclass(frozen=True)
class Severity:
    lgd: float
    measured_on: int  # write-offs; 0 if the LGD was stated
    scatter: float  # of one loss about its expectation, as a share of it
    doubt: float  # the LGD's standard error, as a share of it
    lost: Floats  # by loan, so far
    estimated: int  # write-offs whose loss is not recorded


def lag_from_losses(contracts: Contracts) -> int:
    """The months before a write-off at which the schedule best explains the loss."""
    rows = np.flatnonzero(
        contracts.written_off & ~np.isnan(contracts.loss) & (contracts.amount > 0)
    )
    if len(rows) < LEAST_LOSSES:
        return _USUAL_LAG
    amount, lags = contracts.amount[rows], np.array(_LAGS)
    owed = contracts.owed(contracts.ended[rows].astype(np.int64) - lags[:, None], rows) / amount
    lost = contracts.loss[rows] / amount
    lgd = owed @ lost / (owed**2).sum(axis=1)
    misfit = ((lost - lgd[:, None] * owed) ** 2).sum(axis=1)
    # A young book can hardly tell the lags apart, so the usual one has a say.
    belief = len(rows) * np.log(misfit + 1e-12) + ((lags - _USUAL_LAG) / 1.5) ** 2
    return int(lags[belief.argmin()])


def measure_severity(
    contracts: Contracts, lives: Lives, lag: int, stated: float | None
) -> Severity:
    """The LGD is the recorded losses over what those loans owed after their last payment."""
    rows = np.flatnonzero(lives.written_off)
    missed: Codes | int = lives.behind[rows] + 1 if lives.has_arrears else lag
    owed = contracts.owed(lives.ended[rows].astype(np.int64) - missed, rows)
    owed = np.where(np.isnan(lives.balance[rows]), owed, lives.balance[rows])
    loss, weight = contracts.loss[rows], contracts.loans.weight[rows]
    if np.nansum(loss) < 0:
        raise InputError("The losses add up to less than zero. Give money lost as a positive sum.")
    if not np.nansum(loss):  # a column of zeros has not been filled in
        loss = np.full(len(rows), np.nan)
    known = ~np.isnan(loss) & (owed * weight > 0) & ~lives.unseen_end[rows]
    recorded, exposure = (weight * loss)[known], (weight * owed)[known]

    if recorded.sum() > 0 and (stated is None or known.sum() >= LEAST_LOSSES):
        lgd, count = recorded.sum() / exposure.sum(), int(known.sum())
        if count >= LEAST_LOSSES and not _LIKELY_LGD[0] < lgd < _LIKELY_LGD[1]:
            raise InputError(
                f"The recorded losses are {lgd:,.2%} of what those loans owed. Give each loss as "
                "money, in the amount's unit, or else state the loss given default in their place."
            )
        squares = ((recorded / lgd - exposure) ** 2).sum() / (exposure**2).sum()
        scatter = np.sqrt((count * squares + 3 * _USUAL_SCATTER**2) / (count + 2))
        doubt = scatter * np.sqrt((exposure**2).sum()) / exposure.sum()
    elif stated is not None:
        lgd, count, scatter, doubt = stated, 0, _USUAL_SCATTER, 0.0
    else:
        raise UnknownSeverityError(
            "No written-off loan has a recorded loss, so the loss given default can't be measured. "
            "Give loss_col, or state it, as in lgd=0.65."
        )
    lost = np.zeros(len(lives.ended))
    lost[rows] = np.where(np.isnan(loss), lgd * owed, loss)
    return Severity(
        float(lgd), count, float(scatter), float(doubt), lost, int(np.isnan(loss).sum())
    )
