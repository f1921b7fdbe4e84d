"""The default method."""

from dataclasses import dataclass

from credit_assets.methods.inference.applicants import Applicants, pool
from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.shortlist import shortlisted
from credit_assets.methods.inference.teacher import Teacher
from credit_assets.methods.inputs import Floats, in_range


@dataclass(eq=False, repr=False, kw_only=True)
class AutoInferrer(RejectInferrer):
    """`auto`: two rows per reject, weighted by the probability of bad that a `Teacher` gives it.

    The teacher is an additive ridge logit on the features and on what the past decisions give away,
    fitted on at most `max_rows` applications. It continues a trend where a scorecard stays flat:

    >>> import pandas as pd
    >>> bad = [1] * 50 + [0] * 950 + [1] * 100 + [0] * 900 + [1] * 200 + [0] * 800
    >>> approved = pd.DataFrame({"inquiries": [0] * 1000 + [1] * 1000 + [2] * 1000, "bad": bad})
    >>> AutoInferrer().fit(approved, pd.DataFrame({"inquiries": [3] * 500})).reject_bad_rate_ > 0.25
    True
    """

    max_rows: int = 60_000

    uses_pre_score = False
    uses_features = True

    def check_parameters(self) -> None:
        super().check_parameters()
        in_range(self.max_rows, "max_rows", 1000, whole=True)

    def learn(self, approved: Applicants, rejected: Applicants, unlabelled: Applicants) -> None:
        self.teacher_ = Teacher(
            shortlisted(pool([approved, rejected, unlabelled], self.max_rows)),
            self.reader_.special_values,
        )

    def bad_share(self, rejected: Applicants) -> Floats:
        return self.teacher_.p_bad(rejected)
