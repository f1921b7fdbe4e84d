"""Each approved loan's labels, and the vintages that are old enough to learn from."""

from datetime import date

import numpy as np
import pandas as pd

from credit_assets.methods.inputs import as_floats
from credit_assets.methods.labels import BadRule, LoanHistories, mature_months
from credit_assets.methods.months import first_days, month_number, month_numbers
from credit_assets.project.columns import ID, VINTAGE
from credit_assets.project.settings import Settings

# A vintage has collapsed when it holds under this share of the loans of the busiest stretch before.
COLLAPSED_SHARE = 0.5
STRETCH_MONTHS = 6
# Below this many loans a month, halving is ordinary chance.
MIN_LOANS_TO_COLLAPSE = 20


def bad_rule(dpd: int | None, settings: Settings) -> BadRule:
    """Without a threshold, as for closing dates, only a write-off is bad."""
    if dpd is None:
        return BadRule(0)
    return BadRule(dpd, settings.labels.operator, settings.labels.drop_grey)


def loan_histories(outcomes: pd.DataFrame, as_of: date) -> LoanHistories:
    """`outcomes` is the table `loan_outcomes`."""
    ages = month_number(as_of) - month_numbers(outcomes["booking_month"])
    spans = ("first_mob", "last_mob", "last_dpd", "written_off_mob")
    return LoanHistories(ages, *(as_floats(outcomes[name], name) for name in spans))


def closing_histories(outcomes: pd.DataFrame, as_of: date) -> LoanHistories:
    """Closing dates as if they were a panel: a loan is up to date until it ends."""
    ages = month_number(as_of) - month_numbers(outcomes["booking_month"])
    closed = as_floats(outcomes["closed_mob"], "closed_mob")
    bad = outcomes["outcome"].isin(["bad"]).to_numpy()
    first = np.where((bad & np.isnan(closed)) | (ages < 0), np.nan, 0.0)
    last = first + np.fmin(closed, ages)
    return LoanHistories(ages, first, last, first, np.where(bad, closed, np.nan))


def loan_labels(outcomes: pd.DataFrame, settings: Settings, as_of: date) -> pd.DataFrame:
    """For each row of `loan_outcomes`: `booked`, `age`, and 1, 0 or NaN for every label."""
    from_closings = settings.labels.from_closings
    histories = (closing_histories if from_closings else loan_histories)(outcomes, as_of)
    has_rows = outcomes["has_performance"].to_numpy(bool) | from_closings
    booked = histories.booked(has_rows, outcomes[VINTAGE])
    labels = {}
    for label in settings.labels.all:
        if label.mob is None:
            outcome = outcomes["outcome"]
            known = outcome.isin(["bad", "good"]).to_numpy() & (histories.age >= 0)
            labels[label.name] = np.where(known, outcome.isin(["bad"]), np.nan)
            continue
        if from_closings:
            worst_dpd = histories.last_dpd
        else:
            worst_dpd = as_floats(outcomes[f"worst_dpd_mob{label.mob}"], label.name)
        rule = bad_rule(label.dpd, settings)
        if settings.labels.dpd_columns:
            labels[label.name] = np.where(histories.age < label.mob, np.nan, rule.label(worst_dpd))
        else:
            labels[label.name] = histories.label(worst_dpd, label.mob, rule)
    keys = {ID: outcomes[ID], VINTAGE: outcomes[VINTAGE]}
    return pd.DataFrame(keys | {"booked": booked, "age": histories.age} | labels, copy=False)


def mature_vintages(labels: pd.DataFrame, settings: Settings, as_of: date) -> list[date]:
    """Those of the target. A vintage without approved loans is never listed."""
    name, mob, _ = settings.labels.target_label
    booked, through = labels["booked"].to_numpy(), settings.labels.mature_through
    months = mature_months(
        month_numbers(labels[VINTAGE])[booked],
        labels["age"].to_numpy()[booked],
        labels[name].to_numpy()[booked],
        mob,
        month_number(as_of),
        month_number(through) if through else None,
    )
    return first_days(months, "D").tolist()


def collapsed_vintages(labels: pd.DataFrame, settings: Settings) -> list[date]:
    """The latest vintages, if they count as mature yet hold far fewer loans than earlier ones.

    That is the mark of files that list finished loans only: their young vintages hold just the
    early defaults and early repayments, with nothing pending to give them away.
    """
    if not settings.labels.from_outcome or labels.empty:
        return []
    loans = labels[VINTAGE].value_counts().sort_index()
    usual = loans.rolling(STRETCH_MONTHS, min_periods=1).median().cummax()
    thin = (loans < COLLAPSED_SHARE * usual) & (usual >= MIN_LOANS_TO_COLLAPSE)
    # One month that reaches the mark by chance does not end a collapse; two in a row do.
    recovered = ~thin & ~thin.shift(fill_value=False)
    collapsed = (thin & ~recovered[::-1].cummax()[::-1]).cummax()
    mature = set(mature_vintages(labels, settings, date.max))
    return [month for month in pd.DatetimeIndex(loans.index[collapsed]).date if month in mature]
