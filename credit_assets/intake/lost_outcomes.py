"""Judges the quarantine by the outcomes that it takes away. A few lines can hold most bad loans."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from credit_assets.errors import InputError
from credit_assets.intake import quarantine
from credit_assets.intake.ledger import Account
from credit_assets.intake.parsed import KEY
from credit_assets.intake.performance_file import DPD, STATUS, WRITTEN_OFF
from credit_assets.project.settings import Settings

if TYPE_CHECKING:
    from credit_assets.intake.loans import Loans
    from credit_assets.intake.matching import Matched
    from credit_assets.intake.slots import Slots

_LEAST_LOANS = 5
_MOST_CHANGE = 0.1  # of the bad rate


def check_loans(kept: tuple[int, int], lost: tuple[int, int], accounts: Sequence[Account]) -> None:
    """`kept` and `lost` count the bad loans, then all loans, outside and inside the quarantine."""
    (bads, loans), (lost_bads, lost_loans) = kept, lost
    rate = bads / max(loans, 1)
    excess = lost_bads - rate * lost_loans
    if excess >= _LEAST_LOANS and excess > _MOST_CHANGE * rate * (loans + lost_loans):
        raise _too_much(
            f"The quarantine would take {lost_bads:,} of the {bads + lost_bads:,} bad loans, and "
            "understate the bad rate.",
            accounts,
        )


class Losses(NamedTuple):
    """What the performance rows in the quarantine would have told. Vintages add up."""

    reporting_loans: int
    bad_loans: int
    missing_rows: int  # that no other row makes up for
    telling_rows: int
    hidden_loans: int  # that have a telling row, and are not bad without it


def losses_in(slots: "Slots", unread: list[list[int]], threshold: int) -> Losses:
    """`unread` holds the loans, and then the MOBs, of the rows in the quarantine."""
    loan, mob = np.array(unread, dtype=np.intp)
    bad = np.zeros(len(slots.last), dtype=bool)
    bad[slots.loan[(slots.dpd > threshold) | (slots.status == WRITTEN_OFF)]] = True
    first, last, slot = slots.first[loan], slots.last[loan], slots.slot_of_mob0[loan] + mob
    inside = (mob >= first) & (mob <= last)
    missing, telling = ~inside, mob > last
    missing[inside] = slots.owner[slot[inside]] < 0
    # Slips fall anywhere. A word for a state follows arrears, or ends a loan's rows.
    follows = inside & missing
    telling[follows] = slots.dpd[slot[follows] - 1] != 0
    hidden = np.unique(loan[telling & ~bad[loan]])
    reporting, bads = int((slots.last >= 0).sum()), int(bad.sum())
    return Losses(reporting, bads, int(missing.sum()), int(telling.sum()), len(hidden))


def check_panel(
    losses: Losses, files: Sequence["Matched"], loans: "Loans", settings: Settings
) -> None:
    reporting, bads, missing, telling, hidden = losses
    if not reporting:
        return
    if len(loans.quarantined):
        threshold, bad_keys = settings.labels.target_label.dpd or 0, []
        for rows in (file.strays for file in files):
            bad_keys.append(rows[KEY][(rows[DPD] > threshold) | (rows[STATUS] == WRITTEN_OFF)])
        lost_bads = len(np.intersect1d(np.concatenate(bad_keys), loans.quarantined))
        lost = lost_bads, len(loans.quarantined)
        check_loans((bads, reporting), lost, loans.applications.accounts)
    if telling > missing / 2 and hidden >= max(_LEAST_LOANS, _MOST_CHANGE * bads):
        raise _too_much(
            f"The quarantine would take the arrears or the last months of {hidden:,} loans, where "
            f"{bads:,} others are bad.",
            [file.account for file in files],
        )


def _too_much(problem: str, accounts: Sequence[Account]) -> InputError:
    worst = max(accounts, key=lambda account: len(account.quarantined))
    return InputError(
        f"{problem} For example, in {worst.name}:\n{quarantine.examples(worst.quarantined)}"
    )
