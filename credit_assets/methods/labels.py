"""Labels from days past due: 1 for bad, 0 for good, and NaN where the outcome is not known."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from credit_assets.methods.inputs import Flags, Floats, one_of

OPERATORS = {">": np.greater, ">=": np.greater_equal, "<": np.less, "<=": np.less_equal}

# A first MOB is usual if more than this many loans start there for each at the commonest one.
USUAL_START_RATIO = 0.2
MAX_PENDING_SHARE = 0.1
MANY_STOP_SHARE, FEW_GO_ON_RATIO = 0.1, 0.05


@dataclass(frozen=True)
class BadRule:
    """A loan is bad when `days past due <operator> dpd`.

    `drop_grey` leaves out loans that were late but not bad: (0, dpd] under `>`, (0, dpd) under
    `>=`, and none under the other two.

    >>> BadRule(30, drop_grey=True).label(np.array([0, 30, 31, np.nan]))
    array([ 0., nan,  1., nan])
    """

    dpd: float
    operator: str = ">"
    drop_grey: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "operator", one_of(self.operator, OPERATORS, "The operator"))

    def is_bad(self, days: Floats) -> Flags:
        return OPERATORS[self.operator](days, self.dpd)

    def is_final(self, worst_days: Floats) -> Flags:
        """Whether the threshold is passed, so that no later month can change the label."""
        return worst_days > self.dpd if self.operator in (">", "<=") else worst_days >= self.dpd

    def label(self, days: Floats) -> Floats:
        bad = self.is_bad(days)
        unknown = np.isnan(days)
        if self.drop_grey and self.operator in (">", ">="):
            unknown |= (days > 0) & ~bad
        labels = bad.astype(np.float64)
        labels[unknown] = np.nan
        return labels


@dataclass(frozen=True)
class LoanHistories:
    """The span of each loan's performance rows, as they stood at one date.

    `age` is the months on book at that date. The others are NaN for a loan without such a row:
    its first and last MOB with a known state, its latest DPD, and the MOB of its write-off.
    `censored` marks those that were still open at their last row, and `horizon` is the MOB at which
    the rows end for everyone.

    The first loan below was repaid, the second stops in arrears, and the third is too young:

    >>> loans = LoanHistories(
    ...     age=np.array([9, 9, 5]),
    ...     first_mob=np.array([0.0, 0.0, 0.0]),
    ...     last_mob=np.array([4.0, 4.0, 5.0]),
    ...     last_dpd=np.array([0.0, 15.0, 60.0]),
    ...     written_off_mob=np.full(3, np.nan),
    ... )
    >>> loans.label(worst_dpd=np.array([0.0, 15.0, 60.0]), mob=6, rule=BadRule(30))
    array([ 0., nan, nan])
    """

    age: NDArray[np.integer]
    first_mob: Floats
    last_mob: Floats
    last_dpd: Floats
    written_off_mob: Floats
    censored: Flags | bool = False
    horizon: float = np.inf

    @cached_property
    def usual_first_mob(self) -> int:
        """The latest MOB at which a whole history starts: the end of the first run of common ones.

        Loans booked before the files begin have no say, however many they are.
        """
        reporting = ~np.isnan(self.first_mob)
        if not reporting.any():
            return 0
        first_mob, age = self.first_mob[reporting].astype(np.int64), self.age[reporting]
        earliest = first_mob.min()
        in_full_view = age - earliest <= (age - first_mob).max()
        starts = np.bincount(first_mob[in_full_view] - earliest)
        common = np.append(starts > USUAL_START_RATIO * starts.max(), False)
        return int(earliest + np.argmax(common[:-1] & ~common[1:]))

    @cached_property
    def starts_late(self) -> Flags:
        """Loans whose first months are missing, and may hide arrears."""
        return self.first_mob > self.usual_first_mob

    @property
    def is_whole(self) -> Flags:
        """Loans that have reported since their start, or are too young to have reported."""
        return (self.first_mob <= self.usual_first_mob) | (self.age < self.usual_first_mob)

    def take(self, rows: ArrayLike) -> Self:
        """Some of the loans, still judged by what is usual among all."""
        arrays = {
            name: v for name in self.__dataclass_fields__ if np.ndim(v := getattr(self, name))
        }
        part = replace(self, **{name: values[rows] for name, values in arrays.items()})
        vars(part)["usual_first_mob"] = self.usual_first_mob
        return part

    def booked(self, has_rows: Flags, vintage: ArrayLike) -> Flags:
        """False for a loan that is old enough to report and never has, though its vintage does."""
        codes, _ = pd.factorize(np.asarray(vintage))
        vintage_reports = np.bincount(codes, weights=has_rows) > 0
        return has_rows | ~vintage_reports[codes] | (self.age < self.usual_first_mob)

    def label(self, worst_dpd: Floats, mob: int, rule: BadRule) -> Floats:
        """The label at `mob`, given each loan's worst DPD up to and including that month."""
        worst_dpd = np.where(self.written_off_mob <= mob, np.inf, worst_dpd)
        cut_short = (self.last_mob < mob) & ((self.last_dpd > 0) | self.censored)
        labels = rule.label(worst_dpd)
        lost = cut_short & ~rule.is_final(worst_dpd)
        labels[(self.age < mob) | self.starts_late | lost | (mob > self.horizon)] = np.nan
        return labels


def end_of_data(age: NDArray[np.integer], last_mob: Floats, ended: Flags) -> float:
    """The MOB at which many loans' rows stop and hardly any go on; infinity if there is none.

    Loans that are known to have `ended`, or are in arrears, tell nothing of it.

    >>> end_of_data(np.array([20, 20, 20, 5]), np.array([12.0, 12, 7, 5]), np.zeros(4, bool))
    12.0
    """
    reporting = ~np.isnan(last_mob)
    last, age, ended = last_mob[reporting].astype(np.int64), age[reporting], ended[reporting]
    size = int(np.maximum(age, last).max(initial=0)) + 1
    stop = np.bincount(last[~ended & (age > last)], minlength=size)

    def beyond(mobs: NDArray[np.integer]) -> NDArray[np.integer]:
        return len(mobs) - np.bincount(np.maximum(mobs, 0), minlength=size).cumsum()

    cut = (stop > MANY_STOP_SHARE * beyond(age)) & (beyond(last[~ended]) < FEW_GO_ON_RATIO * stop)
    return float(cut.argmax()) if cut.any() else np.inf


def mature_months(
    vintage: NDArray[np.integer],
    age: NDArray[np.integer],
    labels: Floats,
    mob: int | None,
    as_of: int,
    through: int | None = None,
) -> NDArray[np.integer]:
    """The vintages in which at most a tenth of these booked loans still wait for their label.

    All are month numbers. For a label without a `mob`, `through` replaces that rule; for the others
    it can only shorten the list.
    """
    loans = np.bincount(vintage - (first := vintage.min(initial=as_of)))
    pending = np.bincount(vintage - first, np.isnan(labels) if mob is None else age < mob)
    declared = mob is None and through is not None
    settled = declared | (pending / np.maximum(loans, 1) <= MAX_PENDING_SHARE)
    months = first + np.flatnonzero((loans > 0) & settled)
    return months[months <= min(as_of, through or as_of)]
