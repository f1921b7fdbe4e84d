"""`pandas.read_csv` plus pandera. It runs in both environments, whose pandas differ in speed."""

import pandas as pd
import pandera.pandas as pandera

from benchmarks.harness import timed


def read_and_validate(path: str, numbers: list[str], categories: list[str]) -> tuple[str, float]:
    """The peer's name, and its seconds."""
    schema = pandera.DataFrameSchema(
        {
            "id": pandera.Column(str, unique=True),
            "date": pandera.Column("datetime64[ns]"),
            "decision": pandera.Column(str, pandera.Check.isin(["approved", "rejected"])),
            "outcome": pandera.Column(str, pandera.Check.isin(["bad", "good"]), nullable=True),
            **{name: pandera.Column(float, pandera.Check.ge(0), nullable=True) for name in numbers},
            **{name: pandera.Column(str, nullable=True) for name in categories},
        },
        coerce=True,
    )
    seconds, _ = timed(lambda: schema.validate(pd.read_csv(path), inplace=True), 3)
    return f"pandas {pd.__version__} + pandera", seconds
