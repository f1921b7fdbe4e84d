"""Settles the application files against each other: one row for each application."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.errors import InputError, counted, listed, setting_error, suggestion
from credit_assets.intake.application_file import (
    APPROVED,
    CONTENT,
    DECISIONS,
    LOANS_ONLY,
    MONTH,
    application_fields,
    ended_badly,
    kept_fields,
)
from credit_assets.intake.corrections import Rows, changes
from credit_assets.intake.hashes import is_shared
from credit_assets.intake.ledger import Account, Remarks, Superseding
from credit_assets.intake.lost_outcomes import check_loans
from credit_assets.intake.parsed import KEY, LINE, Parsed, take
from credit_assets.methods.months import first_days, month_number
from credit_assets.project import columns as c
from credit_assets.project.months import current_month
from credit_assets.project.settings import Settings

_STRAY_SHARE, _STRAY_MONTHS = 0.01, 3
_LEAST_RATE = 0.5  # per cent a year


class Applications:
    """All files' rows end to end. `vintage` is a row's place in `vintages`, if it is taken in."""

    OUT_OF_SCOPE, SUPERSEDED = -1, -2

    def __init__(
        self,
        files: Sequence[Parsed],
        accounts: Sequence[Account],
        settings: Settings,
        remarks: Remarks,
    ) -> None:
        self.files, self.settings, self.months = files, settings, settings.vintages.months
        self.accounts, self._remarks = accounts, remarks
        self.bounds = np.cumsum([0, *map(len, files)])
        for account in accounts:
            account.check_share()
        self._check_absent_columns()
        self._check_percent_scales()
        self.keys, self.decision = self.column(KEY), self.column(c.DECISION)
        month = self.column(MONTH)
        self.vintage = month - np.int16(month_number(self.months[0]))
        outside = (self.vintage < 0) | (self.vintage >= len(self.months))
        self.vintage[outside] = self.OUT_OF_SCOPE
        if len(files) > 1 and len(shared := np.flatnonzero(is_shared(self.keys))):
            (self._supersede if settings.columns.id else self._refuse_copies)(shared)
        self._count(month)
        self._check_lost_loans()

    def column(self, name: str) -> np.ndarray:
        return np.concatenate([file[name] for file in self.files])

    @property
    def latest_month(self) -> date:
        """The last that the files tell of, by an application or a loan's end. Never after today."""
        latest = self.months[self.vintage.max()]
        if self.settings.columns.closed:
            closed = self.column(c.CLOSED)[self.vintage >= 0]
            months, loans = np.unique(closed[closed > 0], return_counts=True)
            # A few dates far beyond the rest are slips, which would make young vintages mature.
            few_follow = np.cumsum(loans)[:-1] > (1 - _STRAY_SHARE) * loans.sum()
            ends = [*months[:-1][few_follow & (np.diff(months) > _STRAY_MONTHS)], *months[-1:]]
            latest = max([latest, *first_days(ends[:1], "D").tolist()])
        return min(latest, current_month())

    def file_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.bounds, rows, side="right") - 1

    def let_go(self) -> None:
        """Map the files afresh, so that what has been read of them leaves the memory."""
        self.files = [Parsed.load(file.path) or file for file in self.files]

    def parts(self, rows: np.ndarray) -> list[tuple[Parsed, np.ndarray]]:
        """The files that hold `rows`, which ascend, each with its own numbers for them."""
        cuts = np.searchsorted(rows, self.bounds)
        return [
            (self.files[place], rows[cuts[place] : cuts[place + 1]] - self.bounds[place])
            for place in np.flatnonzero(np.diff(cuts)).tolist()
        ]

    def take(self, rows: np.ndarray, names: list[str]) -> pa.RecordBatch:
        """`rows` ascend."""
        parts = self.parts(rows) or [(self.files[0], rows)]
        batches = [take(file.rows.select(names), own) for file, own in parts]
        return pa.concat_batches(batches) if batches[1:] else batches[0]

    def place(self, row: int) -> str:
        file = int(self.file_of(np.array(row)))
        return f"{self.accounts[file].name}, line {self.files[file][LINE][row - self.bounds[file]]}"

    def _check_lost_loans(self) -> None:
        bads, loans = (
            np.array([key for file in self.files for key in file.notes[note]], np.uint64)
            for note in ("lost_bads", "lost_keys")
        )
        if len(bads):
            kept = (self.decision == APPROVED) & (self.vintage != self.SUPERSEDED)
            bad = np.concatenate([ended_badly(file, self.settings) for file in self.files])
            lost = [len(np.setdiff1d(keys, self.keys)) for keys in (bads, loans)]
            check_loans((bad[kept].sum(), kept.sum()), (lost[0], lost[1]), self.accounts)

    def _check_absent_columns(self) -> None:
        kept = kept_fields(self.settings)
        for name, field in application_fields(self.settings).items():
            lacking = [
                account.name
                for account, file in zip(self.accounts, self.files, strict=True)
                if name in file.notes["absent"]
            ]
            if len(lacking) == len(self.files) and name not in kept:
                raise setting_error(
                    field.setting,
                    f"there is no column '{field.column}' in "
                    f"{listed(lacking, 3)}. Correct the name, or remove the key. "
                    + suggestion(field.column, self.files[0].notes["header"]),
                )
            if lacking and name in kept:
                self._remarks.messages.append(
                    f"There is no column '{field.column}' in {listed(lacking, 3)}, so the saved "
                    "models that read it take it as missing there."
                )
            elif lacking and name not in (c.SAMPLING_WEIGHT, *LOANS_ONLY):
                self._remarks.messages.append(
                    f"There is no column '{field.column}' (`{field.setting}`) in "
                    f"{listed(lacking, 3)}, so it is empty there."
                )

    def _check_percent_scales(self) -> None:
        """One export's 13.5% is another's 0.135, and together they would make nonsense."""
        for account, file in zip(self.accounts, self.files, strict=True):
            if (ends := file.notes["bulk"].get(c.RATE)) and ends[1] < _LEAST_RATE:
                raise setting_error(
                    "columns.rate",
                    f"{account.name} holds fractions such as 0.135. Export it as per cent a "
                    "year: 13.5, or 13.5%.",
                )
        for name in self.settings.features_of("number"):
            if name in self.settings.kept_features:
                continue
            named = zip(self.accounts, self.files, strict=True)
            bulk = {account.name: ends for account, f in named if (ends := f.notes["bulk"][name])}
            fractions = [file for file, (low, high) in bulk.items() if low < 0.9 and high < 1.1]
            if not fractions:
                continue
            usual = np.median([bulk[file] for file in fractions], axis=0)
            least = np.maximum(20 * usual, [0, 2])
            if percents := [file for file, ends in bulk.items() if (ends > least).all()]:
                raise InputError(
                    f"Column '{name}' holds percentages such as 13.5 in {listed(percents, 3)}, "
                    f"but fractions such as 0.135 in {listed(fractions, 3)}. Export it on one "
                    "scale: `13.5%`, and a workbook cell shown so, are read as 13.5."
                )

    def _supersede(self, shared: np.ndarray) -> None:
        keys = pd.Index(self.keys[shared])
        loses = keys.duplicated(keep="last")
        losers = shared[loses]
        winners = shared[~loses][keys[~loses].get_indexer(keys[loses])]
        self.vintage[losers] = self.SUPERSEDED
        told: dict[str, Superseding] = defaultdict(Superseding)
        pairs = pd.DataFrame({"new": self.file_of(winners), "old": self.file_of(losers)})
        for (new, old), places in pairs.groupby(["new", "old"]).indices.items():
            lost = told[self.accounts[new].name]
            lost.rows[self.accounts[old].name] = len(places)
            now, before = winners[places] - self.bounds[new], losers[places] - self.bounds[old]
            changed = self.files[new][CONTENT][now] != self.files[old][CONTENT][before]
            if changed.any():
                lost.changed += int(changed.sum())
                later = Rows(self.accounts[new].name, self.files[new], now[changed])
                earlier = Rows(self.accounts[old].name, self.files[old], before[changed])
                lost.columns.update(changes(later, earlier, self.settings))
        self._remarks.tell_superseded(told)

    def _refuse_copies(self, shared: np.ndarray) -> None:
        """Without ids, a file sent twice would count twice. But rows also match by chance."""
        rows = pd.DataFrame({"key": self.keys[shared], "file": self.file_of(shared)})
        counts = rows.value_counts(sort=False).rename("rows").reset_index()
        twins = counts[counts["rows"] > 1].groupby("file")["rows"].sum()
        for file, own in counts.groupby("file"):
            both = own.merge(counts[counts["file"] < file], on="key", suffixes=("", "_other"))
            for other, pair in both.groupby("file_other"):
                small, large = sorted((file, other), key=lambda place: len(self.files[place]))
                size = len(self.files[small])
                repeated = int(pair[["rows", "rows_other"]].min(axis=1).sum())
                exactly = pair["rows"][pair["rows"] == pair["rows_other"]].sum()
                by_chance = twins.get(large, 0) / len(self.files[large])
                if repeated / size > max(0.5, 2 * by_chance) or exactly / size > 0.9:
                    copy, original = self.accounts[small].name, self.accounts[large].name
                    raise InputError(
                        f"{copy} mostly repeats {original}: "
                        f"{repeated:,} of its {size:,} rows are in both. Without `columns.id` they "
                        "would count twice. Remove one of the files, or set `columns.id`."
                    )

    def _count(self, month: np.ndarray) -> None:
        for account, start, end in zip(self.accounts, self.bounds, self.bounds[1:], strict=False):
            vintage = self.vintage[start:end]
            taken = np.bincount(self.decision[start:end][vintage >= 0], minlength=len(DECISIONS))
            account.counts.update(
                dict(zip(DECISIONS, taken.tolist(), strict=True)),
                out_of_scope=int((vintage == self.OUT_OF_SCOPE).sum()),
                superseded=int((vintage == self.SUPERSEDED).sum()),
            )
        outside = month[self.vintage == self.OUT_OF_SCOPE].astype("datetime64[M]")
        scope = f"`vintages` ({self.months[0]:%Y-%m} to {self.months[-1]:%Y-%m})"
        dated = f"dated from {outside.min()} to {outside.max()}" if len(outside) else ""
        if not (self.vintage >= 0).any():
            raise InputError(
                f"credit.yaml: every application is outside {scope}. They are {dated}."
                if dated
                else f"There is no application in {listed([a.name for a in self.accounts])}: "
                "only a header. Export the rows too."
            )
        if dated:
            self._remarks.messages.append(
                f"Out of scope: {counted(len(outside), 'application')} outside {scope}, {dated}."
            )
