"""What each cut-off would make of today's applicants, at today's level of risk."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, ndtri

from credit_assets.errors import InputError
from credit_assets.methods.division import ratio
from credit_assets.methods.inputs import (
    Floats,
    as_bad_flags,
    as_floats,
    as_pandas,
    as_weights,
    in_range,
    table_with,
)
from credit_assets.methods.metrics.calibration import jeffreys_interval
from credit_assets.methods.metrics.cutoffs import MIN_RANDOM_APPROVALS, ODDS_BAND
from credit_assets.methods.metrics.tally import as_flags, as_scores, band_starts, distinct
from credit_assets.methods.strategy.curve import (
    Z_95,
    RiskCurve,
    between,
    ends,
    mean_log_odds,
    normal_draws,
    shift_to,
)
from credit_assets.methods.strategy.profit import LoanEconomics, offered

_FLAGS = ("rejected", "random_approval", "knock_out")
_RANGE = ("", "_low", "_high")


class RejectBand(NamedTuple):
    """The rejects' odds of bad, as a multiple of the inferred odds."""

    factor: float
    low: float
    high: float
    basis: str  # "random approvals" or "assumption"
    random_approvals: int


class CutoffOutlook:
    """Approval rates, bad rates and profit by cut-off, each with a 95% range.

    `loans` are held-out loans with `points` and `bad`; `applicants` are the recent ones, with
    `points`. Either may have `weight` and `random_approval`, the loans a `vintage`, and the
    applicants `rejected` and `knock_out`. A row with `repeats` stands for so many alike.

    The loans give a curve of risk by points. The rejects lie above it by what the random approvals
    show. With too few of those, they are held to `reject_bad_rate`, the inferred rate of
    `past_rejects` (by default, of the applicants' own), within `odds_band`. The whole curve then
    moves until the approved applicants' rate is `forecast`: a rate and the ends of its 95% range.
    A range holds the doubt about all three, and the luck of the applicants themselves.

    >>> loans = pd.DataFrame({"points": [500, 600] * 500, "bad": [1, 0] * 100 + [0, 0] * 400})
    >>> outlook = CutoffOutlook(loans, loans, forecast=(0.2, 0.18, 0.22))
    >>> outlook.table([500])[["approval_rate", "bad_rate"]].round(2)
       approval_rate  bad_rate
    0            1.0       0.2
    """

    def __init__(
        self,
        loans: pd.DataFrame,
        applicants: pd.DataFrame,
        *,
        forecast: tuple[float, float, float] | None = None,
        reject_bad_rate: float | None = None,
        past_rejects: pd.DataFrame | None = None,
        odds_band: tuple[float, float] = ODDS_BAND,
    ) -> None:
        in_range(odds_band[0], "odds_band[0]", 0, 1, brackets="(]")
        in_range(odds_band[1], "odds_band[1]", 1)
        loans, applicants = table_with(loans, ["bad"], "loans"), as_pandas(applicants)
        known = _read(loans, "loans").assign(bad=as_bad_flags(loans["bad"], "bad"))
        known, random = known[known["weight"] > 0], np.random.default_rng(0)
        self._applicants, self._rows = applicants, _read(applicants, "applicants")
        grouped = self._rows.groupby(["points", *_FLAGS], as_index=False)
        self._cell = grouped.ngroup().to_numpy()
        self.cells = cells = grouped[["weight", "squares"]].sum()
        self._points, self._weight = cells["points"].to_numpy(), cells["weight"].to_numpy()
        self._open, self._rejected = ~cells["knock_out"].to_numpy(), cells["rejected"].to_numpy()

        rejects = self._rows[self._rows["rejected"]]
        if past_rejects is not None and len(past_rejects):
            rejects = _read(past_rejects, "past_rejects")
        rejects = rejects[~rejects["knock_out"] & (rejects["weight"] > 0)]
        middle = rejects if len(rejects) else known
        centre = float(np.average(middle["points"], weights=middle["weight"]))
        self._curve = RiskCurve.fit(known, centre, random)

        as_reject = self._rejected | cells["random_approval"].to_numpy()
        log_odds = self._curve.log_odds(self._points, as_reject)
        self.band: RejectBand | None = None
        if len(rejects):
            tested = int(known["repeats"] @ known["random_approval"])
            self.band, shift = self._rejects(rejects, tested, reject_bad_rate, odds_band, random)
            log_odds += shift * as_reject
        self._level = 0.0
        if forecast is not None and self._weight[~self._rejected].any():
            rate, lower, upper = as_floats(forecast, "forecast")
            if not 0 <= lower <= rate <= upper <= 1:
                raise InputError(
                    "forecast must be a rate, then its lower and its upper end, all between 0 and "
                    "1, as in (0.09, 0.07, 0.11)."
                )
            rate, lower, upper = logit(np.clip([rate, lower, upper], 1e-6, 1 - 1e-6))
            booked = log_odds[:, ~self._rejected], self._weight[~self._rejected]
            shift = shift_to(between(lower, rate, upper, random), *booked)
            log_odds, self._level = log_odds + shift, float(shift[0, 0])

        self._log_odds, self.rates = log_odds, expit(log_odds[0])
        count = np.nan_to_num(ratio(self._weight**2, cells["squares"].to_numpy())).round().clip(1)
        luck = random.binomial(count.astype(np.int64), expit(log_odds[1:])) / count
        self._bads = np.vstack([self.rates, luck]) * self._weight

    @property
    def odds_today(self) -> float:
        """Today's odds of bad, as a multiple of the held-out loans' at the same score."""
        return float(np.exp(self._level))

    @property
    def matching_cutoff(self) -> float:
        """The cut-off whose approval rate is nearest to the lender's own."""
        return cutoff_for(self.cells)

    def table(self, cutoffs: int | ArrayLike = 20, profits: Floats | None = None) -> pd.DataFrame:
        """A row for each cut-off, strictest first. `profits` adds the profit and its range.

        `cutoffs` is a list of points, or how many to space evenly by approval rate.
        """
        chosen = self.spaced(cutoffs) if np.ndim(cutoffs) == 0 else as_floats(cutoffs, "cutoffs")  # type: ignore[arg-type]
        chosen = np.unique(chosen)[::-1]
        book = self._book(self._taken(chosen), profits)
        return pd.DataFrame({"cutoff": chosen, "approval_rate": book.pop("share"), **book})

    def spaced(self, count: int) -> Floats:
        scores, codes = np.unique(self._points, return_inverse=True)
        weights = np.bincount(codes, self._weight * self._open).astype(float)
        return scores[band_starts(weights, count)]

    def swap_set(self, cutoff: float, profits: Floats | None = None) -> pd.DataFrame:
        """The lender's decisions against the cut-off's: four groups, then the two whole books."""
        before, after = ~self._rejected, self._taken(np.array([cutoff]))[:, 0]
        groups = {
            "kept": before & after,
            "swapped out": before & ~after,
            "swapped in": ~before & after,
            "still rejected": ~before & ~after,
            "approved now": before,
            "approved at the cut-off": after,
        }
        book = self._book(np.column_stack(list(groups.values())), profits)
        return pd.DataFrame({"group": list(groups), **book}).drop(columns="rejected_share")

    def log_odds_of(self, loans: pd.DataFrame) -> Floats:
        """Of any booked loans, each at its vintage's level, or else at today's."""
        rows = _read(loans, "loans")
        codes, vintages = pd.factorize(rows["vintage"])
        levels = np.nan_to_num(self._curve.levels(vintages)[0], nan=self._level)
        return self._curve.log_odds(rows["points"], rows["random_approval"], True) + levels[codes]

    def profits(self, economics: LoanEconomics, cost_of_funds: float = 0) -> Floats:
        """Draws for `table` and `best_cutoff`, from the applicants' `amount`, `term` and `rate`."""
        offers = offered(self._applicants, self._rows["points"].to_numpy(), self._rows["rejected"])
        offers = offers.assign(cell=self._cell).join(self._rows[["weight", "squares"]])
        noise = normal_draws(np.random.default_rng(1), len(self.cells) + 1)
        return economics.profits(offers, self._log_odds, noise, cost_of_funds)

    def best_cutoff(self, profits: Floats) -> float | None:
        """The one whose profit is highest at the low end of its range; None if all may lose."""
        scores = np.unique(self._points)[::-1]
        _, cautious, _ = ends(profits @ self._taken(scores))
        return float(scores[cautious.argmax()]) if cautious.max() > 0 else None

    def _taken(self, cutoffs: Floats) -> NDArray[np.bool_]:
        return (self._points[:, None] >= cutoffs) & self._open[:, None]

    def _book(self, taken: NDArray[np.bool_], profits: Floats | None) -> dict[str, Floats]:
        weight = self._weight @ taken
        book = {
            "share": weight / self._weight.sum(),
            "weight": weight,
            "rejected_share": ratio((self._weight * self._rejected) @ taken, weight),
        }
        for end, bads in zip(_RANGE, ends(self._bads @ taken), strict=True):
            book[f"bad_rate{end}"] = ratio(bads, weight)
        if profits is not None:
            book |= zip((f"profit{end}" for end in _RANGE), ends(profits @ taken), strict=True)
        return book

    def _rejects(
        self,
        rejects: pd.DataFrame,
        tested: int,
        inferred_rate: float | None,
        odds_band: tuple[float, float],
        random: np.random.Generator,
    ) -> tuple[RejectBand, Floats]:
        """The band, and by draw what it adds to the curve's log-odds for a reject."""
        by_score, by_month = (rejects.groupby(key)["weight"].sum() for key in ("points", "vintage"))
        weight, shares = by_score.to_numpy(), by_month.to_numpy() / by_month.sum()
        level = (np.nan_to_num(self._curve.levels(by_month.index)) @ shares)[:, None]
        as_loans, as_rejects = (
            self._curve.log_odds(by_score.index, np.full(len(weight), flag)) + level
            for flag in (False, True)
        )
        if inferred_rate is None:
            inferred = mean_log_odds(as_loans, weight)
        else:
            in_range(inferred_rate, "reject_bad_rate", 0, 1)
            inferred = np.full(len(level), logit(np.clip(inferred_rate, 1e-4, 1 - 1e-4)))
        if tested >= MIN_RANDOM_APPROVALS:
            factor, low, high = np.exp(ends(mean_log_odds(as_rejects, weight) - inferred[0]))
            band = RejectBand(float(factor), float(low), float(high), "random approvals", tested)
            return band, np.zeros_like(level)
        low, high = odds_band
        wanted = inferred + between(np.log(low), 0, np.log(high), random)
        return RejectBand(1, low, high, "assumption", tested), shift_to(wanted, as_rejects, weight)


def cutoff_for(applicants: pd.DataFrame, share: float | None = None) -> float:
    """The cut-off that passes nearest to this share of the weight, or else to that not rejected."""
    weight = applicants["weight"].to_numpy()
    wanted = weight @ ~applicants["rejected"] if share is None else share * weight.sum()
    scores, codes = distinct(applicants["points"].to_numpy(float))
    passing = np.bincount(codes, weight * ~applicants["knock_out"])[::-1].cumsum()[::-1]
    return float(scores[np.abs(passing - wanted).argmin()])


def pooled_forecast(rows: pd.DataFrame, confidence: float = 0.9) -> tuple[float, float, float]:
    """Some rows of a vintage forecast as one rate, with its 95% range.

    Their errors are taken to move together, apart from the luck of each one's open loans. The luck
    of all the loans is added, since even matured vintages only estimate the level of risk.
    """
    loans, each = rows["loans"].sum(), rows["forecast"]
    rate, z = np.average(each, weights=rows["loans"]), ndtri(0.5 + confidence / 2)
    luck = (each - rows["observed_so_far"].fillna(0)).clip(0) * (1 - each) / rows["loans"].clip(1)
    variances = (((rows[end] - each) / z) ** 2 for end in ("lower", "upper"))
    below, above = (
        Z_95 * np.average(np.sqrt(np.maximum(whole - luck, whole / 4)), weights=rows["loans"])
        for whole in variances
    )
    by_luck = jeffreys_interval(np.array(rate), loans)
    low, high = rate - np.hypot(below, rate - by_luck[0]), rate + np.hypot(above, by_luck[1] - rate)
    # With no bad at all, half of one stands in: a rate of nought has no odds to move.
    rate = np.clip(rate, 0.5 / (loans + 1), 1 - 0.5 / (loans + 1))
    return float(rate), float(np.clip(low, rate / 20, rate)), float(np.clip(high, rate, 1))


def _read(frame: pd.DataFrame, what: str) -> pd.DataFrame:
    frame = table_with(frame, ["points"], what)
    if not (rows := len(frame)):
        raise InputError(f"{what} has no rows.")
    points = as_scores(frame["points"], rows, "points")
    if not (np.isfinite(points) & (points == points.round())).all():
        raise InputError(f"The points of {what} must be whole numbers. Round them first.")
    weight, repeats = (as_weights(frame.get(name), rows, name) for name in ("weight", "repeats"))
    columns: Mapping[str, object] = {
        "points": points,
        "repeats": repeats,
        "weight": weight * repeats,
        "squares": weight**2 * repeats,
        "vintage": frame["vintage"].to_numpy() if "vintage" in frame else 0,
        **{name: as_flags(frame.get(name), rows, name) for name in _FLAGS},
    }
    return pd.DataFrame(columns)
