"""All that a trained scorecard does. It loads neither scikit-learn nor SciPy."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from credit_assets.methods.binning.bins import UNSEEN, Bins, Codes
from credit_assets.methods.binning.columns import as_frame
from credit_assets.methods.binning.woe import evidence
from credit_assets.methods.charts.bins import plot_bins
from credit_assets.methods.inputs import Floats, require_columns
from credit_assets.methods.scorecard.boundaries import boundary_rows, with_results
from credit_assets.methods.scorecard.card import Card, Whole
from credit_assets.methods.scorecard.sql import scoring_sql
from credit_assets.methods.scorecard.storage import read_json, write_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN_OF_DROPPED = ("bin", "rows", "goods", "bads")


class Scorer:
    """A stored scorecard, from `from_json`. `Scorecard` adds the fitting."""

    def points(self, X: Any) -> Whole:
        """Each row's total score. High is good."""
        return self._card.total(self._codes(X)[0])

    def predict_proba(self, X: Any) -> Floats:
        """Two columns: the probabilities of good and of bad."""
        risk = self._card.risk(self.points(X))
        return np.column_stack([1 - risk, risk])

    def predict(self, X: Any) -> NDArray[np.int64]:
        """1 where bad is likelier than good."""
        return self.predict_proba(X).argmax(axis=1)

    def reasons(self, X: Any) -> pd.DataFrame:
        """The four features furthest below their mean points; missing once none is below."""
        codes, index = self._codes(X)
        return pd.DataFrame(self._card.reasons(codes), index).astype("str")

    def score_frame(self, X: Any, feature_points: bool = False) -> pd.DataFrame:
        """`points`, `pd`, `reason_1` to `reason_4` and `unseen`; if asked, `<feature>_points`."""
        card, (codes, index) = self._card, self._codes(X)
        total = card.total(codes)
        unseen = np.minimum.reduce(codes) == UNSEEN
        columns = {"points": total, "pd": card.risk(total), **card.reasons(codes), "unseen": unseen}
        if feature_points:
            for feature, column in zip(card.features, codes, strict=True):
                columns[f"{feature.name}_points"] = np.take(feature.points, column)
        return pd.DataFrame(columns, index, copy=False)

    def bin_codes(self, X: Any) -> pd.DataFrame:
        """Each row's position among each feature's rows of `table_`; -1 for an unseen value."""
        codes, index = self._codes(X)
        return pd.DataFrame(dict(zip(self.features_, codes, strict=True)), index, copy=False)

    def woe(self, X: Any) -> pd.DataFrame:
        """Each kept feature's weight of evidence: what the regression sees."""
        codes, index = self._codes(X)
        pairs = zip(self._card.features, codes, strict=True)
        return pd.DataFrame({f.name: f.woe.take(column) for f, column in pairs}, index, copy=False)

    def boundary_cases(self) -> pd.DataFrame:
        """Test rows for another implementation: `case`, the features, and the expected results.

        A result whose name a feature has too gets the prefix `expected_`.
        """
        descriptions, rows = boundary_rows(self._card)
        return with_results(descriptions, rows, self.score_frame(rows, feature_points=True))

    def to_sql(self, table: str | Sequence[str] = "applications") -> str:
        """One SELECT that adds `score_frame`'s columns and each `<feature>_points` to a table.

        Dots in `table` separate its schema and name; give a tuple if the name itself has one.
        """
        return scoring_sql(self._card, table)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self._about["parameters"])

    def to_json(self) -> str:
        return write_json(self._card, self._about)

    @classmethod
    def from_json(cls, text: str | bytes, source: str = "The scorecard's JSON") -> Self:
        """`source` is what to call the text if it is damaged or from a newer release."""
        card, about = read_json(text, source)
        return cls._with_parameters(about["parameters"])._adopt(card, about)

    def plot(self, features: Any = None, n_features: int = 12) -> "Figure":
        """Each bin's bad rate and points, for `features` or else the most informative."""
        return plot_bins(self.table_, features, n_features)

    @property
    def table_(self) -> pd.DataFrame:
        return self._card.table()

    @property
    def summary_(self) -> pd.DataFrame:
        return self._card.summary()

    @property
    def dropped_table_(self) -> pd.DataFrame:
        return _dropped_table(self._about.get("dropped_bins", {}))

    @property
    def bins_(self) -> dict[str, Bins]:
        return {feature.name: feature.bins for feature in self._card.features}

    @property
    def _card(self) -> Card:
        return self.card_

    @classmethod
    def _with_parameters(cls, parameters: dict[str, Any]) -> Self:
        return cls()

    def _adopt(self, card: Card, about: dict[str, Any]) -> Self:
        self.card_, self._about = card, about
        self.features_ = [feature.name for feature in card.features]
        self.dropped_: dict[str, str] = about["dropped"]
        self.warnings_: list[str] = about.get("warnings", [])
        self.feature_names_in_ = np.array(about["columns"], dtype=object)
        self.n_features_in_ = len(about["columns"])
        self.classes_ = np.array([0, 1])
        return self

    def _frame(self, X: Any) -> pd.DataFrame:
        names = [feature.name for feature in self._card.features]
        frame = as_frame(X, self.feature_names_in_, "Scorecard")
        if frame.columns.inferred_type != "string":
            frame = frame.rename(columns=str)
        require_columns(frame, names)
        return frame

    def _codes(self, X: Any) -> tuple[list[Codes], pd.Index]:
        frame = self._frame(X)
        return [feature.codes(frame[feature.name]) for feature in self._card.features], frame.index


def _dropped_table(shown: Mapping[str, Mapping[str, list[Any]]]) -> pd.DataFrame:
    rows = []
    for name, sums in shown.items():
        goods, bads = np.array(sums["goods"]), np.array(sums["bads"])
        share = (goods + bads) / ((goods + bads).sum() or 1)
        columns = [*(sums[key] for key in SHOWN_OF_DROPPED), share, *evidence(goods, bads)]
        rows += [(name, *row) for row in zip(*columns, strict=True)]
    table = pd.DataFrame(rows, columns=["feature", *SHOWN_OF_DROPPED, "share", "woe", "iv"])
    table["weight"] = table["goods"] + table["bads"]
    table["bad_rate"] = table["bads"] / table["weight"]
    order = ["feature", "bin", "rows", "weight", "share", "goods", "bads", "bad_rate", "woe", "iv"]
    return table[order]
