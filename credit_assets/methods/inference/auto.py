"""The default method."""

from dataclasses import dataclass

from credit_assets.methods.inference.applicants import Applicants, pool
from credit_assets.methods.inference.base import RejectInferrer
from credit_assets.methods.inference.teacher import Teacher
from credit_assets.methods.inputs import Floats, in_range


@dataclass(eq=False, repr=False, kw_only=True)
class AutoInferrer(RejectInferrer):
    """`auto`: two rows per reject, weighted by the teacher's probability of bad."""

    max_rows: int = 60_000

    uses_pre_score = False
    uses_features = True

    def check_parameters(self) -> None:
        super().check_parameters()
        in_range(self.max_rows, "max_rows", 1000, whole=True)

    def learn(self, approved: Applicants, rejected: Applicants, unlabelled: Applicants) -> None:
        self.teacher_ = Teacher(
            pool([approved, rejected, unlabelled], self.max_rows), self.reader_.special_values
        )

    def bad_share(self, rejected: Applicants) -> Floats:
        return self.teacher_.p_bad(rejected)
