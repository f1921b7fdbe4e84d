"""The bins of an overdue table: their names, and which of them a value falls in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from credit_assets.methods.binning.bins import Bins, bins_from_dict

NO_BIN = -1
NO_BIN_NAME = "(no bin)"
WITH_MISSING = " or Missing"


@dataclass(frozen=True)
class Layout:
    """`pieces` cut up all values, and `bin_of_piece` gives each piece's place among `names`.

    The step between the two lets a table leave gaps, and lets missing values join another bin.
    The last piece is that of the missing values.
    """

    names: tuple[str, ...]
    pieces: Bins
    bin_of_piece: tuple[int, ...]

    @classmethod
    def of(cls, bins: Bins) -> Self:
        return cls(tuple(bins.labels), bins, tuple(range(len(bins))))

    def codes(self, values: ArrayLike, name: object) -> NDArray[np.intp]:
        """Each value's place among `names`, or -1 where no bin covers it."""
        return np.array([*self.bin_of_piece, NO_BIN]).take(self.pieces.codes(values, name))

    @property
    def names_by_code(self) -> list[str]:
        """`names`, then a name of its own for the code -1."""
        spare = NO_BIN_NAME
        while spare in self.names:
            spare += "*"
        return [*self.names, spare]

    def with_missing_in(self, code: int) -> Self:
        """Drop the last bin, `Missing`, and send its values to another, or to none."""
        names = [name + WITH_MISSING * (place == code) for place, name in enumerate(self.names)]
        return replace(self, names=tuple(names[:-1]), bin_of_piece=(*self.bin_of_piece[:-1], code))

    def to_dict(self) -> dict[str, Any]:
        return {
            "names": list(self.names),
            "pieces": self.pieces.to_dict(),
            "bin_of_piece": list(self.bin_of_piece),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        pieces = bins_from_dict(saved["pieces"])
        return cls(tuple(saved["names"]), pieces, tuple(saved["bin_of_piece"]))
