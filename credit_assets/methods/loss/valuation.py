"""Each open loan's chances of default and expected losses, and the book's coming twelve months."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from credit_assets.methods.forecast.loans import Codes, sums
from credit_assets.methods.inputs import Floats
from credit_assets.methods.loss.contracts import Contracts, share_owed
from credit_assets.methods.loss.hazards import NODES, Hazards
from credit_assets.methods.loss.lives import DEFAULT_DPD, Lives
from credit_assets.methods.loss.run_off import YEAR, Curves, RunOff, Scenario
from credit_assets.methods.loss.severity import Severity
from credit_assets.methods.ridge import one_thread

OUTLOOK = ("balance", "balance_in_arrears", "write_offs")
_STAGE_2_DPD = 30
_STAGE_2_PD_MULTIPLE = 2
_USUALLY_BEHIND = 2  # the instalments that a loan in arrears still owes beyond its schedule


class ModelLoans(NamedTuple):
    """Loans that owe 1 today, each of one kind of a `RunOff` and at a whole per cent a year.

    A real loan is a `mix` of the four around its own risk and rate, so only these few are followed
    month by month.
    """

    mix: csr_array  # by real loan and model loan
    kind: Codes
    term: Codes
    rate: Floats
    paid: Codes  # instalments so far

    def owed(self, paid: Codes | Floats) -> Floats:
        """By model loan, after each number of instalments."""
        term, rate = self.term[:, None], self.rate[:, None]
        return share_owed(paid, term, rate) / share_owed(self.paid[:, None], term, rate)


class Valuation:
    """Arrays are by loan, and zero for one that has closed.

    `remaining` is by scenario too. `outlook` holds the `OUTLOOK` by scenario, group and month, and
    `covariance` that of the logarithms of the cohorts' losses, which the coefficients' doubt gives.
    `luck` is the variance of a loan's loss, and `most` what it can owe at a write-off.
    """

    def __init__(
        self,
        contracts: Contracts,
        lives: Lives,
        severity: Severity,
        lag: int,
        scenarios: Sequence[Scenario],
        group: Codes,
        as_of: int,
    ) -> None:
        self.contracts, self.lives, self.severity, self.lag = contracts, lives, severity, lag
        self.scenarios, self.group, loans = scenarios, group, len(group)
        self.weights = np.array([scenario.weight for scenario in scenarios])
        self.remaining = np.zeros((len(scenarios), loans))
        self.pd_12m, self.pd_lifetime, self.ecl_12m, self.ecl_lifetime = np.zeros((4, loans))
        self.luck, self.most, self._pd_at_booking = np.zeros((3, loans))
        self.outlook = np.zeros((len(OUTLOOK), len(scenarios), group.max() + 1, YEAR))
        scheduled = contracts.owed(lives.seen - lives.behind)
        self.balance = np.where(np.isnan(lives.balance), scheduled, lives.balance) * lives.is_open
        self.cohort: Codes = np.zeros(loans, dtype=np.int64)
        self.covariance: Floats = np.zeros((1, 1))
        if lives.is_open.any():
            with one_thread():
                self._value(Hazards(contracts, lives, as_of), as_of)

        days = lives.states.first_days[lives.behind]
        in_default = days > DEFAULT_DPD
        self.pd_12m[in_default] = self.pd_lifetime[in_default] = 1
        self.ecl_12m[in_default] = self.ecl_lifetime[in_default]
        # Past its term, nothing was expected of a loan.
        worse = self.pd_lifetime > _STAGE_2_PD_MULTIPLE * self._pd_at_booking + 1e-9
        self.stage = np.select([in_default, worse | (days > _STAGE_2_DPD)], [3, 2], 1)

    def _value(self, hazards: Hazards, as_of: int) -> None:
        book, lives, is_open = hazards.book, self.lives, self.lives.is_open
        models = hazards.chain.model, hazards.repayment
        gradients = [np.zeros((len(book.start), model.size)) for model in models]
        for cohort, members in enumerate(book.members):
            if not (rows := members[is_open[members]]).size:
                continue
            state = book.state[min(int(book.seen[cohort]) + 1, len(book.state) - 1), rows]
            # A loan that the chain has let go of, but that is still open, is as its last row says.
            state = np.where(
                book.states.at_risk[state], state, book.states.next[0, lives.behind[rows]]
            )
            term, terms = pd.factorize(self.contracts.term[rows], sort=True)
            start, starts = pd.factorize(state, sort=True)
            run_off = RunOff(hazards, cohort, terms, starts, as_of, self.lag)
            loans = _model_loans(
                run_off, hazards.position[rows], self.contracts.rate[rows], term, start
            )
            gradients[0][cohort], gradients[1][cohort] = self._value_cohort(run_off, rows, loans)
        self.cohort, self.luck = book.cohort, self.luck * hazards.chain.dispersion
        self.covariance = np.full((1, 1), self.severity.doubt**2) + sum(
            rows @ model.covariance @ rows.T for rows, model in zip(gradients, models, strict=True)
        )

    def _value_cohort(
        self, run_off: RunOff, rows: Codes, loans: ModelLoans
    ) -> tuple[Floats, Floats]:
        """Fill in the figures of the loans in `rows`, and give their loss's `sensitivity`."""
        curves = run_off.curves(self.scenarios)
        defaults = (
            curves.default[0].sum(axis=1),
            curves.default[0] @ (run_off.ahead <= YEAR),
            run_off.default_expected_at_booking().repeat(len(run_off.starts)),
        )
        by_loan = loans.mix @ np.column_stack(defaults)[loans.kind]
        self.pd_lifetime[rows], self.pd_12m[rows], self._pd_at_booking[rows] = by_loan.T

        missed = run_off.missed_at_write_off()[loans.kind] if self.lives.has_arrears else self.lag
        at_risk = self._owed(loans, run_off.steps - missed)
        self._price(rows, loans, curves, at_risk, run_off.ahead)
        owing = self.contracts.loans.weight[rows] * self.balance[rows]
        groups = self.outlook.shape[2]
        by_group = csr_array((owing, (self.group[rows], np.arange(len(rows)))), (groups, len(rows)))
        self._look_ahead(run_off, loans, curves, at_risk, by_group @ loans.mix)

        money = owing @ loans.mix
        of_term = (loans.term[:, None] == run_off.terms) * money[:, None]
        exposure = at_risk.T @ of_term / (of_term.sum(axis=0) + 1e-300)
        return run_off.sensitivity(sums(loans.kind, money, curves.default.shape[1]), exposure)

    def _owed(self, loans: ModelLoans, paid: Codes | Floats) -> Floats:
        """Instalments that are known to be paid stay paid."""
        return loans.owed(np.maximum(paid, loans.paid[:, None]) if self.lives.has_arrears else paid)

    def _price(
        self, rows: Codes, loans: ModelLoans, curves: Curves, at_risk: Floats, ahead: Codes
    ) -> None:
        loss = self.severity.lgd * at_risk
        discounted = loss * (1 + loans.rate[:, None] / 1200) ** -ahead.clip(0)
        chances = curves.write_off[:, loans.kind]
        of_year = np.tensordot(self.weights, curves.write_off_of_year, 1)[loans.kind]
        figures = (
            (np.tensordot(self.weights, chances, 1) * discounted).sum(axis=1),
            (of_year * discounted).sum(axis=1),
            at_risk[:, 0],
            (chances[0] * loss**2).sum(axis=1),
            *(chances * loss).sum(axis=2),
        )
        balance = self.balance[rows]
        lifetime, year, most, square, *remaining = (
            loans.mix @ np.column_stack(figures)
        ).T * balance
        self.ecl_lifetime[rows], self.ecl_12m[rows], self.most[rows] = lifetime, year, most
        self.remaining[:, rows] = remaining
        self.luck[rows] = square * balance * (1 + self.severity.scatter**2) - remaining[0] ** 2

    def _look_ahead(
        self, run_off: RunOff, loans: ModelLoans, curves: Curves, at_risk: Floats, money: csr_array
    ) -> None:
        """`money` is what each group holds of each model loan."""
        year = np.flatnonzero((run_off.ahead > 0) & (run_off.ahead <= YEAR))
        steps = run_off.steps[year]
        up_to_date, in_arrears, write_off = (
            chances[..., year][:, loans.kind]
            for chances in (curves.up_to_date, curves.in_arrears, curves.write_off)
        )
        on_time = up_to_date * self._owed(loans, steps) * (steps < loans.term[:, None])
        late = in_arrears * self._owed(loans, steps - _USUALLY_BEHIND)
        lost = write_off * self.severity.lgd * at_risk[:, year]
        for outlook, by_scenario in zip(self.outlook, (on_time + late, late, lost), strict=True):
            outlook[..., run_off.ahead[year] - 1] += [money @ each for each in by_scenario]


def _model_loans(
    run_off: RunOff, position: Floats, rate: Floats, term: Codes, start: Codes
) -> ModelLoans:
    """`position` lies among the nodes, and `term` and `start` are places in `run_off`'s."""
    node, whole = position.astype(np.int64), rate.astype(np.int64)
    riskier, dearer = position - node, rate - whole
    shape = (whole.max() + 2, NODES, len(run_off.terms), len(run_off.starts))
    corners = np.ravel_multi_index(([0, 0, 1, 1], [0, 1, 0, 1], [0] * 4, [0] * 4), shape)
    around = np.ravel_multi_index((whole, node, term, start), shape)[:, None] + corners
    shares = [r * n for r in (1 - dearer, dearer) for n in (1 - riskier, riskier)]
    place, used = pd.factorize(around.ravel(), sort=True)
    mix = csr_array(
        (np.column_stack(shares).ravel(), place, np.arange(0, place.size + 1, 4)),
        (len(rate), len(used)),
    )
    whole, _, term, start = np.unravel_index(used, shape)
    behind = run_off.hazards.book.states.latest[run_off.starts[start]]
    kind = used % np.prod(shape[1:])
    return ModelLoans(mix, kind, run_off.terms[term], whole * 1.0, run_off.seen - behind)
