"""A user's frames of loans and of their performance, checked and turned into arrays."""

import numpy as np
import pandas as pd
from scipy.special import logit

from credit_assets.errors import InputError
from credit_assets.methods.forecast.book import Reports
from credit_assets.methods.forecast.loans import Codes
from credit_assets.methods.inputs import Floats, as_floats, require_columns
from credit_assets.methods.labels import Flags, LoanHistories
from credit_assets.methods.months import month_numbers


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


def reports(
    ids: pd.Index,
    performance: pd.DataFrame,
    id_col: str,
    mob_col: str,
    dpd_col: str,
    written_off_col: str | None,
) -> tuple[Reports, Flags]:
    """The rows that give the state of one of these loans, and which of `performance` they are."""
    columns = [id_col, mob_col, dpd_col, *filter(None, [written_off_col])]
    require_columns(performance, columns, "performance")
    codes, distinct = pd.factorize(performance[id_col])
    loan = np.append(ids.get_indexer(distinct), -1)[codes]
    mob = as_floats(performance[mob_col], mob_col)
    if not ((mob >= 0) & (mob <= 1200) & (mob == np.floor(mob))).all():
        raise InputError(f"'{mob_col}' must be a whole number of months in every row.")
    dpd = np.maximum(as_floats(performance[dpd_col], dpd_col), 0)
    if written_off_col:
        dpd[as_floats(performance[written_off_col], written_off_col) > 0] = np.inf
    kept = (loan >= 0) & ~np.isnan(dpd)
    rows = Reports(loan, mob.astype(np.int64), dpd).where(kept)
    if not rows.loan.size:
        raise InputError(f"No row of performance gives the DPD of a loan's '{id_col}'.")
    keys = np.sort(rows.loan * 1201 + rows.mob, kind="stable")
    if (repeated := keys[1:][np.diff(keys) == 0]).size:
        row, month = divmod(repeated[0], 1201)
        raise InputError(f"performance holds MOB {month} of '{ids[row]}' twice. Keep one row.")
    return rows, kept


def month_or(as_of: object, latest: float) -> int:
    return int(latest if as_of is None else months(pd.Series([as_of]), "as_of")[0])


def months(dates: pd.Series, name: str) -> Codes:
    if dates.isna().any() or (len(dates) and pd.api.types.is_numeric_dtype(dates)):
        raise InputError(f"'{name}' must hold a date or a month, such as 2024-01, in every row.")
    try:
        return month_numbers(dates)
    except (TypeError, ValueError) as error:
        raise InputError(f"'{name}' must hold dates or months, such as 2024-01: {error}") from None


def histories(reports: Reports, age: Codes) -> LoanHistories:
    first, last, last_dpd = np.full((3, len(age)), np.nan)
    mob = reports.mob.astype(np.float64)
    np.fmin.at(first, reports.loan, mob)
    np.fmax.at(last, reports.loan, mob)
    latest = reports.where(mob == last[reports.loan])
    last_dpd[latest.loan] = latest.dpd
    # A write-off is already among the DPDs, as an infinite one.
    return LoanHistories(age, first, last, last_dpd, np.full(len(age), np.nan))
