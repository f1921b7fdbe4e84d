"""The states that a loan moves through, fine enough that its state settles every label."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from credit_assets.methods.inputs import Floats
from credit_assets.methods.labels import BadRule, Flags, LoanHistories

_BILLING_CYCLES = (30, 60, 90, 120, 150)


class States:
    """A state is a loan's latest arrears bucket, its worst so far, and whether it still reports.

    Bucket 0 is up to date, and the `top` bucket is past every threshold or written off. Each month
    brings one report per loan: its bucket, or `silence`. State 0 is a loan that was never late.
    Without `remembers_worst`, a state keeps of its past only whether the loan was ever late.
    """

    def __init__(self, rules: Sequence[BadRule], remembers_worst: bool = True) -> None:
        highest = max(rule.dpd for rule in rules)
        limits = np.array([*(d for d in _BILLING_CYCLES if d < highest), *(r.dpd for r in rules)])
        limits = limits.astype(np.float64)
        inclusive = rules[0].is_final(np.array(rules[0].dpd))
        starts = limits if inclusive else np.nextafter(limits, np.inf)
        self.first_days = np.union1d([0, np.finfo(float).eps], starts[starts > 1e-9])
        self.top = top = len(self.first_days) - 1
        self.silence = top + 1

        def after(state: tuple[int, int, bool], report: int) -> tuple[int, int, bool]:
            worst, latest, _ = state
            if report == self.silence:
                return (worst, min(latest, 1), True) if remembers_worst else (0, 0, True)
            worst = max(worst if remembers_worst or worst == top else min(worst, 1), report)
            return worst, top if worst == top else report, False

        states, self.reports = [(0, 0, False)], top + 2
        for state in states:  # grows until every reachable state is listed
            states += sorted({after(state, report) for report in range(self.reports)} - {*states})
        self.count = len(states)
        self.worst, self.latest, self.silent = map(np.array, zip(*states, strict=True))
        self.next = np.array(
            [[states.index(after(s, report)) for report in range(self.reports)] for s in states],
            dtype=np.int16,
        )
        self.at_risk: Flags = ~self.silent & (self.worst < top)

    def buckets(self, days: Floats) -> NDArray[np.int8]:
        """The report that each DPD makes. Give a write-off as infinity; NaN is silence."""
        buckets = np.zeros(days.shape, dtype=np.int8)
        for first_day in self.first_days[1:]:
            buckets += days >= first_day
        buckets[np.isnan(days)] = self.silence
        return buckets

    def is_final(self, rule: BadRule) -> Flags:
        return rule.is_final(self.first_days[self.worst])

    def labels(self, rule: BadRule, silence_is_repayment: bool) -> Floats:
        """The label of a loan whose window closes in each state: 1, 0 or NaN."""
        worst_days = self.first_days[self.worst]
        if not silence_is_repayment:
            return rule.label(np.where(self.silent, np.nan, worst_days))
        one_month_old = LoanHistories(
            age=np.ones(self.count, dtype=np.int64),
            first_mob=np.zeros(self.count),
            last_mob=np.where(self.silent, 0.0, 1.0),
            last_dpd=self.first_days[self.latest],
            written_off_mob=np.full(self.count, np.nan),
        )
        return one_month_old.label(worst_days, 1, rule)
