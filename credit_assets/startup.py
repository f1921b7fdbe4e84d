"""Keeps the command line's fixed costs down. Imports take about two seconds of every run."""

import gc
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

# Other people's modules only: two threads importing ours could meet in an import cycle.
_SLOW_IMPORTS = (
    "dagster",
    "dagster._core.storage.sqlite_storage",
    "sklearn.base",
    "pandera.pandas",
)


def tune_interpreter() -> None:
    """For a process of our own; a program that calls the library keeps its settings."""
    # The default sweeps the libraries' long-lived objects again and again while they load.
    gc.set_threshold(500_000, 10, 10)
    # A thread that comes back from Arrow or numpy would otherwise wait 5 ms for its turn.
    sys.setswitchinterval(0.0005)


@contextmanager
def importing_meanwhile() -> Iterator[None]:
    """Load the slow libraries while the block parses files, which needs little Python."""
    with ThreadPoolExecutor(1) as background:
        loading = [background.submit(import_module, name) for name in _SLOW_IMPORTS]
        try:
            yield
        except BaseException:
            background.shutdown(cancel_futures=True)
            raise
        for module in loading:
            module.result()
