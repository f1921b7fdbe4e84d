"""The rules that an application file must meet on its own."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np

from credit_assets.errors import InputError, listed, setting_error
from credit_assets.intake.columns import Column, Field, Kind, place_of
from credit_assets.intake.derived import derived_column, input_fields
from credit_assets.intake.hashes import NO_KEY, hash_columns, hash_texts
from credit_assets.intake.joins import Joins, all_key_fields
from credit_assets.intake.listing import InboxFile
from credit_assets.intake.parsed import KEY, Parsed, Sieve
from credit_assets.intake.values.text import MISSING_MARKS, NO, YES, level_key
from credit_assets.methods.months import month_number, month_numbers
from credit_assets.project import columns as c
from credit_assets.project.months import current_month
from credit_assets.project.settings import Settings

CONTENT, MONTH, START = "_intake_content", "_intake_month", "_intake_start"
LOAN_KEY = "_intake_loan_key"
# Decisions and outcomes are kept as positions in these.
DECISIONS = ("approved", "rejected", "other")
OUTCOMES = ("bad", "good", "sold", "pending")
APPROVED, BAD, PENDING = 0, 0, 3
_COMMON_ROWS = 10
_BULK_SAMPLE, _BULK_LEAST = 2000, 20  # values that a column's scale is judged on

_ROLES: dict[str, tuple[str, Kind]] = {
    c.ID: ("id", "key"),
    c.DATE: ("date", "date"),
    c.DECISION: ("decision", "category"),
    c.CUSTOMER: ("customer", "key"),
    c.AMOUNT: ("amount", "number"),
    c.SAMPLING_WEIGHT: ("weight", "number"),
    c.OLD_SCORE: ("old_score", "number"),
    c.RANDOM_APPROVAL: ("random_approval", "category"),
    c.KNOCK_OUT: ("knock_out", "category"),
    c.OUTCOME: ("outcome", "category"),
    c.BOOKED: ("booked", "date"),
    c.CLOSED: ("closed", "date"),
    c.TERM: ("term", "term"),
    c.RATE: ("rate", "number"),
    c.LOSS: ("loss", "number"),
    c.LOAN_ID: ("loan_id", "key"),
}
_KEYS = (c.ID, c.DATE, c.DECISION)
# A file of rejects may lack these; a file with loans may not.
LOANS_ONLY = (c.OUTCOME, c.BOOKED, c.CLOSED, c.TERM, c.RATE, c.LOSS, c.LOAN_ID)
NEEDED_FOR_LOANS = (*LOANS_ONLY, c.CUSTOMER, c.AMOUNT)


def application_fields(settings: Settings) -> dict[str, Field]:
    """What credit.yaml asks of an application file, by the column that it fills in the tables."""
    fields = {
        name: Field(column, kind, f"columns.{role}")
        for name, (role, kind) in _ROLES.items()
        if (column := getattr(settings.columns, role))
        and (role != "outcome" or settings.labels.from_outcome)
    }
    for column, mob in settings.labels.dpd_columns.items():
        if c.dpd_at(mob) in fields:
            raise setting_error("labels.mob", f"two columns are given for MOB {mob}.")
        fields[c.dpd_at(mob)] = Field(column, "count", "labels.mob")
    for column in settings.exclude:
        fields[f"{c.EXCLUDED} {column}"] = Field(column, "category", "exclude")
    formulas = settings.formulas
    for name, feature in settings.features.items():
        if name not in formulas:
            fields[name] = Field(getattr(feature, "column", name), feature.type, "features")
    fields |= input_fields(formulas)
    named_under = dict.fromkeys(settings.group_columns, "fairness.groups")
    named_under |= dict.fromkeys(settings.segment_columns, "segments")
    for name in settings.carried:
        fields[name] = Field(name, "category", named_under.get(name, "carry"))
    return fields | all_key_fields(settings.joins)


def kept_fields(settings: Settings) -> set[str]:
    """Those that only a saved model reads. They refuse no file and no line."""
    own = {name: each for name, each in settings.formulas.items() if settings.features[name].sql}
    inputs = input_fields(settings.formulas).keys() - input_fields(own).keys()
    return {*settings.kept_features, *inputs}


def categories(settings: Settings) -> list[str]:
    return [*settings.features_of("category"), *settings.carried]


def _last_known_month(settings: Settings) -> date | None:
    """A loan that closed later is still open."""
    return (settings.as_of or current_month()) if settings.columns.closed else None


def settings_read(settings: Settings) -> object:
    """All that `parse` depends on, apart from the file and its source."""
    labels = settings.labels
    bounds = {
        name: (feature.min, feature.max, feature.special)
        for name, feature in settings.features.items()
    }
    lists = [settings.decisions.model_dump(), *(getattr(labels, name) for name in OUTCOMES)]
    others = [settings.exclude, _last_known_month(settings), *settings.kept_features]
    return [application_fields(settings), bounds, lists, *others, *settings.formulas.items()]


def parse(file: InboxFile, settings: Settings, joins: Joins | None = None) -> Parsed:
    joins = joins or Joins()
    fields = application_fields(settings)
    needed = {*_KEYS, *settings.features, *input_fields(settings.formulas)}
    needed = needed.union(all_key_fields(settings.joins)) - joins.offered - kept_fields(settings)
    optional = fields.keys() - needed
    sieve = Sieve(file, fields, [name for name in _KEYS if name in fields], optional)
    lacking = set(sieve.absent)
    matches = joins.fill(sieve.columns, fields, sieve.absent, sieve.reader.missing)
    dates = sieve[c.DATE]
    sieve.require(c.DATE, dates.per_row(np.isnat(dates.values)))
    if c.ID in fields:
        sieve.require(c.ID, sieve[c.ID].hashes == NO_KEY)
    for name in all_key_fields(settings.joins):
        sieve.refuse_unreadable(name)

    decision = _listed(sieve, c.DECISION, settings.decisions.model_dump(), sieve.sound)
    sieve.require(c.DECISION, decision < 0)
    approved = decision == APPROVED
    for name in NEEDED_FOR_LOANS:
        if name in sieve.absent and approved.any():
            raise sieve.reader.missing(fields[name])
    month = _months(dates)
    values = {c.DATE: dates.per_row(dates.values.astype(np.int32)), c.DECISION: decision}
    values |= _roles(sieve, settings) | _features(sieve, settings)
    values |= {name: sieve[name].codes for name in settings.carried}
    values |= _loan_columns(sieve, settings, approved, month)
    start = np.maximum(values.get(c.BOOKED, month), month)
    values |= _endings(sieve, settings, approved, start)

    identity, content = _hash_rows(sieve, values, settings)
    if c.ID in fields:
        identity = sieve[c.ID].hashes
        sieve.settle_repeats([identity], identity != NO_KEY, content.__getitem__, c.ID)
    keys = {name: sieve[name].values for name in (c.ID, c.CUSTOMER, c.LOAN_ID) if name in fields}
    if c.LOAN_ID in values:
        keys[LOAN_KEY] = values[c.LOAN_ID]
    specials = {name: settings.features[name].special for name in settings.features_of("number")}
    specials |= {c.RATE: []} if c.RATE in values else {}
    lost = approved & sieve.quarantined
    lost_keys = values.get(c.LOAN_ID, identity)[lost]
    return sieve.finish(
        {KEY: identity, CONTENT: content, MONTH: month, START: start, **values, **keys, **matches},
        joined=sorted(lacking.difference(sieve.absent)),
        lost_keys=lost_keys.tolist(),
        lost_bads=lost_keys[ended_badly(values, settings)[lost]].tolist(),
        levels={name: sieve[name].cells for name in categories(settings)},
        bulk={name: _bulk(values[name], special) for name, special in specials.items()},
    )


def ended_badly(values: Mapping[str, np.ndarray] | Parsed, settings: Settings) -> np.ndarray:
    """By what the application file itself holds, so that with a panel none did."""
    labels = settings.labels
    if labels.from_outcome:
        return values[c.OUTCOME] == BAD
    _, last, threshold = labels.target_label
    days = [values[c.dpd_at(mob)] for mob in labels.dpd_columns.values() if mob <= (last or 0)]
    return np.fmax.reduce([np.zeros(len(values[c.DATE])), *days]) > (threshold or 0)


def _bulk(numbers: np.ndarray, special: list[float]) -> list[float] | None:
    """The 10% and 90% quantiles of a column's positive values, which show its scale."""
    sample = numbers[:: len(numbers) // _BULK_SAMPLE + 1]
    sample = np.sort(sample[(sample > 0) & ~np.isin(sample, special)])
    if len(sample) < _BULK_LEAST:
        return None
    places = np.arange(len(sample))  # np.quantile is slow to start, which tells with 1,000 columns
    return np.interp([0.1 * places[-1], 0.9 * places[-1]], places, sample).tolist()


def _listed(
    sieve: Sieve, name: str, lists: Mapping[str, list[str]], among: np.ndarray
) -> np.ndarray:
    """The position of the list that holds each row's value, or -1 if it has no value."""
    column, unlisted = sieve[name], -2
    known = dict.fromkeys(MISSING_MARKS, -1) | {
        level_key(value): place for place, values in enumerate(lists.values()) for value in values
    }
    for digit, word in (("1", "true"), ("0", "false")):  # as a boolean column spells them
        known.setdefault(word, known.get(digit, unlisted))
    places = column.per_row(
        np.array([known.get(level_key(cell), unlisted) for cell in column.cells], np.int8)
    )
    rows = np.flatnonzero((places == unlisted) & among)
    if len(rows):
        first, *others = (
            f"'{each['values'][:80]}'" if _is_a_term(each["values"], each["counts"]) else ""
            for each in column.cells_at(rows).value_counts().to_pylist()
        )
        section = "decisions" if name == c.DECISION else "labels"
        named = [other for other in others if other]
        named += [f"{others.count(''):,} more"] * ("" in others)
        raise InputError(
            f"{place_of(sieve.name, sieve.lines[rows[0]], column.name, first)} is not listed"
            + (f", and neither is {listed(named, 10)}" if others else "")
            + f". In credit.yaml, add {'each' if others else 'it'} to one of "
            + ", ".join(
                f"`{section}.{key}` (now [{', '.join(values)}])"
                for key, values in lists.items()
                if values or key != "sold"
            )
            + "."
        )
    return places


def _is_a_term(value: str, rows: int) -> bool:
    """A code, a usual word or a common value. Any other may be an applicant's, and is not shown."""
    from credit_assets.intake.draft import vocabulary

    usual = [*vocabulary.DECISIONS.values(), *vocabulary.OUTCOMES.values()]
    is_usual = len(value.split()) == 1 and any(vocabulary.says(each, value) for each in usual)
    return len(value) <= 2 or rows >= _COMMON_ROWS or is_usual


def _roles(sieve: Sieve, settings: Settings) -> dict[str, np.ndarray]:
    values = {}
    for name in (c.CUSTOMER, c.AMOUNT, c.SAMPLING_WEIGHT, c.OLD_SCORE):
        if name in sieve.columns:
            sieve.refuse_unreadable(name)
            values[name] = sieve[name].hashes if name == c.CUSTOMER else sieve[name].values
    if (weight := values.get(c.SAMPLING_WEIGHT)) is not None:
        sieve.refuse(weight < 0, c.SAMPLING_WEIGHT, "weight")
        values[c.SAMPLING_WEIGHT] = np.where(np.isnan(weight), 1.0, weight)
    for name in (c.RANDOM_APPROVAL, c.KNOCK_OUT):
        if name in sieve.columns:
            sieve.refuse(~sieve[name].is_one_of([*YES, *NO, *MISSING_MARKS]), name, "flag")
            values[name] = sieve[name].is_one_of(YES)
    marks = [sieve[f"{c.EXCLUDED} {name}"].is_one_of(v) for name, v in settings.exclude.items()]
    return values | ({c.EXCLUDED: np.any(marks, axis=0)} if marks else {})


def _features(sieve: Sieve, settings: Settings) -> dict[str, np.ndarray]:
    values, formulas, kept = {}, settings.formulas, kept_fields(settings)
    for name in (*input_fields(formulas), *settings.features):
        if name not in kept and name not in formulas:
            sieve.refuse_unreadable(name)
    for name, feature in settings.features.items():
        if name in formulas:
            sieve.columns[name] = derived_column(name, feature.type, formulas[name], sieve.columns)
        column = sieve[name]
        values[name] = column.codes if feature.type == "category" else column.values
        for rule, beyond in (("min", np.less), ("max", np.greater)):
            if (bound := getattr(feature, rule)) is not None:
                special = np.isin(column.values, feature.special)
                sieve.refuse(beyond(column.values, bound) & ~special, name, rule)
    return values


def _loan_columns(
    sieve: Sieve, settings: Settings, approved: np.ndarray, month: np.ndarray
) -> dict[str, np.ndarray]:
    """What only a loan has. For the rest, exports fill these columns with all sorts."""
    values = {}
    if c.BOOKED in sieve.columns:
        values[c.BOOKED] = _months_from(month, sieve, c.BOOKED, approved, "booked")
    if c.LOAN_ID in sieve.columns:
        sieve.refuse_unreadable(c.LOAN_ID, approved)
        values[c.LOAN_ID] = np.where(approved, sieve[c.LOAN_ID].hashes, NO_KEY)
    for name in (c.TERM, c.RATE):
        if name in sieve.columns:
            values[name] = _numbers(sieve, name, approved)
    for name in map(c.dpd_at, settings.labels.dpd_columns.values()):
        values[name] = np.maximum(_numbers(sieve, name, approved), 0.0)
    return values


def _endings(
    sieve: Sieve, settings: Settings, ended: np.ndarray, start: np.ndarray
) -> dict[str, np.ndarray]:
    """How and when each loan ended, and what it lost. Nothing dated after `as_of` is read."""
    values = {}
    if last_known := _last_known_month(settings):
        ended = ended & (_months(sieve[c.CLOSED]) <= month_number(last_known))
    if c.OUTCOME in sieve.columns:
        lists = {name: getattr(settings.labels, name) for name in OUTCOMES}
        outcome = _listed(sieve, c.OUTCOME, lists, ended & sieve.sound)
        values[c.OUTCOME] = np.where(ended & (outcome >= 0), outcome, np.int8(PENDING))
        ended = values[c.OUTCOME] != PENDING  # an open loan's date is only when it is due to end
    if last_known:
        values[c.CLOSED] = _months_from(start, sieve, c.CLOSED, ended, "closed")
    if c.LOSS in sieve.columns:
        values[c.LOSS] = _numbers(sieve, c.LOSS, ended)
    return values


def _numbers(sieve: Sieve, name: str, among: np.ndarray) -> np.ndarray:
    sieve.refuse_unreadable(name, among)
    column = sieve[name]
    return np.where(
        among, column.values if column.codes is None else column.per_row(column.values), np.nan
    )


def _months(dates: Column) -> np.ndarray:
    return dates.per_row(month_numbers(dates.values).astype(np.int16))


def _months_from(
    earliest: np.ndarray, sieve: Sieve, name: str, among: np.ndarray, rule: str
) -> np.ndarray:
    """Month numbers, 0 where there is none. One before `earliest` breaks the rule."""
    sieve.refuse_unreadable(name, among)
    months = _months(sieve[name]) * among
    sieve.refuse((months != 0) & (months < earliest), name, rule)
    return months


def _hash_rows(
    sieve: Sieve, values: Mapping[str, Any], settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """A digest of what was known on the day, which can stand in for an id; and one of all."""

    coded = set(categories(settings))

    def hashable(name: str) -> np.ndarray:
        if name not in coded:
            return values[name]
        column: Column = sieve[name]
        return column.per_row(hash_texts([level_key(cell) for cell in column.cells]))

    known = [name for name in (c.DATE, c.DECISION, c.CUSTOMER, c.AMOUNT) if name in values]
    known += sorted(settings.features.keys() - settings.kept_features, key=c.name_key)
    identity = hash_columns(map(hashable, known), np.zeros(len(sieve.lines), dtype=np.uint64))
    rest = map(hashable, sorted(values.keys() - set(known)))
    ids = [sieve[c.ID].hashes] if c.ID in sieve.columns else []
    return identity, hash_columns([*rest, *ids], identity)
