"""Which column plays which role, and what its values mean, as far as the files tell."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from credit_assets.errors import InputError
from credit_assets.intake.columns import Field
from credit_assets.intake.draft import vocabulary
from credit_assets.intake.draft.samples import Layout, Sampled
from credit_assets.intake.draft.vocabulary import NAMES, says, words
from credit_assets.intake.formats.grid import header_key
from credit_assets.intake.hashes import hash_ids
from credit_assets.intake.values.text import MISSING_MARKS, NO, YES, level_key, read_keys
from credit_assets.project.loading import FILL_IN
from credit_assets.project.months import add_months, current_month

_FEW_LEVELS = 15
_ENOUGH_BADS = 300


def _sorted_into(values: Iterable[str], patterns: Mapping[str, str]) -> dict[str, list[str]]:
    """By the first pattern that each value fits, and under "" if none does."""
    lists: dict[str, list[str]] = {}
    for value in values:
        fits = (name for name, pattern in patterns.items() if says(pattern, value))
        lists.setdefault(next(fits, ""), []).append(value)
    return lists


def _is_flag(levels: Iterable[str]) -> bool:
    return all(level_key(value) in (*YES, *NO) for value in levels)


def _decisions(name: str, levels: Sequence[str]) -> dict[str, list[str]]:
    if not _is_flag(levels):
        return _sorted_into(levels, vocabulary.DECISIONS)
    meaning = next(iter(_sorted_into([name], vocabulary.DECISIONS)))
    opposite = {"approved": "rejected", "rejected": "approved"}.get(meaning, "")
    return _sorted_into(
        levels, {meaning: "|".join(YES), opposite: "|".join(NO)} if opposite else {}
    )


def _outcomes(name: str, levels: Sequence[str]) -> dict[str, list[str]]:
    if not _is_flag(levels):
        return _sorted_into(levels, vocabulary.OUTCOMES)
    yes, no = ("good", "bad") if says(r"(is )?good( flag| ind| loan)?", name) else ("bad", "good")
    unclear = says(r"good bad|gb.*|.*(status|performance)", name)
    return _sorted_into(levels, {} if unclear else {yes: "|".join(YES), no: "|".join(NO)})


def _is_few(column: Sampled) -> bool:
    return len(column.cells.unique()) <= _FEW_LEVELS


_FITS: dict[str, Callable[[Sampled], bool]] = {
    **dict.fromkeys(
        ("id", "customer"), lambda column: not _is_few(column) or len(column.cells) < 100
    ),
    **dict.fromkeys(("date", "booked", "snapshot"), lambda column: column.is_date),
    **dict.fromkeys(
        ("amount", "weight", "old_score", "dpd", "mob"), lambda column: column.is_number
    ),
    **dict.fromkeys(("random_approval", "knock_out"), lambda c: _is_few(c) and _is_flag(c.levels)),
    "status": _is_few,
    "outcome": lambda c: _is_few(c) and len(c.levels) > 1,
    "decision": lambda c: (
        _is_few(c)
        and (
            says("(.* )?decision", c.name)
            or bool({"approved", "rejected"} & {*_decisions(c.name, c.levels)})
        )
    ),
}


def _find(role: str, layout: Layout, taken: Iterable[str] = ()) -> Sampled | None:
    keys = set(map(header_key, taken))
    free = [column for key, column in layout.columns.items() if key not in keys]
    named = (column for pattern in NAMES[role] for column in free if says(pattern, column.name))
    return next(filter(_FITS[role], named), None)


def _is_performance(layout: Layout) -> bool:
    """Features such as `max_dpd_12m` and `months_on_book` don't make an application file one."""
    key, dpd = _find("id", layout), _find("dpd", layout)
    if not (key and dpd and (_find("mob", layout) or _find("snapshot", layout))):
        return False
    repeats = len(key.cells.unique()) < 0.9 * len(layout)
    return repeats or (says(NAMES["dpd"][0], dpd.name) and not _find("decision", layout))


class Draft:
    """The sections of credit.yaml other than the features. `notes` explain, by key."""

    def __init__(self, layouts: Sequence[Layout]) -> None:
        self.performance = [layout for layout in layouts if _is_performance(layout)]
        self.applications = [x for x in layouts if not any(x is p for p in self.performance)]
        if not sum(map(len, self.applications)):
            raise InputError("None of these files holds applications. Name those files too.")
        self.columns: dict[str, str] = {}
        self.decisions: dict[str, list[str]] = {}
        self.labels: dict[str, Any] = {}
        self.notes: dict[str, str] = {}
        self._bad_loans: np.ndarray | None = None
        self._assign_roles()
        self.vintages = self._draft_vintages()
        self._draft_decisions()
        if self.performance:
            self._draft_panel_labels()
        elif dpd_columns := self._dpd_columns():
            self.labels = {"mob": dpd_columns, "dpd": [30, 90]}
        else:
            self._draft_outcome_labels()

    def is_decided(self, layout: Layout, decision: str) -> np.ndarray:
        """Which sampled rows have this decision."""
        column = layout.get(self.columns["decision"])
        if column is None:
            return np.full(len(layout), layout.constants.get(self.columns["decision"]) == decision)
        return _is_in(column, self.decisions.get(decision, []))

    def bad(self, layout: Layout) -> np.ndarray:
        """1, 0 or NaN for each sampled row: rough, but enough to show a give-away."""
        bad = np.full(len(layout), np.nan)
        if (outcome := layout.get(self.columns.get("outcome"))) and "bad" in self.labels:
            bad[_is_in(outcome, self.labels["good"])] = 0
            bad[_is_in(outcome, self.labels["bad"])] = 1
        elif self._bad_loans is not None and (key := layout.get(self.columns["id"])):
            bad[:] = np.isin(hash_ids(read_keys(key.cells)[0]), self._bad_loans)
        elif isinstance(mobs := self.labels.get("mob"), dict):
            days = [column.numbers for name in mobs if (column := layout.get(name))]
            worst = np.fmax.reduce([bad, *days])
            bad = np.where(np.isnan(worst), np.nan, worst > 30)
        return np.where(self.is_decided(layout, "approved"), bad, np.nan)

    def _assign_roles(self) -> None:
        roles = ["id", "date", "decision", "customer", "amount", "weight", "old_score"]
        roles += ["random_approval", "knock_out", "booked" if self.performance else "outcome"]
        for role in roles:
            self._assign(role, self.applications + self.performance * (role == "id"))
        for role in ("dpd", "mob", "snapshot", "status"):
            if role != "snapshot" or "mob" not in self.columns:
                self._assign(role, self.performance)
        if not all(layout.get(self.columns.get("id")) for layout in self.applications):
            self.columns.pop("id", None)
            if self.performance:
                self._ask("id", "the column that joins performance rows to applications")
        for role in ("customer", "amount", "booked"):  # every file with loans must have these
            if not all(
                x.get(self.columns.get(role)) or x.named_for == "rejected"
                for x in self.applications
            ):
                self.columns.pop(role, None)

    def _assign(self, role: str, layouts: Sequence[Layout]) -> None:
        """Where layouts call a role's column differently, the first one's name is used."""
        taken = list(self.columns.values())
        found = [(layout, _find(role, layout, taken)) for layout in layouts]
        name = next((column.name for _, column in found if column), None)
        if name is None:
            return
        self.columns[role] = name
        for layout, column in found:
            if column and not layout.get(name) and role not in ("old_score", "outcome"):
                layout.rename[column.name] = name
                layout.columns[header_key(name)] = layout.columns.pop(header_key(column.name))

    def _ask(self, role: str, what: str) -> None:
        self.columns[role], self.notes[f"columns.{role}"] = FILL_IN, what

    def _values(self, name: str, layouts: Sequence[Layout], **only: list[str]) -> list[str]:
        """Every value of a column; with `decision=`, in the rows that have one of those."""
        values: dict[str, str] = {}
        for layout in layouts:
            fields = {"values": Field(name, "category", "columns")}
            if only and layout.get(self.columns["decision"]):
                fields["decision"] = Field(self.columns["decision"], "category", "columns")
            for columns in layout.read_whole(fields) if layout.get(name) else ():
                column = columns["values"]
                rows = (
                    columns["decision"].is_one_of(only["decision"])
                    if len(fields) > 1
                    else slice(None)
                )
                for code in np.unique(column.codes[rows]):
                    values.setdefault(level_key(column.cells[code]), column.cells[code])
        return sorted(text for key, text in values.items() if key not in MISSING_MARKS)

    def _draft_vintages(self) -> dict[str, str]:
        name = self.columns.setdefault("date", "date")
        dated = [layout for layout in self.applications if layout.get(name)]
        latest = add_months(current_month(), -1)
        for layout in self.applications:
            if not layout.get(name):
                layout.constants[name] = FILL_IN if dated else f"{latest:%Y-%m}"
        if not dated:
            self.notes["vintages"] = (
                f"no column of dates was found, so all applications are put in {latest:%Y-%m}"
            )
            return dict.fromkeys(("first", "last"), f"{latest:%Y-%m}")
        months = np.sort(np.concatenate([_months(layout, name) for layout in dated]))
        # A few dates years away from the rest are slips, and would make hundreds of empty vintages.
        runs = np.split(months, np.flatnonzero(np.diff(months).astype(int) > 24) + 1)
        kept = [run for run in runs if len(run) > 0.01 * len(months)]
        if not kept:
            self.notes["vintages"] = f"no date in '{name}' could be read; set `date_format` too"
            return {"first": FILL_IN}
        first, last = kept[0][0], kept[-1][-1]
        if add_months(current_month(), -12) <= last.astype(date) <= current_month():
            self.notes["vintages"] = "with no `last`, new months are taken in as they come"
            return {"first": str(first)}
        self.notes["vintages"] = "remove `last` to take in later months as they come"
        return {"first": str(first), "last": str(last)}

    def _draft_decisions(self) -> None:
        outcome = self.columns.get("outcome")
        if "decision" in self.columns:
            name = self.columns["decision"]
            self.decisions = _decisions(name, self._values(name, self.applications))
        elif not any(layout.named_for for layout in self.applications):
            self._find_decision_by_outcome(self.applications[0])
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
                guess = layout.named_for or (
                    "approved" if labelled > 0.9 else None if column else "rejected"
                )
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
            if column is not outcome and column.filled.all() and _is_few(column):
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

    def _dpd_columns(self) -> dict[str, int]:
        columns = (column for layout in self.applications for column in layout.columns.values())
        matches = {c.name: re.fullmatch(vocabulary.DPD_COLUMN, words(c.name)) for c in columns}
        return {name: mob for mob, name in {int(m[1]): n for n, m in matches.items() if m}.items()}

    def _draft_outcome_labels(self) -> None:
        self.labels = {"bad": [FILL_IN], "good": [FILL_IN]}
        if "outcome" not in self.columns:
            self._ask("outcome", "the column that tells how each loan ended")
            return
        name = self.columns["outcome"]
        loans = [x for x in self.applications if self.is_decided(x, "approved").any()]
        only = {"decision": self.decisions.get("approved", [])} if loans else {}
        lists = _outcomes(name, self._values(name, loans or self.applications, **only))
        if unknown := lists.pop("", None):
            self.notes["labels"] = f"list under bad, good or pending: {', '.join(unknown)}"
        self.labels |= lists
        for layout in loans:
            if not layout.get(name):
                layout.constants[name] = ""

    def _draft_panel_labels(self) -> None:
        columns = self.columns
        mobs, dpds = [3, 6, 12], [30, 60, 90]
        self.labels = {"mob": mobs, "dpd": dpds}
        statuses = self._values(columns.get("status", ""), self.performance)
        if written_off := [value for value in statuses if says(vocabulary.WRITTEN_OFF, value)]:
            self.labels["written_off"] = written_off
        if columns["id"] == FILL_IN:
            return
        fields: dict[str, Field] = {
            role: Field(columns[role], "count", "columns")
            for role in ("dpd", "mob")
            if role in columns
        }
        fields["id"] = Field(columns["id"], "link", "columns")
        late, rows_at = [], np.zeros(max(mobs) + 1)
        for read in (read for layout in self.performance for read in layout.read_whole(fields)):
            dpd = read["dpd"].per_row(read["dpd"].values)
            mob = read["mob"].per_row(read["mob"].values) if "mob" in read else np.zeros(len(dpd))
            rows_at += np.histogram(mob, np.arange(len(rows_at) + 1))[0]
            rows = dpd > min(dpds)
            late.append(
                pd.DataFrame({"id": read["id"].hashes[rows], "mob": mob[rows], "dpd": dpd[rows]})
            )
        if "mob" in columns:
            mobs[:] = [mob for mob in mobs if rows_at[mob] > 0.2 * rows_at.max()] or mobs[:1]
        worst = pd.concat(late).query(f"mob <= {mobs[-1]}").groupby("id")["dpd"].max()
        target = max(
            (days for days in dpds if (worst > days).sum() >= _ENOUGH_BADS), default=min(dpds)
        )
        self.labels["target"] = f"mob{mobs[-1]}_dpd{target}"
        self._bad_loans = worst.index[worst > target].to_numpy()
        self.notes["labels.target"] = (
            f"the label to train on; about {len(self._bad_loans):,} loans are bad by it"
        )


def _is_in(column: Sampled, values: Iterable[str]) -> np.ndarray:
    keys, coded = set(map(level_key, values)), column.cells.fill_null("").dictionary_encode()
    marks = np.array([level_key(cell) in keys for cell in coded.dictionary.to_pylist()], dtype=bool)
    return marks[coded.indices.to_numpy()]


def _months(layout: Layout, name: str) -> np.ndarray:
    """Every row's month; both, where the order of day and month is open and must be asked."""

    def read(**options: str) -> np.ndarray:
        files = layout.read_whole({name: Field(name, "date", "columns.date")}, **options)
        months = np.concatenate(
            [f[name].per_row(f[name].values.astype("datetime64[M]")) for f in files]
        )
        return months[~np.isnat(months)]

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
