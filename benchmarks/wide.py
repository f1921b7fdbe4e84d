"""`run` as the features grow: the simulated lender, with a bureau's many columns added.

The columns are counts and amounts. They share a few factors, one of which follows the old score, so
many say something alone and few add much. `--quick` leaves out 100,000 applications of 1,000.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import yaml

from benchmarks.harness import print_table
from benchmarks.pipeline import COMMAND, measure, simulate

SHAPES = ((6_000, 50), (6_000, 500), (100_000, 1_000))
_FACTORS = 20


def widen(folder: Path, features: int) -> None:
    settings = yaml.safe_load((folder / "credit.yaml").read_text())
    names = [f"bureau_{number}" for number in range(features - len(settings["features"]))]
    settings["features"] |= dict.fromkeys(names, "number")
    (folder / "credit.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    rng = np.random.default_rng(0)
    for path in sorted((folder / "inbox").glob("applications*")):
        table = pyarrow.csv.read_csv(path)
        score = table["old_score"].to_numpy()
        factors = rng.standard_normal((_FACTORS, len(table)))
        factors[0] = np.nan_to_num((score - np.nanmean(score)) / np.nanstd(score))
        columns = dict(zip(table.column_names, table.columns, strict=True))
        for number, name in enumerate(names):
            z = 0.6 * factors[number % _FACTORS] + 0.8 * rng.standard_normal(len(table))
            values = np.exp(z + 6 * (number % 3 == 0)).astype(np.int64)
            columns[name] = pa.array(values, mask=rng.random(len(table)) < 0.1 * (number % 7 == 0))
        pyarrow.csv.write_csv(pa.table(columns), path)


def write_project(folder: Path, rows: int, features: int) -> None:
    simulate(folder, rows, losses=False)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:  # keeps our own memory small
        process.submit(widen, folder, features).result()


def main() -> None:
    costs = {}
    for shape in SHAPES[: 2 if "--quick" in sys.argv else None]:
        with tempfile.TemporaryDirectory() as scratch:
            write_project(folder := Path(scratch) / "lender", *shape)
            costs[shape] = measure(COMMAND, "run", folder)
    print_table(
        "`run` on wide files",
        [
            {
                "applications": f"{rows:,}",
                "features": f"{features:,}",
                "seconds": cost.seconds,
                "times the first": cost.seconds / costs[SHAPES[0]].seconds,
                "GB": cost.gigabytes,
            }
            for (rows, features), cost in costs.items()
        ],
    )


if __name__ == "__main__":
    main()
