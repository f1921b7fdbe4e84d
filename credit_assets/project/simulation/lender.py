"""The simulated lender's months, one at a time, so that only the booked loans stay in memory."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credit_assets.methods.inputs import in_range
from credit_assets.project.months import add_months, month_range
from credit_assets.project.simulation.applicants import decide, draw_applicants
from credit_assets.project.simulation.arrears import (
    CLOSED_EARLIER,
    LAST_MOB,
    LONGEST_LIFE,
    STATUSES,
    Arrears,
    Histories,
)
from credit_assets.project.simulation.money import Accounts, interest_rates

VINTAGES = month_range(date(2023, 1, 1), date(2025, 12, 1))
MOBS, DPDS = (3, 6, 12), (30, 90)
DEFAULT_SEED = 1
MIN_ROWS = 1000
_REPEAT_SHARE = 0.15
_NEVER_BOOKED_SHARE = 0.02
_CONTRACT = ("loan_amount", "term_months")


class Month(NamedTuple):
    """A month's applications with their truth, and that month's report on every open loan."""

    vintage: date
    applications: pa.Table
    performance: pa.Table
    truth: pa.Table


@dataclass(frozen=True)
class Simulation:
    rows: int
    seed: int = DEFAULT_SEED
    vintage_step: float = 0.1
    drift: float = 1.0
    random_approvals: float = 0.03
    arrears: Arrears = field(default_factory=Arrears)
    lifetime: bool = True

    def __post_init__(self) -> None:
        in_range(self.rows, "rows", MIN_ROWS, whole=True)
        in_range(self.seed, "seed", 0, whole=True)
        in_range(self.vintage_step, "vintage_step", 0)
        in_range(self.drift, "drift")
        in_range(self.random_approvals, "random_approvals", 0, 1)

    def months(self) -> Iterator[Month]:
        economy = np.random.default_rng([self.seed, len(VINTAGES)])
        effects = self.vintage_step * economy.standard_normal(len(VINTAGES)).cumsum()
        effects -= effects.mean()
        shocks = economy.standard_normal(len(VINTAGES) + LONGEST_LIFE)
        reported = LONGEST_LIFE if self.lifetime else LAST_MOB
        book: deque[tuple[pa.Array, Histories, Accounts | None]] = deque(maxlen=reported + 1)
        starts = self._first_rows()
        for index, vintage in enumerate(VINTAGES):
            rng = np.random.default_rng([self.seed, index])
            applications, risk = self._applications(
                rng, index, np.arange(*starts[index : index + 2])
            )
            risk += effects[index]
            histories = self.arrears.draw(rng, risk, shocks[index:])
            approved = pc.equal(applications["decision"], "approved").to_numpy()
            booked = approved & (rng.random(len(risk)) >= _NEVER_BOOKED_SHARE)
            ids = applications["application_id"].combine_chunks()
            truth = {
                "application_id": ids,
                "vintage": pa.repeat(vintage, len(risk)),
                "decision": applications["decision"],
                "booked": booked,
                "risk": risk,
                "vintage_effect": np.full(len(risk), effects[index]),
            }
            for mob in MOBS:
                for dpd in DPDS:
                    truth[f"mob{mob}_dpd{dpd}"] = histories.bad(mob, dpd).astype(np.int8)
            accounts, lives = None, histories.of(booked)
            if self.lifetime:
                # A stream of its own, so that the other columns don't depend on `lifetime`.
                rng = np.random.default_rng([self.seed, index, 1])
                rate = interest_rates(rng, applications["old_score"].to_numpy())
                amount, term = (applications[name].to_numpy()[booked] for name in _CONTRACT)
                lives = self.arrears.go_on(rng, lives, risk[booked], shocks[index:], term)
                accounts = Accounts(lives, amount, term, rate[booked])
                loss, last_mob = np.full((2, len(risk)), np.nan)
                loss[booked], last_mob[booked] = accounts.losses(rng), accounts.last_mob
                truth |= {
                    "closed_mob": last_mob,
                    "lifetime_loss": np.where(booked, np.nan_to_num(loss), np.nan),
                }
                recorded = np.where(index + last_mob < len(VINTAGES), loss, np.nan)
                applications = applications.append_column("interest_rate", pa.array(rate))
                applications = applications.append_column(
                    "net_loss", pa.array(recorded, from_pandas=True)
                )
            book.append((ids.filter(booked), lives, accounts))
            reports = [_report(*loans, len(book) - 1 - place) for place, loans in enumerate(book)]
            yield Month(vintage, applications, pa.concat_tables(reports), pa.table(truth))

    def _first_rows(self) -> NDArray[np.int64]:
        """Where each vintage starts, then the total. Volume grows, and peaks in spring."""
        index = np.arange(len(VINTAGES))
        volume = (1 + 0.008 * index) * (1 + 0.08 * np.sin(np.pi * index / 6))
        return np.round(self.rows * np.append(0, volume.cumsum()) / volume.sum()).astype(np.int64)

    def _applications(
        self, rng: np.random.Generator, index: int, numbers: NDArray[np.int64]
    ) -> tuple[pa.Table, NDArray[np.float64]]:
        rows, years = len(numbers), index / 12
        returning = rng.random(rows) < _REPEAT_SHARE
        customers = np.where(returning, rng.integers(0, numbers + 1), numbers)
        vintage = VINTAGES[index]
        days = np.sort(rng.integers(0, (add_months(vintage, 1) - vintage).days, rows))
        form, risk = draw_applicants(rng, customers, self.seed, self.drift, years)
        columns = {
            "application_id": _keys("A", numbers),
            "customer_id": _keys("C", customers),
            "application_date": np.datetime64(vintage) + days,
            **form,
            **decide(rng, form, years, self.random_approvals),
        }
        return pa.table(columns), risk


def _keys(prefix: str, numbers: NDArray[np.int64]) -> pa.Array:
    digits = pc.ascii_lpad(pa.array(numbers + 1).cast(pa.string()), 8, "0")
    return pc.binary_join_element_wise(prefix, digits, "")


def _report(ids: pa.Array, histories: Histories, accounts: Accounts | None, mob: int) -> pa.Table:
    reporting = histories.status[mob] != CLOSED_EARLIER
    return pa.table(
        {
            "application_id": ids.filter(reporting),
            "mob": np.full(reporting.sum(), mob, dtype=np.int16),
            "dpd": histories.dpd[mob, reporting],
            "status": pa.array(STATUSES).take(histories.status[mob, reporting]),
        }
        | ({"balance": accounts.balance(mob)[reporting]} if accounts else {})
    )


@dataclass(frozen=True)
class SimulatedLender:
    """What the lender's files hold up to December 2025, and the truth that they don't show.

    `truth` is row-aligned with `applications`. It holds every applicant's six labels as they would
    turn out if the loan were booked and its window had passed, `risk` (the true shift in the
    log-odds of a missed payment) and the `vintage_effect` that is part of it. A booked loan also
    has its `closed_mob` and `lifetime_loss`, however far in the future they lie.
    """

    applications: pd.DataFrame
    performance: pd.DataFrame
    truth: pd.DataFrame


def simulate_lender(
    rows: int = 30_000, seed: int = DEFAULT_SEED, **options: Any
) -> SimulatedLender:
    """Simulate `rows` applications over the 36 vintages from January 2023.

    The options are `vintage_step` (the standard deviation, in log-odds, of a step in the hidden
    random walk across vintages), `drift` (0 for none), `random_approvals` (the share of the score's
    rejects that are approved all the same), `arrears` (an `Arrears`) and `lifetime` (False for a
    panel that stops at MOB 12, and no rates, balances or losses).

    >>> lender = simulate_lender(2000, seed=1)
    >>> len(lender.applications), lender.truth["vintage"].nunique()
    (2000, 36)
    """
    _, *tables = zip(*Simulation(rows, seed, **options).months(), strict=True)
    return SimulatedLender(
        *(pa.concat_tables(parts).to_pandas(date_as_object=False) for parts in tables)
    )
