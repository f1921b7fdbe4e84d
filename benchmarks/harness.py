"""Timing, and calls into the peers' environment, which needs an older pandas than ours."""

import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The best wall-clock seconds of `repeats` calls, and the last call's result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def in_peers(function: str, **arguments: Any) -> Any:
    """Call "benchmarks.peers.module:function" in the peers' environment.

    Pass and return plain values and numpy arrays. Frames travel as Parquet files, since the two
    environments' pandas can't read each other's pickles.
    """
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder) / "call.pickle"
        exchange.write_bytes(pickle.dumps(arguments))
        command = [str(PEER_PYTHON), "-m", "benchmarks.harness", function, str(exchange)]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{function} failed:\n{done.stderr[-4000:]}")
        return pickle.loads(exchange.read_bytes())


def print_table(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Print rows as Markdown, ready for the docs."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    print(f"\n### {title}\n")
    for cells in lines:
        shown = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
        print(f"| {' | '.join(shown)} |", flush=True)


if __name__ == "__main__":
    module, _, name = sys.argv[1].partition(":")
    call = Path(sys.argv[2])
    answer = getattr(import_module(module), name)(**pickle.loads(call.read_bytes()))
    call.write_bytes(pickle.dumps(answer))
