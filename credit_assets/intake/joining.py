"""Finds the loan and the month on book of each performance row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.errors import InputError, setting_error
from credit_assets.intake import limits, quarantine
from credit_assets.intake.application_file import LOAN_KEY, START
from credit_assets.intake.applications import Applications
from credit_assets.intake.hashes import NO_KEY, is_shared
from credit_assets.intake.ledger import Account, Remarks, rows_of
from credit_assets.intake.listing import some_of
from credit_assets.intake.parsed import KEY, LINE, Parsed
from credit_assets.intake.performance_file import PERIOD
from credit_assets.intake.threads import in_threads
from credit_assets.intake.values.text import id_shape
from credit_assets.intake.vintages import Vintages
from credit_assets.methods.months import month_number
from credit_assets.project import columns as c
from credit_assets.project.settings import Columns

_UNKNOWN, _OUT_OF_SCOPE, _NOT_APPROVED = -1, -2, -3
_PIECE_ROWS = 500_000  # a large file is worked through in pieces, to spare memory


class ApprovedLoans:
    """The approved applications, numbered by vintage and then id."""

    def __init__(self, applications: Applications, vintages: Vintages) -> None:
        self.months, self.accounts = applications.months, applications.accounts
        self.first_month = month_number(self.months[0])
        by_vintage = in_threads(vintages.loans, range(len(self.months)))
        self.ids = [ids for _, ids in by_vintage]
        self.bounds = np.cumsum([0, *map(len, self.ids)])
        rows = np.concatenate([rows for rows, _ in by_vintage])
        self.start = applications.column(START)[rows] - np.int16(self.first_month)
        numbers = np.where(applications.vintage < 0, np.int32(_OUT_OF_SCOPE), _NOT_APPROVED)
        numbers[rows] = np.arange(len(rows))
        by_loan_id = applications.settings.columns.loan_id
        keys = applications.column(LOAN_KEY) if by_loan_id else applications.keys
        kept = (applications.vintage != applications.SUPERSEDED) & (keys != NO_KEY)
        if by_loan_id:
            _refuse_shared_numbers(applications, np.flatnonzero(kept)[is_shared(keys[kept])], keys)
        self._numbers = np.append(numbers[kept], np.int32(_UNKNOWN))
        self._keys = pd.Index(keys[kept])
        self._keys.get_indexer(~keys[:1])  # builds the table, which threads must not do at once
        ids = [file.rows[c.LOAN_ID if by_loan_id else c.ID] for file in applications.files]
        self._all_ids = pa.chunked_array(ids).filter(kept)
        self.id_shape = id_shape(self._all_ids[0].as_py())
        # The approved applications that were quarantined, and that no other file gives.
        aside = np.array([k for f in applications.files for k in f.notes["lost_keys"]], np.uint64)
        self.quarantined = np.unique(aside[self.numbers(aside) == _UNKNOWN])

    def numbers(self, keys: np.ndarray) -> np.ndarray:
        """Each key's loan, or why it has none."""
        return self._numbers.take(self._keys.get_indexer(keys))

    def ids_of(self, keys: np.ndarray) -> pa.Array:
        return self._all_ids.take(self._keys.get_indexer(keys)).combine_chunks()

    def mobs(self, loan: np.ndarray, period: np.ndarray, columns: Columns) -> np.ndarray:
        if columns.mob or not len(self.start):
            return period
        return period - np.int16(self.first_month) - self.start.take(loan, mode="clip")


def _refuse_shared_numbers(
    applications: Applications, shared: np.ndarray, keys: np.ndarray
) -> None:
    if (keys == NO_KEY).all():
        raise setting_error("columns.loan_id", "no approved application has a value in it.")
    if len(shared):
        first, second = map(applications.place, shared[keys[shared] == keys[shared[0]]][:2])
        raise setting_error(
            "columns.loan_id",
            f"{len(shared):,} applications share their loan number, such as {first} and {second}. "
            "Keep it only on the application that was booked.",
        )


class Joined(NamedTuple):
    loan: np.ndarray
    mob: np.ndarray
    piece: Parsed
    rows: np.ndarray | slice  # of the piece
    unknown: int


def join_files(
    files: Sequence[Parsed],
    accounts: Sequence[Account],
    loans: ApprovedLoans,
    columns: Columns,
    remarks: Remarks,
) -> list[list[Joined]]:
    """Each file's pieces."""

    def join(place: int) -> list[Joined]:
        file, firsts = files[place], range(0, len(files[place]), _PIECE_ROWS)
        pieces = (replace(file, rows=file.rows.slice(first, _PIECE_ROWS)) for first in firsts)
        return [_join_piece(piece, accounts[place], loans, columns) for piece in pieces]

    joined = in_threads(join, range(len(files)))
    unknowns = [sum(piece.unknown for piece in pieces) for pieces in joined]
    matches = [unknown < len(file) for unknown, file in zip(unknowns, files, strict=True)]
    for place, (file, account) in enumerate(zip(files, accounts, strict=True)):
        # A file from before the first application matches none, and is only out of scope.
        alike = file.notes["id_shape"] == loans.id_shape
        older = any(matches) and (alike or not any(matches[:place]))
        if len(file) and not matches[place] and not older:
            raise InputError(
                f"{account.name} matches no loan: its '{columns.loan_id or columns.id}' holds ids "
                f"of the form '{file.notes['id_shape']}', and the applications' are of the form "
                f"'{loans.id_shape}'. Add the application files that it belongs to, or export both "
                "with the same ids. If loans have their own number, name it in `columns.loan_id`."
            )
        account.check_share()
    if unknown := sum(unknowns):
        names = [account.name for account, rows in zip(accounts, unknowns, strict=True) if rows]
        many = unknown > limits.MAX_QUARANTINED_SHARE * sum(map(len, files))
        (remarks.warnings if many else remarks.messages).append(
            f"Out of scope: {rows_of(unknown)} of {some_of(names, 3)}, "
            "whose id matches no application."
        )
    return joined


def _join_piece(file: Parsed, account: Account, loans: ApprovedLoans, columns: Columns) -> Joined:
    loan = loans.numbers(file[KEY])
    usable = loan >= 0
    if (refused := loan == _NOT_APPROVED).any():
        ids = loans.ids_of(file[KEY][refused])
        account.set_aside(quarantine.entries(file[LINE][refused], columns.id, ids, "not_approved"))
    account.counts["out_of_scope"] += len(loan) - int(usable.sum() + refused.sum())
    mob = loans.mobs(loan, file[PERIOD], columns)
    if columns.snapshot and (early := usable & (mob < 0)).any():
        months = pa.array(file[PERIOD][early].astype("datetime64[M]").astype(str))
        account.set_aside(
            quarantine.entries(file[LINE][early], columns.snapshot, months, "snapshot")
        )
        usable &= ~early
    rows = slice(None) if usable.all() else usable
    return Joined(loan[rows], mob[rows], file, rows, int((loan == _UNKNOWN).sum()))
