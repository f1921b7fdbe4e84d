"""The approved applications, as the loans that performance rows belong to."""

from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.errors import setting_error
from credit_assets.intake.application_file import APPROVED, LOAN_KEY, START
from credit_assets.intake.applications import Applications
from credit_assets.intake.cache import Cache
from credit_assets.intake.hashes import NO_KEY, HashIndex, is_shared
from credit_assets.intake.parsed import KEY, Parsed
from credit_assets.intake.threads import in_threads
from credit_assets.intake.values.text import id_shape
from credit_assets.intake.vintages import Vintages
from credit_assets.project import columns as c


class Loans:
    """Numbered by vintage and then id. `vintages` hold each one's `KEY`, id and `START` month."""

    def __init__(self, applications: Applications, vintages: Vintages, cache: Cache) -> None:
        self.applications, self.months = applications, applications.months
        by_loan_id = applications.settings.columns.loan_id
        self._key, self._id = (LOAN_KEY, c.LOAN_ID) if by_loan_id else (KEY, c.ID)
        self._keys = applications.column(LOAN_KEY) if by_loan_id else applications.keys
        self._has_key = (applications.vintage != applications.SUPERSEDED) & (self._keys != NO_KEY)
        if by_loan_id:
            self._refuse_shared_numbers()
        self.vintages = in_threads(
            lambda each: cache.rows(["loans", each.digest], partial(self._of_vintage, each.rows)),
            vintages.each,
        )
        self.bounds = np.cumsum([0, *map(len, self.vintages)])
        # The approved applications that were quarantined, and that no other file gives.
        aside = [key for file in applications.files for key in file.notes["lost_keys"]]
        self.quarantined = np.unique(np.array(aside, np.uint64))
        if aside:
            self.quarantined = self.quarantined[
                ~np.isin(self.quarantined, self._keys[self._has_key])
            ]

    @cached_property
    def numbers(self) -> HashIndex:
        return HashIndex(np.concatenate([vintage[KEY] for vintage in self.vintages]))

    @cached_property
    def other_applications(self) -> HashIndex:
        """The rows of the applications that are no loan in scope."""
        is_loan = (self.applications.decision == APPROVED) & (self.applications.vintage >= 0)
        return HashIndex(self._keys * (self._has_key & ~is_loan))

    def ids_at(self, rows: np.ndarray) -> pa.Array:
        """What performance files call these rows of the applications."""
        distinct, places = np.unique(rows, return_inverse=True)
        return self.applications.take(distinct, [self._id])[self._id].take(places)

    @cached_property
    def id_shape(self) -> str:
        return id_shape(self.ids_at(self._has_key.argmax(keepdims=True))[0].as_py())

    def _of_vintage(self, rows: np.ndarray) -> Parsed:
        approved = rows[self.applications.decision[rows] == APPROVED]
        loans = self.applications.take(approved, [self._key, c.ID, START])
        return Parsed(loans.rename_columns([KEY, c.ID, START]).take(pc.sort_indices(loans[c.ID])))

    def _refuse_shared_numbers(self) -> None:
        keys = self._keys
        if (keys == NO_KEY).all():
            raise setting_error("columns.loan_id", "no approved application has a value in it.")
        if len(shared := np.flatnonzero(self._has_key)[is_shared(keys[self._has_key])]):
            first, second = map(
                self.applications.place, shared[keys[shared] == keys[shared[0]]][:2]
            )
            raise setting_error(
                "columns.loan_id",
                f"{len(shared):,} applications share their loan number, such as {first} and "
                f"{second}. Keep it only on the application that was booked.",
            )
