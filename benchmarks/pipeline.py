"""The commands, as whole processes, beside the script that they replace.

`--quick` stops at 100,000 applications; `--huge` adds 10M, which needs 15 GB of disk. The lender
with losses has terms, rates and balances too, and reports each loan for life.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import PEER_PYTHON, ROOT, print_table

COMMAND = Path(sys.executable).with_name("credit-assets")

ROUNDS = 1 if "--quick" in sys.argv else 3  # of which the median is shown


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def measure(*command: object, **variables: object) -> Cost:
    """Wall-clock time and peak resident memory of one process."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        process = subprocess.Popen(
            list(map(str, command)), cwd=ROOT, env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            output.seek(0)
            raise RuntimeError(f"{command} failed:\n{output.read().decode()[-4000:]}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e9)


def simulate(folder: Path, rows: int, losses: bool) -> None:
    # In a process of its own, since a child's peak memory starts from its parent's.
    script = (
        "import sys; from credit_assets.project.simulation import write_project;"
        f"write_project(sys.argv[1], {rows}, seed=77, compress=False, lifetime={losses})"
    )
    measure(sys.executable, "-c", script, folder)


def one_round(folder: Path, with_script: bool) -> tuple[Cost | None, Cost, Cost]:
    """The script, `run` from an empty warehouse, and the refresh that takes in one more month."""
    for made in ("warehouse", "models", "reports", ".state"):
        shutil.rmtree(folder / made, ignore_errors=True)
    for path in (folder / "held_back").iterdir():
        (folder / "inbox" / path.name).unlink(missing_ok=True)
    peer = (PEER_PYTHON, "-m", "benchmarks.peers.pipeline", folder)
    script, run = measure(*peer) if with_script else None, measure(COMMAND, "run", folder)
    shutil.copytree(folder / "held_back", folder / "inbox", dirs_exist_ok=True)
    return script, run, measure(COMMAND, "refresh", folder)


def whole_chain(folder: Path, rows: int, losses: bool, with_script: bool) -> dict[str, object]:
    simulate(folder, rows, losses)
    rounds = [one_round(folder, with_script) for _ in range(ROUNDS if with_script else 1)]
    script, run, new_vintage = (sorted(each)[len(each) // 2] for each in zip(*rounds, strict=True))
    return {
        "applications": f"{rows:,}{', with losses' * losses}",
        "script, s": script.seconds if script else "",
        "run, s": run.seconds,
        "times as fast": script.seconds / run.seconds if script else "",
        "script, GB": script.gigabytes if script else "",
        "run, GB": run.gigabytes,
        "new vintage, s": new_vintage.seconds,
        "share of run": new_vintage.seconds / run.seconds,
        "nothing new, s": measure(COMMAND, "refresh", folder).seconds,
    }


def as_dagster_job(folder: Path) -> Cost:
    """`run_all` from an empty warehouse, on Dagster's stock storage, as a run from the UI is."""
    fresh, home = folder / "as-job", folder / "dagster-home"
    shutil.copytree(folder / "inbox", fresh / "inbox")
    shutil.copy(folder / "credit.yaml", fresh)
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    tags = {
        "dagster/asset_partition_range_start": "2023-01-01",
        "dagster/asset_partition_range_end": time.strftime("%Y-%m-01", time.gmtime()),
    }
    job = ["job", "execute", "-m", "credit_assets.definitions", "-j", "run_all"]
    return measure(
        *(COMMAND.with_name("dagster"), *job, "--tags", json.dumps(tags)),
        DAGSTER_HOME=home,
        DAGSTER_DISABLE_TELEMETRY=1,
        CREDIT_ASSETS_PROJECT=fresh,
    )


def other_commands(folder: Path, rows: int) -> dict[str, object]:
    model = next((folder / "models").glob("*/"))
    files = sorted((folder / "inbox").iterdir())
    everyone = folder / "everyone.csv"
    with everyone.open("wb") as joined:
        for number, path in enumerate(f for f in files if f.name.startswith("applications")):
            joined.writelines(path.read_bytes().splitlines(keepends=True)[bool(number) :])
    commands = {
        "--help": ["--help"],
        "init": ["init", folder / "drafted", *files],
        "score": ["score", model, everyone, "-o", folder / "scored.csv"],
        "export": ["export", model, "--to", "pmml", "-o", folder / "model.pmml"],
        "document": ["document", folder],
        "train": ["train", folder, "--name", "second"],
        "models": ["models", folder],
        "recalibrate": ["recalibrate", folder],
        "promote": ["promote", folder, "second"],
        "compare": ["compare", folder],
        "scan": ["scan", folder],
    }
    seconds = {f"{name}, s": measure(COMMAND, *words).seconds for name, words in commands.items()}
    return {
        "applications": f"{rows:,}",
        **seconds,
        "Dagster job, s": as_dagster_job(folder).seconds,
    }


def main() -> None:
    sizes = [30_000, 100_000 if "--quick" in sys.argv else 1_000_000]
    lenders = [(rows, losses) for rows in sizes for losses in (False, True)]
    chains, others = [], []
    for rows, losses in lenders + [(10_000_000, False)] * ("--huge" in sys.argv):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "lender"
            chains.append(whole_chain(folder, rows, losses, with_script=rows in sizes))
            if rows in sizes and not losses:
                others.append(other_commands(folder, rows))
    print_table("From files to reports", chains)
    print_table("The other commands", others)


if __name__ == "__main__":
    main()
