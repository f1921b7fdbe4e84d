"""The rules that a performance file must meet on its own."""

import numpy as np

from credit_assets.intake import limits
from credit_assets.intake.columns import Column, Field
from credit_assets.intake.hashes import NO_KEY, hash_columns
from credit_assets.intake.listing import InboxFile
from credit_assets.intake.parsed import KEY, Parsed, Sieve
from credit_assets.intake.values.text import id_shape, level_key
from credit_assets.methods.months import month_numbers
from credit_assets.project.columns import name_key
from credit_assets.project.settings import Labels, Settings

# The period is the MOB, or the snapshot's month. A DPD is kept as its position in a list.
PERIOD, DAY, DPD, STATUS, BALANCE = "period", "day", "dpd", "status", "balance"
OPEN, REPAID, SOLD, WRITTEN_OFF = range(4)  # of several statuses in a month, the highest holds
# By key under `labels`: its status, and the words that have it while the key is not given.
STATUSES = {
    "repaid": (REPAID, ("repaid", "prepaid", "paid_off", "fully_paid", "paid_in_full")),
    "sold": (SOLD, ("sold",)),
    "written_off": (WRITTEN_OFF, ("written_off", "write_off", "charged_off", "charge_off")),
}


def performance_fields(settings: Settings) -> dict[str, Field]:
    columns = settings.columns
    key = "loan_id" if columns.loan_id else "id"
    fields = {
        KEY: Field(getattr(columns, key), "link", f"columns.{key}"),
        PERIOD: Field(columns.mob, "count", "columns.mob")
        if columns.mob
        else Field(str(columns.snapshot), "date", "columns.snapshot"),
        DPD: Field(str(columns.dpd), "count", "columns.dpd"),
    }
    if columns.status:
        fields[STATUS] = Field(columns.status, "category", "columns.status")
    if columns.balance:
        fields[BALANCE] = Field(columns.balance, "number", "columns.balance")
    return fields


def settings_read(settings: Settings) -> object:
    """All that `parse` depends on, apart from the file and its source."""
    labels = settings.labels
    return [performance_fields(settings), [getattr(labels, k) for k in STATUSES]]


def parse(file: InboxFile, settings: Settings) -> Parsed:
    labels = settings.labels
    optional = [] if any(getattr(labels, key) for key in STATUSES) else [STATUS]
    sieve = Sieve(file, performance_fields(settings), [KEY, PERIOD], optional)
    keys, periods = sieve[KEY].hashes, sieve[PERIOD]
    sieve.require(KEY, keys == NO_KEY)
    sieve.require(PERIOD, periods.per_row(np.isnan(periods.values)))
    if settings.columns.mob:
        possible = np.isin(periods.values, np.arange(limits.MAX_MOB + 1))
        sieve.refuse(periods.per_row(~possible), PERIOD, "mob")
        period = periods.per_row(np.where(possible, periods.values, 0).astype(np.int16))
        day = np.zeros(len(keys), dtype=np.uint8)
    else:
        period = periods.per_row(month_numbers(periods.values).astype(np.int16))
        day = periods.per_row((periods.values - periods.values.astype("M8[M]")).astype(np.uint8))
    keyed = sieve.sound.copy()

    sieve.refuse_unreadable(DPD)
    status = np.zeros(len(keys), dtype=np.int8)
    if STATUS in sieve.columns:
        status = _statuses(sieve[STATUS], labels)
    days, positions = np.unique(np.maximum(sieve[DPD].values, 0.0), return_inverse=True)
    dpd = sieve[DPD].per_row(positions.astype(np.uint16))

    def content(rows: np.ndarray) -> np.ndarray:
        return hash_columns([dpd[rows], status[rows]], keys[rows])

    # Where most MOBs have several rows, those are the month's weeks, and no conflict.
    by_mob = bool(settings.columns.mob)
    key = [keys, period] if by_mob else [keys, period, day]
    sieve.settle_repeats(key, keyed, content, PERIOD, unless_usual=by_mob)
    money = {}
    if BALANCE in sieve.columns:
        # The row's DPD decides a label, and must not go with a faulty balance.
        money[BALANCE] = sieve[BALANCE].values
    unread = keyed & sieve.quarantined
    return sieve.finish(
        {KEY: keys, PERIOD: period, DAY: day, DPD: dpd, STATUS: status, **money},
        days=days.tolist(),
        id_shape=id_shape(next(filter(None, sieve[KEY].values.to_pylist()), "")),
        unread={KEY: keys[unread].tolist(), PERIOD: period[unread].tolist()},
        unread_balances=len(sieve[BALANCE].unreadable) if money else 0,
    )


def _statuses(column: Column, labels: Labels) -> np.ndarray:
    listed = {level_key(v): code for k, (code, _) in STATUSES.items() for v in getattr(labels, k)}
    usual = {
        word: code
        for k, (code, words) in STATUSES.items()
        if not getattr(labels, k)
        for word in words
    }
    codes = [
        listed.get(level_key(cell), usual.get(name_key(cell.replace("-", " ")), OPEN))
        for cell in column.cells
    ]
    return column.per_row(np.array(codes, dtype=np.int8))
