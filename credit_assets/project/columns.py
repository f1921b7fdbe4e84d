"""The names of the warehouse's own columns in the application tables.

Features keep the user's spelling and share those tables. So the columns that carry a role start
with an underscore, which leaves names such as `amount` free for features.
"""

import zlib
from collections.abc import Container

ID = "application_id"
VINTAGE = "vintage"
DECISION = "decision"  # approved, rejected or other

DATE = "_date"
SPLIT_KEY = "_split_key"  # the customer, else the id without its occurrence number
CUSTOMER = "_customer"
AMOUNT = "_amount"
SAMPLING_WEIGHT = "_weight"  # never null
OLD_SCORE = "_old_score"
RANDOM_APPROVAL = "_random_approval"  # this flag and the next two are never null
KNOCK_OUT = "_knock_out"
EXCLUDED = "_excluded"
OUTCOME = "_outcome"  # bad, good, sold, or null while pending
BOOKED = "_booked"  # the first of the month of booking
CLOSED = "_closed"  # the first of the month in which the loan ended, if that is by `as_of`
TERM = "_term"  # in months
RATE = "_rate"  # per cent a year
LOSS = "_loss"  # null while the loan is open
LOAN_ID = "_loan_id"  # the key in performance files, where it is not the application's id

# These hardly repeat. Parquet stores every other column with a dictionary.
IDENTIFIERS = (ID, SPLIT_KEY, CUSTOMER, LOAN_ID)

# Added on the way to training.
SAMPLE = "sample"  # ins, oos, oot, recent or excluded
BAD = "bad"
WEIGHT = "weight"
INFERRED = "inferred"
STAND_IN = "stand_in"  # a factor on the weight, where loans stand for others that were sold

# Every application table holds all of these, null where the role is not set.
SQL_TYPES = {
    ID: "VARCHAR",
    VINTAGE: "DATE",
    DECISION: "VARCHAR",
    DATE: "DATE",
    SPLIT_KEY: "VARCHAR",
    CUSTOMER: "VARCHAR",
    AMOUNT: "DOUBLE",
    SAMPLING_WEIGHT: "DOUBLE",
    OLD_SCORE: "DOUBLE",
    RANDOM_APPROVAL: "BOOLEAN",
    KNOCK_OUT: "BOOLEAN",
    EXCLUDED: "BOOLEAN",
    OUTCOME: "VARCHAR",
    BOOKED: "DATE",
    CLOSED: "DATE",
    TERM: "DOUBLE",
    RATE: "DOUBLE",
    LOSS: "DOUBLE",
    LOAN_ID: "VARCHAR",
}
RESERVED = frozenset({*SQL_TYPES, SAMPLE, BAD, WEIGHT, INFERRED, "points", "pd"})


def dpd_at(mob: int) -> str:
    """The column for days past due at `mob`, when the application files carry them."""
    return f"_dpd_mob{mob}"


def stand_in(label: str) -> str:
    """The column of `loan_labels` by which a loan's weight is multiplied in this label's rates."""
    return f"weight_{label}"


def kept_name(name: str, kind: str, sql: str | None = None) -> str:
    """The column of a model's feature, where its own name now stands for something else."""
    return f"{name} ({kind}{f' {zlib.crc32(sql.encode()):08x}' if sql else ''})"


def column_of(name: str, kind: str, sql: str | None, columns: Container[str]) -> str:
    return kept if (kept := kept_name(name, kind, sql)) in columns else name


def name_key(name: object) -> str:
    """What two spellings of one column share: case, padding and `_` for a space don't count.

    >>> name_key(" Amount  Requested ") == name_key("amount_requested")
    True
    """
    return "_".join(str(name).casefold().split())
