"""Gives applications the columns that their own file lacks, from the sources under `joins`."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from credit_assets.errors import listed, setting_error
from credit_assets.intake.columns import Column, Field
from credit_assets.intake.join_file import key_fields, key_hashes
from credit_assets.intake.ledger import Account, Remarks
from credit_assets.intake.listing import InboxFile
from credit_assets.intake.lookup import Lookup
from credit_assets.intake.parsed import Parsed
from credit_assets.project import columns as c
from credit_assets.project.settings import Join

if TYPE_CHECKING:
    from credit_assets.intake.applications import Applications

NOT_SOUGHT, FOUND, NOT_FOUND = range(3)
_ODD_GAP = 0.5  # between two groups' shares without a row
_LEAST_GROUP = 20


def all_key_fields(joins: Sequence[Join]) -> dict[str, Field]:
    return {name: field for join in joins for name, field in key_fields(join).items()}


def _match(place: int) -> str:
    return f"_intake_match {place}"


class Joins:
    def __init__(
        self,
        joins: Sequence[Join] = (),
        files: Sequence[InboxFile] = (),
        parsed: Sequence[Parsed] = (),
        accounts: Sequence[Account] = (),
    ) -> None:
        self.lookups = [
            Lookup(join, [parsed[place] for place in own], [accounts[place] for place in own])
            for join in joins
            if (own := [place for place, file in enumerate(files) if file.source is join])
        ]
        self.offered = {name for lookup in self.lookups for name in lookup.offered}

    def fill(
        self,
        columns: dict[str, Column],
        fields: Mapping[str, Field],
        absent: list[str],
        missing: Callable[[Field], Exception],
    ) -> dict[str, np.ndarray]:
        """Move what the joins have from `absent` to `columns`. Return how each row fared in each.

        `missing` words the error for a key that the file lacks.
        """
        matches = {}
        for place, lookup in enumerate(self.lookups):
            dates = columns[c.DATE]
            matches[_match(place)] = np.full(len(dates.codes), NOT_SOUGHT, np.int8)
            if not (names := [name for name in lookup.offered if name in absent]):
                continue
            keys = key_fields(lookup.join)
            for name in [*keys, *[c.DATE] * bool(lookup.join.dated)]:
                if name in absent:
                    raise missing(fields[name])
            days = dates.per_row(dates.values.astype(np.int32) * bool(lookup.join.dated))
            rows = lookup.find(key_hashes([columns[name] for name in keys]), days)
            if lookup.join.dated:
                rows[dates.per_row(np.isnat(dates.values))] = -1
            matches[_match(place)][:] = np.where(rows < 0, NOT_FOUND, FOUND)
            for name in names:
                self._refuse_rivals(name, fields[name])
                columns[name] = lookup.column(name, fields[name], rows)
                absent.remove(name)
        return matches

    def _refuse_rivals(self, name: str, field: Field) -> None:
        first, *others = (lookup.name for lookup in self.lookups if name in lookup.offered)
        if others:
            raise setting_error(
                "joins",
                f"both {first} and {others[0]} have a column '{field.column}'. In the join that "
                f"is not meant, add `rename: {{{field.column}: other_{field.column}}}`.",
            )

    def tell(self, applications: "Applications", fields: Mapping[str, Field], to: Remarks) -> None:
        """Say what each join gave, and how many applications found no row in it."""
        for place, lookup in enumerate(self.lookups):
            given = {name for file in applications.files for name in file.notes["joined"]}
            names = dict.fromkeys(fields[name].column for name in lookup.offered if name in given)
            match = applications.column(_match(place))
            among = (applications.vintage >= 0) & (match != NOT_SOUGHT)
            if not among.any():
                to.warnings.append(
                    f"Nothing is taken from {lookup.name}: it has no column that credit.yaml names "
                    "and the applications lack."
                )
                continue
            if shadowed := [
                n for n in applications.settings.features if n in set(lookup.offered) - given
            ]:
                to.messages.append(
                    f"Both the applications and {lookup.name} have {listed(shadowed)}, and the "
                    "applications' own is used."
                )
            lost, join = match[among] == NOT_FOUND, lookup.join
            when = " on or before their date" * bool(join.dated)
            if lost.all():
                raise setting_error(
                    "joins",
                    f"no application has a row in {lookup.name}{when}. Check that "
                    f"{' and '.join(join.key)} is written alike in both, leading zeros included"
                    + f", and that '{join.dated}' is when the row was known" * bool(when)
                    + ".",
                )
            to.messages.append(
                f"Joined from {lookup.name}: {listed(list(names))}. {lost.sum():,} of "
                f"{len(lost):,} applications have no row there{when}."
            )
            groups = {
                "the {} applications": (applications.decision, ("approved", "rejected", "other")),
                "those of {:%Y-%m}": (applications.vintage, applications.months),
            }
            gaps = [
                words.format(labels[code])
                for words, (codes, labels) in groups.items()
                for code in _mostly_lost(codes[among], lost)
            ]
            if gaps:
                to.warnings.append(
                    f"Unlike the rest, most of {listed(gaps)} have no row in {lookup.name}{when}, "
                    "so its columns are empty for them. Check that the export is complete."
                )


def _mostly_lost(codes: np.ndarray, lost: np.ndarray) -> list[int]:
    """The groups that lack rows far more often than the best served."""
    sizes = np.bincount(codes)
    groups = np.flatnonzero(sizes >= _LEAST_GROUP)
    shares = np.bincount(codes, lost)[groups] / sizes[groups]
    return groups[shares > shares.min(initial=1) + _ODD_GAP].tolist()
