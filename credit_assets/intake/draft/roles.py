"""Which column plays which role, and what its values mean, as far as the files tell."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.errors import InputError
from credit_assets.intake.columns import Field
from credit_assets.intake.draft import fits
from credit_assets.intake.draft.fits import candidates
from credit_assets.intake.draft.kinds import add_joined_columns, by_kind, share_found
from credit_assets.intake.draft.samples import Layout, Sampled
from credit_assets.intake.draft.vocabulary import NAMES, says
from credit_assets.intake.formats.grid import header_key
from credit_assets.intake.values.text import MISSING_MARKS, level_key
from credit_assets.project.loading import FILL_IN
from credit_assets.project.months import add_months, current_month

_NEEDED = ("id", "date", "decision", "outcome", "dpd", "mob", "snapshot")


class Draft:
    """The sections of credit.yaml other than the features. `notes` explain, by key.

    A role in `asked` is written as FILL_IN. Its first candidate serves to draft the rest.
    """

    def __init__(self, layouts: Sequence[Layout]) -> None:
        self.layouts = layouts
        self.applications, self.performance, self.joins = by_kind(layouts)
        if not sum(map(len, self.applications)):
            raise InputError("None of these files holds applications. Name those files too.")
        self.columns: dict[str, str] = {}
        self.asked: dict[str, list[str]] = {}
        self.decisions: dict[str, list[str]] = {}
        self.labels: dict[str, Any] = {}
        self.notes: dict[str, str] = {}
        self.vintages: dict[str, str] = {}
        self.as_of: str | None = None
        self._assign_roles()
        self.undated = "date" not in self.columns
        self._draft_vintages()
        self._find_decisions()
        for layout in self.applications:
            for join in self.joins:
                add_joined_columns(layout, join)
        self._draft_decisions()

    def column(self, name: str) -> Sampled:
        """The sampled cells of every layout of applications, empty where one lacks the column."""
        parts = [
            x.get(name) or Sampled("", pa.nulls(len(x), pa.string())) for x in self.applications
        ]
        cells = pa.concat_arrays([part.cells for part in parts])
        column = Sampled(next((part.name for part in parts if part.name), name), cells)
        column.numbers = np.concatenate([part.numbers for part in parts])  # by their own marks
        return column

    def sampled(self) -> list[Sampled]:
        """Every column of the applications, as the first layout that has it holds it."""
        columns: dict[str, Sampled] = {}
        for layout in self.applications:
            columns |= {key: column for key, column in layout.columns.items() if key not in columns}
        return list(columns.values())

    def is_decided(self, layout: Layout, decision: str) -> np.ndarray:
        """Which sampled rows have this decision."""
        column = layout.get(self.columns["decision"])
        if column is None:
            return np.full(len(layout), layout.constants.get(self.columns["decision"]) == decision)
        return column.has_one_of(self.decisions.get(decision, []))

    def ask(self, role: str, options: Sequence[str], what: str = "") -> None:
        self.columns.setdefault(role, FILL_IN)
        self.asked[role] = list(options)
        choice = f"{'perhaps' if what else 'which is it:'} {' or '.join(options)}" * bool(options)
        optional = "" if role in _NEEDED else "delete this line if none is"
        self.notes[f"columns.{role}"] = "; ".join(filter(None, (what, choice, optional)))

    def date_everything(self, month: str) -> None:
        for layout in self.applications:
            layout.constants[self.columns["date"]] = month
        self.notes["vintages"] = (
            f"no column of dates was found, so all applications are put in {month}"
        )
        self.vintages = {"first": month, "last": month}

    def _assign_roles(self) -> None:
        roles = ["id", "date", "decision", "customer", "amount", "weight", "old_score"]
        roles += ["random_approval", "knock_out", "loss"]
        for role in [*roles, *(["booked"] if self.performance else ["outcome", "closed"])]:
            self._assign(role, self.applications)
        self._assign_from_joins()
        for role in ("dpd", "mob", "snapshot", "status", "balance"):
            if role != "snapshot" or "mob" not in self.columns:
                self._assign(role, self.performance)
        for role in ("term", "rate") if {"loss", "balance"} & self.columns.keys() else ():
            self._assign(role, self.applications)
        if not all(layout.get(self.columns.get("id")) for layout in self.applications):
            self.columns.pop("id", None)
        if self.performance:
            self._link_performance()
        for role in ("customer", "amount", "booked"):  # every file with loans must have these
            name = self.columns.get(role)
            if not all(x.get(name) or x.named_for == "rejected" for x in self.applications):
                self.columns.pop(role, None)

    def _assign_from_joins(self) -> None:
        """Only a row of the application itself can tell its decision or its outcome."""
        own = [
            join
            for join in self.joins
            if join.options["key"] == self.columns.get("id") and "dated" not in join.options
        ]
        for role in ("decision", *([] if self.performance else ["outcome"])):
            if role not in self.columns:
                self._assign(role, own)

    def _assign(self, role: str, layouts: Sequence[Layout]) -> None:
        """Where layouts call a role's column differently, the first one's name is used."""
        taken = list(self.columns.values())
        if layouts is self.performance:
            taken = [self.columns[key] for key in ("dpd", "mob") if key in self.columns]
        found = [(layout, candidates(role, layout, taken)) for layout in layouts]
        first = next((columns for _, columns in found if columns), None)
        if first is None:
            return
        name = self.columns[role] = first[0].name
        if role != "id" and not all(_tell_the_same(first[0], other) for other in first[1:]):
            self.ask(role, [column.name for column in first])
        for layout, columns in found:
            if columns and role not in ("old_score", "outcome"):
                layout.call(columns[0], name)

    def _link_performance(self) -> None:
        """Row numbers overlap whatever they number, so a shared or a like name comes first."""
        main = max(self.applications, key=lambda layout: layout.named_for == "approved")
        ours = [column for column in candidates("link", main) if column.is_unique]
        pairs = [(a, b) for a in candidates("link", self.performance[0]) for b in ours]
        if len(pairs) > 1 or not any(main.get(a.name) is b for a, b in pairs):
            keys = {a: self.performance[0].keys(a) for a, _ in pairs}
            pairs = [(a, b) for a, b in pairs if share_found(main.keys(b), keys[a]) > 0.02]
        for alike in (header_key, lambda name: says(NAMES["id"][1], name)):
            pairs = [(a, b) for a, b in pairs if alike(a.name) == alike(b.name)] or pairs
        if "id" not in self.columns or not pairs:
            names = [column.name for column in ours]
            self.ask("id", names, "the column that joins performance rows to applications")
            return
        theirs, link = next(
            (pair for pair in pairs if pair[1].name == self.columns["id"]), pairs[0]
        )
        if link.name != self.columns["id"]:
            self.columns["loan_id"] = link.name
        if len(pairs) > 1 and main.get(theirs.name) is not link:
            self.ask("loan_id", [b.name for _, b in pairs], "the key in the performance files")
        for layout in self.performance:
            if own := layout.get(theirs.name) or next(iter(candidates("link", layout)), None):
                layout.call(own, link.name)

    def values(
        self, name: str, layouts: Sequence[Layout], decided: list[str] | None = None
    ) -> list[str]:
        """Every value of a column; with `decided`, in the rows that have one of those decisions."""
        values: dict[str, str] = {}
        owners = [layout for layout in layouts if layout.owns(name)]
        for layout in owners or [x for x in self.joins if layouts is not self.performance]:
            fields = {"values": Field(name, "category", "columns")}
            if decided is not None and layout.owns(self.columns["decision"]):
                fields["decision"] = Field(self.columns["decision"], "category", "columns")
            for columns in layout.read_whole(fields) if layout.get(name) else ():
                column = columns["values"]
                rows = (
                    columns["decision"].is_one_of(decided or []) if len(fields) > 1 else slice(None)
                )
                for code in np.unique(column.codes[rows]):
                    values.setdefault(level_key(column.cells[code]), column.cells[code])
        return sorted(text for key, text in values.items() if key not in MISSING_MARKS)

    def _draft_vintages(self) -> None:
        name = self.columns.setdefault("date", "date")
        if self.undated:
            likely = "date|.*app.* date|first (payment|due) date"
            if dates := [column for column in self.sampled() if says(likely, column.name)]:
                unread = "; set `date_format` to read it" * (not dates[0].is_date)
                names = [column.name for column in dates]
                self.ask("date", names, f"the day of the application{unread}")
                self.vintages = {"first": FILL_IN}
            else:
                self.date_everything(f"{add_months(current_month(), -1):%Y-%m}")
            return
        dated = [layout for layout in self.applications if layout.get(name)]
        for layout in self.applications:
            if not layout.get(name):
                layout.constants[name] = FILL_IN
        months = np.sort(np.concatenate([_months(layout, name) for layout in dated]))
        # A few dates years away from the rest are slips, and would make hundreds of empty vintages.
        runs = np.split(months, np.flatnonzero(np.diff(months).astype(int) > 24) + 1)
        kept = [run for run in runs if len(run) > 0.01 * len(months)]
        if not kept:
            self.notes["vintages"] = f"no date in '{name}' could be read; set `date_format` too"
            self.vintages = {"first": FILL_IN}
            return
        first, last = kept[0][0], kept[-1][-1]
        self.vintages = {"first": str(first)}
        if add_months(current_month(), -12) <= last.astype(date) <= current_month():
            self.notes["vintages"] = "with no `last`, new months are taken in as they come"
        else:
            self.notes["vintages"] = "remove `last` to take in later months as they come"
            self.vintages["last"] = str(last)

    def _find_decisions(self) -> None:
        if "decision" in self.columns:
            name = self.columns["decision"]
            self.decisions = fits.decisions(name, self.values(name, self.applications))
        elif not any(layout.named_for for layout in self.applications):
            self._find_decision_by_outcome(self.applications[0])

    def _draft_decisions(self) -> None:
        outcome = self.columns.get("outcome")
        name = self.columns.setdefault("decision", "decision")
        if unknown := self.decisions.pop("", None):
            self.notes["decisions"] = f"also list: {', '.join(unknown)}"
            self.decisions.setdefault(
                "rejected" if "approved" in self.decisions else "approved", [FILL_IN]
            )
        for layout in self.applications:
            if layout.get(name):
                continue
            column = layout.get(outcome)
            if layout.named_for or outcome:
                labelled = column.filled.mean() if column and len(layout) else 0
                # Rows without outcomes may as well be earlier loans, or a test set, as rejects.
                guess = layout.named_for or ("approved" if labelled > 0.9 else None)
            else:
                guess = "approved" if len(self.applications) == 1 and self.performance else None
            layout.constants[name] = guess or FILL_IN
            if guess and self.decisions:
                self.decisions[guess] = list(dict.fromkeys([*self.decisions.get(guess, []), guess]))

    def _find_decision_by_outcome(self, layout: Layout) -> None:
        """Only loans have outcomes, so what tells where those are empty is the decision."""
        outcome = layout.get(self.columns.get("outcome"))
        if not outcome or outcome.filled.all():
            return
        for column in layout.columns.values():
            if column is not outcome and column.filled.all() and fits.is_few(column):
                shares = pd.Series(outcome.filled).groupby(column.cells.to_pandas()).mean()
                if (shares == 0).any() and ((shares == 0) | (shares > 0.5)).all():
                    self.columns["decision"] = column.name
                    self.notes["columns.decision"] = (
                        f"a guess: it tells where {outcome.name} is empty"
                    )
                    self.decisions = {
                        "approved": list(shares.index[shares > 0]),
                        "rejected": list(shares.index[shares == 0]),
                    }
                    return


def _tell_the_same(one: Sampled, other: Sampled) -> bool:
    """As a flag does that was made from a status."""
    pairs = pd.DataFrame({"one": one.cells.to_pandas(), "other": other.cells.to_pandas()})
    same_split = (
        len(pairs.drop_duplicates()) == len(one.cells.unique()) == len(other.cells.unique())
    )
    return one.cells.equals(other.cells) or (fits.is_few(one) and same_split)


def _months(layout: Layout, name: str) -> np.ndarray:
    """Every row's month; both, where the order of day and month is open and must be asked."""

    def read(**options: str) -> np.ndarray:
        files = layout.read_whole({name: Field(name, "date", "columns.date")}, **options)
        months = np.concatenate(
            [f[name].per_row(f[name].values.astype("datetime64[M]")) for f in files]
        )
        return months[~np.isnat(months)]

    column = layout.get(name)
    if forms := [form for form in (column.date_formats if column else []) if form]:
        layout.options["date_format"] = forms[0] if len(forms) == 1 else FILL_IN
        return np.concatenate([read(date_format=form) for form in forms])
    try:
        return read()
    except InputError as error:
        if "`date_format`" not in str(error):
            raise
    readings = {form: read(date_format=form) for form in ("%d/%m/%Y", "%m/%d/%Y")}
    best = [
        form for form, months in readings.items() if len(months) == max(map(len, readings.values()))
    ]
    layout.options["date_format"] = best[0] if len(best) == 1 else FILL_IN
    return np.concatenate([readings[form] for form in best])
