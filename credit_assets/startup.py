"""Keeps the command line's fixed costs down. Imports take about two seconds of every run."""

import ctypes
import gc
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module

# Other people's modules only: two threads importing ours could meet in an import cycle.
_SLOW_IMPORTS = ("dagster", "dagster._core.storage.sqlite_storage", "pandera.pandas")
_FOR_TRAINING = ("sklearn.base",)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_interpreter() -> None:
    """For a process of our own; a program that calls the library keeps its settings."""
    # The default sweeps the libraries' long-lived objects again and again while they load.
    gc.set_threshold(500_000, 10, 10)
    # A thread that comes back from Arrow or numpy would otherwise wait 5 ms for its turn.
    sys.setswitchinterval(0.0005)
    # glibc gives each large array's pages back at once, and the next must fault them in again.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_TRIM_THRESHOLD, 200_000_000)
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        # With one heap, what one thread or library frees is there for the next.
        mallopt(_M_ARENA_MAX, 1)
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Where this test library is installed, pandera loads it, for nothing that we use.
    sys.modules.setdefault("hypothesis", None)  # type: ignore[arg-type]


@contextmanager
def importing_meanwhile(trains: bool) -> Iterator[Callable[[], None]]:
    """Yields a function that starts loading the slow libraries, while the block goes on.

    Parsing files needs little Python, so the two share the time well.
    """
    with ThreadPoolExecutor(1) as background:

        @cache
        def start() -> None:
            for name in _SLOW_IMPORTS + _FOR_TRAINING * trains:
                background.submit(import_module, name)

        try:
            yield start
        except BaseException:
            background.shutdown(cancel_futures=True)
            raise
