"""A user's frames of loans and of their performance, checked and turned into arrays."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import logit

from credit_assets.errors import InputError
from credit_assets.methods.completeness import by_month, judge_months
from credit_assets.methods.forecast.book import Reports
from credit_assets.methods.forecast.loans import Codes
from credit_assets.methods.inputs import Floats, as_floats, require_columns
from credit_assets.methods.labels import Flags, LoanHistories
from credit_assets.methods.months import month_numbers

_LAST_MOB = 1200
_PART_ROWS = 2**17  # so that the workings stay in the processor's cache


@dataclass(frozen=True)
class Performance:
    """The rows that give a loan's state by the month `as_of`, and each loan's span of them."""

    parts: list[Reports]
    as_of: int
    histories: LoanHistories

    @classmethod
    def read(
        cls,
        rows: pd.DataFrame,
        ids: pd.Index,
        start: Codes,
        as_of: object,
        *,
        id_col: str,
        mob_col: str,
        dpd_col: str,
        written_off_col: str | None,
        balance_col: str | None = None,
    ) -> Self:
        """`ids` and `start` are the loans'. `as_of` defaults to the latest month in full."""
        named = [id_col, mob_col, dpd_col, *filter(None, [written_off_col, balance_col])]
        require_columns(rows, named, "performance")
        codes, distinct = pd.factorize(rows[id_col])
        places = np.append(ids.get_indexer(distinct), -1).astype(np.int32)
        parts = []
        for first in range(0, len(rows), _PART_ROWS):
            span = slice(first, first + _PART_ROWS)
            part, loan = rows.iloc[span], places[codes[span]]
            mob = as_floats(part[mob_col], mob_col)
            if not ((mob >= 0) & (mob <= _LAST_MOB) & (mob == np.floor(mob))).all():
                raise InputError(f"'{mob_col}' must be a whole number of months in every row.")
            dpd = np.maximum(as_floats(part[dpd_col], dpd_col), 0)
            if written_off_col:
                dpd[as_floats(part[written_off_col], written_off_col) > 0] = np.inf
            balance = as_floats(part[balance_col], balance_col) if balance_col else None
            reports = Reports(loan, mob.astype(np.int16), dpd, balance)
            parts.append(reports.where((loan >= 0) & ~np.isnan(dpd)))
        if not any(part.loan.size for part in parts):
            raise InputError(f"No row of performance gives the DPD of a loan's '{id_col}'.")
        _refuse_repeats(parts, ids)

        latest, complete = _latest_months(parts, start)
        last = complete if as_of is None else month(as_of)
        if as_of is None and complete < latest:
            warnings.warn(
                f"Far fewer loans than usual report after {np.datetime64(complete, 'M')}, so the "
                "later rows are left out. Add the rest of them, or give as_of to use them as they "
                "are.",
                stacklevel=3,
            )
        if last < latest:
            parts = [part.where(start[part.loan] + part.mob <= last) for part in parts]
        return cls(parts, last, _histories(parts, last - start))

    def booked(self, vintage: Codes) -> Flags:
        return self.histories.booked(~np.isnan(self.histories.first_mob), vintage)

    def among(self, kept: Flags) -> Iterator[Reports]:
        """With positions among the loans `kept`, which include all that have rows."""
        places = kept.cumsum() - 1
        return (part._replace(loan=places[part.loan]) for part in self.parts)


def loan_ids(loans: pd.DataFrame, id_col: str) -> pd.Index:
    ids = pd.Index(loans[id_col])
    if ids.has_duplicates:
        raise InputError(f"loans holds '{ids[ids.duplicated()][0]}' twice in '{id_col}'.")
    return ids


def vintages_and_starts(
    loans: pd.DataFrame, vintage_col: str, booked_col: str | None
) -> tuple[Codes, Codes]:
    vintage = months(loans[vintage_col], vintage_col)
    start = vintage.copy()
    if booked_col:
        start[loans[booked_col].notna()] = months(loans[booked_col].dropna(), booked_col)
    return vintage, start


def numbers(frame: pd.DataFrame, name: str) -> Floats:
    values = as_floats(frame[name], name)
    return np.where(np.isfinite(values), values, np.nan)


def risk(loans: pd.DataFrame, score_col: str | None) -> Floats:
    """Points as they are, and a probability as log-odds."""
    score = numbers(loans, score_col) if score_col else np.zeros(len(loans))
    is_probability = not ((score < 0) | (score > 1)).any()
    return logit(score.clip(1e-6, 1 - 1e-6)) if is_probability else score


def month(as_of: object) -> int:
    return int(months(pd.Series([as_of]), "as_of")[0])


def months(dates: pd.Series, name: str) -> Codes:
    if dates.isna().any() or (len(dates) and pd.api.types.is_numeric_dtype(dates)):
        raise InputError(f"'{name}' must hold a date or a month, such as 2024-01, in every row.")
    try:
        return month_numbers(dates)
    except (TypeError, ValueError) as error:
        raise InputError(f"'{name}' must hold dates or months, such as 2024-01: {error}") from None


def _refuse_repeats(parts: list[Reports], ids: pd.Index) -> None:
    mobs = 1 + max(int(part.mob.max(initial=0)) for part in parts)
    rows = np.zeros(mobs * len(ids), dtype=np.uint8)
    for part in parts:
        np.add.at(rows, part.mob * np.int64(len(ids)) + part.loan, np.uint8(1))
    if rows.max() > 1:
        mob, loan = divmod(rows.argmax(), len(ids))
        raise InputError(f"performance holds MOB {mob} of '{ids[loan]}' twice. Keep one row.")


def _latest_months(parts: list[Reports], start: Codes) -> tuple[int, int]:
    """The latest month reported on, and the latest that does not lack much of the book."""
    first, cohort = int(start.min()), start - start.min()
    shape = cohort.max() + 1, 1 + max(int(part.mob.max(initial=0)) for part in parts)
    loans, ended = np.zeros((2, np.prod(shape)), dtype=np.int64)
    for part in parts:
        cell = cohort[part.loan] * shape[1] + part.mob
        closes = (part.dpd == np.inf) | (part.balance is not None and part.balance <= 0)
        loans += np.bincount(cell, minlength=loans.size)
        ended += np.bincount(cell[closes], minlength=loans.size)
    loans, ended = loans.reshape(shape), ended.reshape(shape)
    complete = latest = int(np.flatnonzero(by_month(loans))[-1])
    judged = judge_months(loans, latest + 1, ended)
    if judged[latest].incomplete and judged[latest - 1].may_be_latest:
        complete -= 1
    return first + latest, first + complete


def _histories(parts: list[Reports], age: Codes) -> LoanHistories:
    first, last = np.full(len(age), _LAST_MOB, np.int16), np.full(len(age), -1, np.int16)
    for part in parts:
        np.minimum.at(first, part.loan, part.mob)
        np.maximum.at(last, part.loan, part.mob)
    # A write-off is among the DPDs, as an infinite one.
    last_dpd, written_off_mob = np.full((2, len(age)), np.nan)
    for part in parts:
        latest = np.flatnonzero(part.mob == last[part.loan])
        last_dpd[part.loan[latest]] = part.dpd[latest]
    first_mob, last_mob = (np.where(last < 0, np.nan, mob) for mob in (first, last))
    return LoanHistories(age, first_mob, last_mob, last_dpd, written_off_mob)
