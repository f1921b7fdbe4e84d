"""A scorecard's training rows, checked, and their sums per bin."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.errors import InputError
from credit_assets.methods.binning.bins import Bins, Codes
from credit_assets.methods.binning.columns import as_frame, per_row
from credit_assets.methods.binning.sums import Outcomes
from credit_assets.methods.binning.woe import evidence
from credit_assets.methods.evidence import counting_unit, design_unit
from credit_assets.methods.inputs import Floats, as_bad_flags, as_floats, as_weights
from credit_assets.methods.scorecard.card import Characteristic, rounded

_UNPAIRED = 0.02  # a probability of 0 or 1 may have one row only


@dataclass(frozen=True)
class Training:
    features: pd.DataFrame
    target_name: object
    bad: Floats
    weight: Floats
    observed: slice | NDArray[np.bool_]
    kind: NDArray[np.int8]  # 0 observed good, 1 observed bad, 2 inferred good, 3 inferred bad
    ids: Any = None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, observed: Any, ids: Any = None) -> Self:
        frame = as_frame(X)
        if y is None:
            raise InputError("Scorecard requires y to be passed, but the target y is None.")
        bad = as_bad_flags(per_row(y, frame, "y"))
        weight = as_weights(per_row(sample_weight, frame, "sample_weight"), len(frame))
        for outcome, flags in (("bad", bad), ("good", 1 - bad)):
            if not flags @ weight:
                raise InputError(
                    f"A scorecard needs goods and bads, but the {len(frame):,} rows hold one "
                    f"class only: none with any weight is {outcome}."
                )
        seen = np.ones(len(frame))
        if observed is not None:
            seen = as_floats(per_row(observed, frame, "observed"), "observed")
            if ((seen != 0) & (seen != 1)).any() or not seen @ weight:
                raise InputError("'observed' must be true or false in every row, and true in some.")
        named = [name for name in (y, sample_weight, observed, ids) if isinstance(name, str)]
        return cls(
            frame.drop(columns=named),
            getattr(y, "name", None),
            bad,
            weight,
            slice(None) if seen.all() else seen == 1,
            (bad + 2 * (1 - seen)).astype(np.int8),
            per_row(ids, frame, "application_id"),
        )

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes.of(self.bad, self.weight)

    @cached_property
    def unit(self) -> float:
        """The weight that holds as much evidence as one row."""
        return self._counting_unit or design_unit(
            self.weight[self.observed], self.bad[self.observed]
        )

    @cached_property
    def credit(self) -> float:
        """The share of the information on risk that was observed. Inferred labels add none."""
        spread = self.weight * (self.bad - np.average(self.bad, weights=self.weight)) ** 2
        return 1 if isinstance(self.observed, slice) else spread[self.observed].sum() / spread.sum()

    @cached_property
    def has_soft_labels(self) -> bool:
        """Whether the inferred rows are pairs, a bad and a good, that stand for a probability."""
        goods, bads = (int(np.count_nonzero(self.kind == kind)) for kind in (2, 3))
        return abs(goods - bads) <= _UNPAIRED * (goods + bads)

    @cached_property
    def applications(self) -> Floats:
        """How many applications each row counts as. Without ids, a reject is taken as two rows."""
        counts = (self.weight > 0).astype(float)
        if self.ids is not None:
            counts[counts > 0] = ~pd.Series(self.ids)[counts > 0].duplicated().to_numpy()
            return counts
        if self._counting_unit:
            return self.weight / self._counting_unit
        return counts / (1 + self.kind // 2)

    @cached_property
    def _counting_unit(self) -> float | None:
        return counting_unit(self.weight[self.observed])

    def usable_columns(self, keep: Collection[Any]) -> tuple[list[Any], dict[str, str]]:
        """The columns that may be features, and why the others may not."""
        unusable, copies = {}, []
        for name, column in self.features.items():
            if column.dtype.kind in "mM":
                unusable[name] = "a date or duration: turn it into a number, such as an age"
            elif name not in keep and self._repeats_the_target(column):
                unusable[name] = "leak: it repeats the target"
                copies += [name] * (name != self.target_name)
        usable = [name for name in self.features if name not in unusable] or copies[:1]
        if not usable:
            raise InputError(
                "X holds no feature: it needs numbers or categories besides the target."
            )
        return usable, {str(name): why for name, why in unusable.items() if name not in usable}

    def describe(self, name: str, bins: Bins, codes: Codes) -> Characteristic:
        # Rare levels and rows without weight may be in no bin. Their slot is left off.
        slots = (codes.astype(np.min_scalar_type(-4 * len(bins) - 4)) + 1) * 4 + self.kind
        slots = slots.astype(np.intp)
        rows, weight = (
            np.bincount(slots, of, 4 * len(bins) + 4)[4:].reshape(-1, 2, 2)
            for of in (None, self.weight)
        )
        return Characteristic(
            name,
            bins,
            rows=rows.sum(axis=(1, 2)).tolist(),
            observed_rows=rows[:, 0].sum(axis=1).tolist(),
            goods=rounded(weight[:, :, 0].sum(axis=1)),
            bads=rounded(weight[:, :, 1].sum(axis=1)),
            observed_iv=round(float(evidence(*weight[:, 0].T)[1].sum()), 8),
        )

    def _repeats_the_target(self, column: pd.Series) -> bool:
        """Whether a column is the outcome in any coding: one value for bads, another for goods."""
        for rows in (slice(64), slice(None)):  # the first few rows settle nearly every column
            codes, values = pd.factorize(column.array[rows], use_na_sentinel=False)
            if len(values) > 2 or ((codes == codes[0]) != (self.bad[rows] == self.bad[0])).any():
                return False
        return True
