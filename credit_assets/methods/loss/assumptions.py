"""What a loss forecast had to assume, in words."""

import numpy as np

from credit_assets.errors import counted
from credit_assets.methods.loss.contracts import Contracts
from credit_assets.methods.loss.lives import Lives
from credit_assets.methods.loss.severity import Severity


def assumptions(
    contracts: Contracts, lives: Lives, severity: Severity, stated: float | None, as_of: int
) -> list[str]:
    source = "as stated."
    if severity.measured_on:
        source = f"measured on {counted(severity.measured_on, 'write-off')}."
        source += "" if stated is None else f" The stated {stated:.1%} is not used."
    said = [f"The loss given default is {severity.lgd:.1%}, {source}"]
    if severity.estimated:
        said.append(
            f"That share of what was owed serves for {counted(severity.estimated, 'write-off')} "
            "without a recorded loss."
        )
    said += lives.assumed
    if lives.is_open.any():
        said += _of_open_loans(contracts, lives, as_of)
    return said + contracts.assumed


def _of_open_loans(contracts: Contracts, lives: Lives, as_of: int) -> list[str]:
    said, is_open = [], lives.is_open
    if scheduled := np.isnan(lives.balance[is_open]).sum():
        said.append(
            f"The repayment schedule serves for {counted(scheduled, 'open loan')} without a "
            "balance."
        )
    if not contracts.rate.any():
        said.append("With no interest rate, loans repay in equal parts, and nothing is discounted.")
    elif contracts.rate.max() < 1:
        said.append("Every interest rate is under 1% a year. A rate of 12% must be written as 12.")
    if not lives.has_arrears:
        said.append(
            "Without days past due, the arrears tests could not run: no loan is in stage 3, and "
            "stage 2 rests on the rise in PD alone."
        )
    if (reached := lives.seen.max()) < (longest := contracts.term[is_open].max()):
        said.append(
            f"No loan has been seen past month {reached}. The months from there to {longest} are "
            "extrapolated, and widen the intervals."
        )
    if stale := (is_open & (contracts.loans.start + lives.seen < as_of)).sum():
        said.append(
            f"The performance files stop early for {counted(stale, 'loan')}. The forecast starts "
            "at the last row, so some of the remaining loss may have been written off already."
        )
    return said
