"""Each open loan's chances of default and expected losses, and the book's coming twelve months."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from credit_assets.methods.forecast.loans import Codes, sums
from credit_assets.methods.inputs import Floats
from credit_assets.methods.loss.hazards import NODES, Hazards
from credit_assets.methods.loss.lives import DEFAULT_DPD, Contracts, Lives
from credit_assets.methods.loss.run_off import YEAR, RunOff, Scenario
from credit_assets.methods.loss.severity import Severity
from credit_assets.methods.ridge import one_thread

OUTLOOK = ("balance", "balance_in_arrears", "write_offs")
_STAGE_2_DPD = 30
_STAGE_2_PD_MULTIPLE = 2
_USUALLY_BEHIND = 2  # the instalments that a loan in arrears still owes beyond its schedule
_CHUNK = 2048  # loans at a time, so that their months stay in the processor's cache


class Valuation:
    """Arrays are by loan, and zero for one that has closed.

    `remaining` is by scenario too. `outlook` holds the `OUTLOOK` by scenario, group and month, and
    `covariance` that of the logarithms of the cohorts' losses, which the coefficients' doubt gives.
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
        self.remaining = np.zeros((len(scenarios), loans))
        self.pd_12m, self.pd_lifetime, self.ecl_12m, self.ecl_lifetime = np.zeros((4, loans))
        self.luck, self.most, self._pd_at_booking = np.zeros((3, loans))
        self.outlook = np.zeros((len(OUTLOOK), len(scenarios), group.max() + 1, YEAR))
        self._paid = lives.seen - lives.behind
        scheduled = contracts.owed(self._paid)
        self.balance = np.where(np.isnan(lives.balance), scheduled, lives.balance) * lives.is_open
        self._scale = self.balance / np.maximum(scheduled, 1e-300)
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
        book, lives = hazards.book, self.lives
        models = hazards.chain.model, hazards.repayment
        gradients = [np.zeros((len(book.start), model.size)) for model in models]
        hidden = 0 if lives.has_arrears else self.lag
        for cohort in np.unique(book.cohort[lives.is_open]):
            rows = book.members[cohort][lives.is_open[book.members[cohort]]]
            state = book.state[min(int(book.seen[cohort]) + 1, len(book.state) - 1), rows]
            # A loan that the chain has let go of, but that is still open, is as its last row says.
            state = np.where(
                book.states.at_risk[state], state, book.states.next[0, lives.behind[rows]]
            )
            terms, term = np.unique(self.contracts.term[rows], return_inverse=True)
            starts, start = np.unique(state, return_inverse=True)
            run_off = RunOff(hazards, cohort, terms, starts, as_of, hidden)
            gradients[0][cohort], gradients[1][cohort] = self._value_cohort(
                run_off, rows, term, start
            )
        self.cohort, self.luck = book.cohort, self.luck * hazards.chain.dispersion
        self.covariance = np.full((1, 1), self.severity.doubt**2) + sum(
            rows @ model.covariance @ rows.T for rows, model in zip(gradients, models, strict=True)
        )

    def _value_cohort(
        self, run_off: RunOff, rows: Codes, term: Codes, start: Codes
    ) -> tuple[Floats, Floats]:
        terms, starts = len(run_off.terms), len(run_off.starts)
        node, above = np.divmod(run_off.hazards.position[rows], 1)
        kind = (node.astype(np.int64) * terms + term) * starts + start
        # Each loan is a mix of two kinds, which differ only in their node.
        mix = csr_array(
            (
                np.column_stack([1 - above, above]).ravel(),
                np.column_stack([kind, kind + terms * starts]).ravel(),
                np.arange(0, 2 * len(rows) + 1, 2),
            ),
            (len(rows), NODES * terms * starts),
        )
        curves = run_off.curves(self.scenarios)
        self.pd_lifetime[rows] = mix @ curves.default[0].sum(axis=1)
        self.pd_12m[rows] = mix @ (curves.default[0] @ (run_off.ahead <= YEAR))
        self._pd_at_booking[rows] = mix @ run_off.default_expected_at_booking().repeat(starts)

        weights = np.array([scenario.weight for scenario in self.scenarios])
        of_year = np.tensordot(weights, curves.write_off_of_year, 1)
        stacked = np.concatenate([*curves.write_off, of_year], axis=1)
        year = np.flatnonzero((run_off.ahead > 0) & (run_off.ahead <= YEAR))
        coming = np.stack([curves.up_to_date, curves.in_arrears, curves.write_off])[..., year]
        weight, exposure = self.contracts.loans.weight[rows], np.zeros((len(run_off.steps), terms))
        for first in range(0, len(rows), _CHUNK):
            part = slice(first, first + _CHUNK)
            some, kinds = rows[part], mix[part]
            at_risk = self._owed(some, run_off.steps - self.lag)
            chances = (kinds @ stacked).reshape(len(some), len(weights) + 1, -1)
            self._price(some, chances, self.severity.lgd * at_risk, run_off.ahead, weights)
            exposure += at_risk.T @ (np.eye(terms)[term[part]] * weight[part, None])
            self._look_ahead(
                some, kinds, coming, run_off.steps[year], at_risk[:, year], run_off.ahead[year] - 1
            )
        money = weight * self.balance[rows]
        return run_off.sensitivity(money @ mix, exposure / (sums(term, money, terms) + 1e-300))

    def _owed(self, rows: Codes, paid: Codes) -> Floats:
        """By loan, what it would owe after each number of instalments."""
        if self.lives.has_arrears:  # those already paid stay paid
            paid = np.maximum(paid[:, None], self._paid[rows])
        else:
            paid = paid[:, None]
        return np.ascontiguousarray((self.contracts.owed(paid, rows) * self._scale[rows]).T)

    def _price(
        self, rows: Codes, chances: Floats, loss: Floats, ahead: Codes, weights: Floats
    ) -> None:
        """`chances` are by loan, scenario and step, with the year's defaults as a last scenario."""
        plain, discounted = expected_loss(chances, loss, self.contracts.rate[rows], ahead)
        self.remaining[:, rows], self.most[rows] = plain[:, :-1].T, loss[:, 0] / self.severity.lgd
        self.ecl_lifetime[rows], self.ecl_12m[rows] = (
            discounted[:, :-1] @ weights,
            discounted[:, -1],
        )
        square = np.einsum("lh,lh,lh->l", chances[:, 0], loss, loss)
        self.luck[rows] = square * (1 + self.severity.scatter**2) - plain[:, 0] ** 2

    def _look_ahead(
        self,
        rows: Codes,
        kinds: csr_array,
        coming: Floats,
        steps: Codes,
        at_risk: Floats,
        months: Codes,
    ) -> None:
        """Money is summed by group and kind first, since loans of one kind share their chances."""
        on_time = self._owed(rows, steps) * (steps < self.contracts.term[rows, None])
        amounts = on_time, self._owed(rows, steps - _USUALLY_BEHIND), self.severity.lgd * at_risk
        count, loan = kinds.shape[1], np.arange(len(rows)).repeat(2)
        cells, cell = np.unique(self.group[rows][loan] * count + kinds.indices, return_inverse=True)
        weight = kinds.data * self.contracts.loans.weight[rows][loan]
        summing = csr_array((weight, (cell, loan)), (len(cells), len(rows)))
        group, kind = np.divmod(cells, count)
        money = np.array([summing @ each for each in amounts])[:, None] * coming[:, :, kind]
        money[0] += money[1]
        groups, first = np.unique(group, return_index=True)
        self.outlook[:, :, groups[:, None], months] += np.add.reduceat(money, first, axis=2)


def expected_loss(chances: Floats, loss: Floats, rate: Floats, ahead: Codes) -> Floats:
    """Each month's chance of a write-off times its `loss`, summed: plain, and discounted at `rate`.

    `chances` are by loan, scenario and month, and the months lie `ahead` of today.
    """
    discount = np.exp(-np.log1p(rate)[:, None] * ahead.clip(0))
    return np.array([np.einsum("lxh,lh->lx", chances, each) for each in (loss, loss * discount)])
