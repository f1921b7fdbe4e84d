"""The rules that a performance file must meet on its own."""

import numpy as np

from credit_assets.intake import limits
from credit_assets.intake.columns import Field
from credit_assets.intake.hashes import NO_KEY, hash_columns
from credit_assets.intake.listing import InboxFile
from credit_assets.intake.parsed import KEY, Parsed, Sieve
from credit_assets.methods.months import month_numbers
from credit_assets.project.settings import Settings

# The period is the MOB, or the snapshot's month. A DPD is kept as its position in a list.
PERIOD, DPD, WRITTEN_OFF, BALANCE = "period", "dpd", "written_off", "balance"


def performance_fields(settings: Settings) -> dict[str, Field]:
    columns = settings.columns
    fields = {
        KEY: Field(str(columns.id), "link", "columns.id"),
        PERIOD: Field(columns.mob, "count", "columns.mob")
        if columns.mob
        else Field(str(columns.snapshot), "date", "columns.snapshot"),
        DPD: Field(str(columns.dpd), "count", "columns.dpd"),
    }
    if settings.labels.written_off:
        fields[WRITTEN_OFF] = Field(str(columns.status), "category", "columns.status")
    if columns.balance:
        fields[BALANCE] = Field(columns.balance, "number", "columns.balance")
    return fields


def settings_read(settings: Settings) -> object:
    """All that `parse` depends on, apart from the file and its source."""
    return [performance_fields(settings), settings.labels.written_off]


def parse(file: InboxFile, settings: Settings) -> Parsed:
    sieve = Sieve(file, performance_fields(settings), [KEY, PERIOD])
    keys, periods = sieve[KEY].hashes, sieve[PERIOD]
    sieve.require(KEY, keys == NO_KEY)
    sieve.require(PERIOD, periods.per_row(np.isnan(periods.values)))
    if settings.columns.mob:
        possible = np.isin(periods.values, np.arange(limits.MAX_MOB + 1))
        sieve.refuse(periods.per_row(~possible), PERIOD, "mob")
        period = periods.per_row(np.where(possible, periods.values, 0).astype(np.int16))
    else:
        period = periods.per_row(month_numbers(periods.values).astype(np.int16))
    keyed = sieve.sound.copy()

    sieve.refuse_unreadable(DPD)
    days, positions = np.unique(np.maximum(sieve[DPD].values, 0.0), return_inverse=True)
    dpd = sieve[DPD].per_row(positions.astype(np.uint16))
    written_off = np.zeros(len(keys), dtype=bool)
    if settings.labels.written_off:
        written_off = sieve[WRITTEN_OFF].is_one_of(settings.labels.written_off)

    money = {}
    if BALANCE in sieve.columns:
        sieve.refuse_unreadable(BALANCE)
        money[BALANCE] = sieve[BALANCE].values

    def content(rows: np.ndarray) -> np.ndarray:
        return hash_columns([dpd[rows], written_off[rows]], keys[rows])

    sieve.settle_repeats([keys, period], keyed, content, PERIOD)
    return sieve.finish(
        {KEY: keys, PERIOD: period, DPD: dpd, WRITTEN_OFF: written_off, **money},
        days=days.tolist(),
        example_id=next(filter(None, sieve[KEY].values.to_pylist()), ""),
    )
