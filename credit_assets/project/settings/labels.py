"""The section `labels`: what makes a loan bad, and by when."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    model_validator,
)

from credit_assets.project.settings.section import (
    Count,
    Month,
    Section,
    Text,
    Texts,
    as_list,
    refuse_shared_values,
)


class Label(NamedTuple):
    """Bad by `mob` months on book at `dpd` days past due.

    A label from closing dates has no `dpd`, and one from the outcome alone has neither.
    """

    name: str
    mob: int | None = None
    dpd: int | None = None


class Labels(Section):
    mob: Annotated[list[Count] | dict[Text, Count], BeforeValidator(as_list)] = []
    dpd: Annotated[list[Count], BeforeValidator(as_list)] = []
    target: str | None = None
    operator: Literal[">", ">=", "<", "<="] = ">"
    drop_grey: bool = False
    written_off: Texts = []
    bad: Texts = []
    good: Texts = []
    pending: Texts = []
    mature_through: Month | None = None
    vanished: Literal["bad", "unknown"] | None = None
    blank_dpd: Literal["current", "unknown"] | None = None
    no_rows: Literal["current", "not_booked"] | None = None
    sold: Texts = []
    repaid: Texts = []

    @model_validator(mode="after")
    def _check_one_kind(self) -> Self:
        from_dpd, from_outcome = bool(self.mob and self.dpd), bool(self.bad and self.good)
        if from_dpd == from_outcome or (from_outcome and (self.dpd or self.dpd_columns)):
            raise ValueError("give either `mob` and `dpd`, or `bad` and `good`")
        if self.target is not None and self.target not in self.names:
            raise ValueError(
                f"`target` '{self.target}' is not a label. Choose from: {', '.join(self.names)}"
            )
        refuse_shared_values(bad=self.bad, good=self.good, pending=self.pending, sold=self.sold)
        refuse_shared_values(written_off=self.written_off, repaid=self.repaid, sold=self.sold)
        return self

    @property
    def from_outcome(self) -> bool:
        return bool(self.bad)

    @property
    def from_closings(self) -> bool:
        """Whether a label is the outcome by a month on book, from `columns.closed`."""
        return bool(self.bad and self.mob)

    @property
    def from_panel(self) -> bool:
        return not (self.from_outcome or self.dpd_columns)

    @property
    def dpd_columns(self) -> dict[str, int]:
        """The application files' DPD columns, with the MOB that each reports on."""
        return self.mob if isinstance(self.mob, dict) else {}

    @property
    def mobs(self) -> list[int]:
        return sorted(set(self.dpd_columns.values() or self.mob))  # type: ignore[arg-type]

    @property
    def all(self) -> list[Label]:
        if self.from_outcome:
            return [Label(f"mob{mob}_bad", mob) for mob in self.mobs] or [Label("bad")]
        thresholds = sorted(set(self.dpd))
        return [Label(f"mob{mob}_dpd{dpd}", mob, dpd) for mob in self.mobs for dpd in thresholds]

    @property
    def names(self) -> list[str]:
        return [label.name for label in self.all]

    @property
    def target_label(self) -> Label:
        """The label to train on: by default the longest window at the highest threshold."""
        return self.all[self.names.index(self.target) if self.target else -1]
