"""Each approved loan's labels, and the vintages that are old enough to learn from."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from credit_assets.methods.censoring import Departures, StandIns
from credit_assets.methods.inputs import Floats, as_floats
from credit_assets.methods.labels import BadRule, Flags, LoanHistories, end_of_data, mature_months
from credit_assets.methods.months import first_days, month_number, month_numbers
from credit_assets.project.columns import ID, VINTAGE, stand_in
from credit_assets.project.settings import Label, Settings
from credit_assets.warehouse.keys import matched, same_ids
from credit_assets.warehouse.table import Table, to_frame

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


@dataclass(frozen=True)
class Labelling:
    """`outcomes` is the whole table `loan_outcomes`: each loan is judged beside the others."""

    outcomes: pd.DataFrame
    settings: Settings
    as_of: date

    def optional(self, name: str, default: object) -> pd.Series:
        """A column that a project's own `loan_outcomes.sql` may lack."""
        return self.outcomes.get(name, pd.Series(default, self.outcomes.index))

    @cached_property
    def ending(self) -> pd.Series:
        return self.optional("ending", None)

    @cached_property
    def is_sold(self) -> Flags:
        return self.ending.isin(["sold"]).to_numpy()

    @cached_property
    def has_rows(self) -> Flags:
        return self.outcomes["has_performance"].to_numpy(bool) | self.settings.labels.from_closings

    @property
    def starts_blank(self) -> Flags:
        return self.optional("starts_blank", False).to_numpy(bool)

    @cached_property
    def booked(self) -> Flags:
        return self.histories.booked(self.has_rows, self.outcomes[VINTAGE])

    @cached_property
    def histories(self) -> LoanHistories:
        build = closing_histories if self.settings.labels.from_closings else loan_histories
        return build(self.outcomes, self.as_of)

    @cached_property
    def departures(self) -> Departures:
        loans = self.histories
        vintage = month_numbers(self.outcomes[VINTAGE])
        # A loan that starts late has no label, so it stands for nobody.
        last = np.where(loans.starts_late, np.nan, np.fmax(loans.last_mob, loans.written_off_mob))
        marks = [self.optional(f"months_over_{dpd}", 0) for dpd in (0, 30, 60)]
        return Departures(
            pd.factorize(vintage * 2**16 + loans.age)[0],
            as_floats(self.outcomes["weight"], "weight"),
            last,
            loans.censored & (last < np.minimum(loans.age, loans.horizon)),
            np.array(marks, dtype=np.int64),
        )

    def final_mob(self, dpd: int | None) -> Floats:
        """When each loan passed the threshold, or was written off."""
        written_off = self.histories.written_off_mob
        if dpd is None:
            return written_off
        return np.fmin(as_floats(self.optional(f"first_mob_dpd{dpd}", np.nan), "mob"), written_off)

    def is_past_the_data(self, label: Label) -> bool:
        return self.settings.labels.from_panel and (label.mob or 0) > self.histories.horizon

    @cached_property
    def stand_ins(self) -> dict[str, StandIns]:
        labels = self.settings.labels
        found: dict[str, StandIns] = {}
        for dpd in {label.dpd for label in labels.all}:
            by_mob = self.departures.stand_ins(self.final_mob(dpd), labels.mobs or [0])
            found |= {x.name: by_mob[x.mob or 0] for x in labels.all if x.dpd == dpd}
        return found

    @cached_property
    def labels(self) -> pd.DataFrame:
        outcomes = self.outcomes
        columns = {ID: outcomes[ID], VINTAGE: outcomes[VINTAGE]}
        columns |= {"booked": self.booked, "age": self.histories.age}
        for label in self.settings.labels.all:
            factor, _, void = self.stand_ins[label.name]
            columns[label.name] = np.where(void, np.nan, self._label(label))
            columns[stand_in(label.name)] = factor
        return pd.DataFrame(columns, copy=False)

    def _label(self, label: Label) -> Floats:
        histories, options = self.histories, self.settings.labels
        if label.mob is None:
            outcome = self.outcomes["outcome"]
            known = outcome.isin(["bad", "good"]).to_numpy() & (histories.age >= 0)
            return np.where(known, outcome.isin(["bad"]), np.nan)
        rule = bad_rule(label.dpd, self.settings)
        if options.from_closings:
            return histories.label(histories.last_dpd, label.mob, rule)
        worst_dpd = as_floats(self.outcomes[f"worst_dpd_mob{label.mob}"], label.name)
        if options.dpd_columns:
            return np.where(histories.age < label.mob, np.nan, rule.label(worst_dpd))
        return histories.label(worst_dpd, label.mob, rule)


def labelled(
    loan_outcomes: Table, settings: Settings, as_of: date, ids: pd.Series | None = None
) -> Labelling:
    """By vintage and id, or in the order of `ids`. A run's stages share its arrays: alter none."""

    def label_all() -> Labelling:
        labelling = Labelling(loan_outcomes.frame(by=[VINTAGE, ID]), settings, as_of)
        assert len(labelling.labels) == len(labelling.outcomes)  # worked out here, once
        return labelling

    shared = loan_outcomes.once((settings.digest("labels"), as_of), label_all)
    if ids is not None and not same_ids(ids, shared.outcomes[ID]):
        outcomes = to_frame(matched(loan_outcomes.arrow(), ids, loan_outcomes.name))
        return Labelling(outcomes, settings, as_of)
    own = Labelling(shared.outcomes, settings, as_of)
    vars(own).update(vars(shared), settings=settings)  # each stage sees its own sections
    return own


def loan_histories(outcomes: pd.DataFrame, as_of: date) -> LoanHistories:
    """`outcomes` is the table `loan_outcomes`. A status is believed over the shape of the rows."""
    ages = month_number(as_of) - month_numbers(outcomes["booking_month"])
    spans = ("first_mob", "last_mob", "last_dpd", "written_off_mob")
    first, last, last_dpd, written_off = (as_floats(outcomes[name], name) for name in spans)
    ending = outcomes.get("ending", pd.Series(None, outcomes.index, "str"))
    repaid, sold, is_open = (ending.isin([how]).to_numpy() for how in ("repaid", "sold", "open"))
    last_dpd = np.where(repaid, 0.0, last_dpd)
    in_trouble = (last_dpd > 0) | ~np.isnan(written_off)
    horizon = end_of_data(ages, last, repaid | sold | in_trouble)
    censored = sold | (is_open & ~in_trouble)
    return LoanHistories(ages, first, last, last_dpd, written_off, censored, horizon)


def closing_histories(outcomes: pd.DataFrame, as_of: date) -> LoanHistories:
    """Closing dates as if they were a panel: a loan is up to date until it ends."""
    ages = month_number(as_of) - month_numbers(outcomes["booking_month"])
    closed = as_floats(outcomes["closed_mob"], "closed_mob")
    bad, sold = (outcomes["outcome"].isin([how]).to_numpy() for how in ("bad", "sold"))
    first = np.where((bad & np.isnan(closed)) | (ages < 0), np.nan, 0.0)
    last = first + np.fmin(closed, np.where(sold & np.isnan(closed), 0, ages))
    return LoanHistories(ages, first, last, first, np.where(bad, closed, np.nan), sold)


def loan_labels(outcomes: pd.DataFrame, settings: Settings, as_of: date) -> pd.DataFrame:
    """For each row of `loan_outcomes`: `booked`, `age`, and each label with its `stand_in`."""
    return Labelling(outcomes, settings, as_of).labels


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
