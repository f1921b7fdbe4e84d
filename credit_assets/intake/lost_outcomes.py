"""Judges the quarantine by the outcomes that it takes away. A few lines can hold most bad loans."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from credit_assets.errors import InputError
from credit_assets.intake import quarantine
from credit_assets.intake.ledger import Account
from credit_assets.intake.parsed import KEY, Parsed
from credit_assets.intake.performance_file import DPD, PERIOD, STATUS, WRITTEN_OFF
from credit_assets.project.settings import Settings

if TYPE_CHECKING:
    from credit_assets.intake.joining import ApprovedLoans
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


def check_panel(
    slots: "Slots",
    files: Sequence[Parsed],
    accounts: Sequence[Account],
    loans: "ApprovedLoans",
    settings: Settings,
) -> None:
    unread = [file.notes["unread"] for file in files]
    keys = np.array([key for rows in unread for key in rows[KEY]], np.uint64)
    if not (len(keys) or len(loans.quarantined)) or not len(slots.dpd):
        return
    threshold = settings.labels.target_label.dpd or 0
    bad = np.zeros(len(loans.start), dtype=bool)
    bad[slots.loans_of(np.flatnonzero((slots.dpd > threshold) | (slots.status == WRITTEN_OFF)))] = 1

    lost_bads: set[int] = set()
    for file in files if len(loans.quarantined) else ():
        late = np.array(file.notes["days"]).take(file[DPD]) > threshold
        bad_keys = file[KEY][late | (file[STATUS] == WRITTEN_OFF)]
        lost_bads.update(bad_keys[np.isin(bad_keys, loans.quarantined)].tolist())
    kept = (int(bad.sum()), int((slots.last >= 0).sum()))
    check_loans(kept, (len(lost_bads), len(loans.quarantined)), loans.accounts)

    loan = loans.numbers(keys)
    period = np.array([each for rows in unread for each in rows[PERIOD]], np.int16)
    loan, mob = loan[loan >= 0], loans.mobs(loan, period, settings.columns)[loan >= 0]
    slot = slots.slot_of_mob0[loan] + mob
    inside = (mob >= slots.first[loan]) & (mob <= slots.last[loan])
    given = inside & (slots.owner.take(slot, mode="clip") > 0)  # by another row
    # Slips fall anywhere. A word for a state follows arrears, or ends a loan's rows.
    after_arrears = (mob > slots.first[loan]) & (slots.dpd.take(slot - 1, mode="clip") != 0)
    telling = ~given & (after_arrears | (mob > slots.last[loan]))
    hidden = len(np.unique(loan[telling & ~bad[loan]]))
    if telling.sum() > (~given).sum() / 2 and hidden >= max(_LEAST_LOANS, _MOST_CHANGE * kept[0]):
        raise _too_much(
            f"The quarantine would take the arrears or the last months of {hidden:,} loans, where "
            f"{kept[0]:,} others are bad.",
            accounts,
        )


def _too_much(problem: str, accounts: Sequence[Account]) -> InputError:
    worst = max(accounts, key=lambda account: len(account.quarantined))
    return InputError(
        f"{problem} For example, in {worst.name}:\n{quarantine.examples(worst.quarantined)}"
    )
