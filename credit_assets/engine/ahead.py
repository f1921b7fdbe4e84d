"""Builds a run's stages on other threads, each as soon as its inputs are stored.

Only drafts are made here. The steps store them, in their own order, so a run that stops leaves
nothing in the warehouse that it has not recorded.
"""

import ctypes
import importlib._bootstrap
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import pyarrow as pa

from credit_assets.engine.build import build
from credit_assets.engine.freshness import Freshness, Key
from credit_assets.engine.run import Run
from credit_assets.warehouse.table import Draft

_BUILDERS = 2  # each holds its stage's tables in memory
# With more applications than this, as stored, memory is worth more than the time to fill it again.
_LARGE_BYTES = 60_000_000


class Order(NamedTuple):
    """What `build` is asked for."""

    keys: Sequence[Key]
    keep_current: bool
    options: Mapping[str, object]


class Ahead:
    def __init__(self, run: Run, orders: Mapping[str, Order]) -> None:
        self._run, self._orders, self._unstored = run, orders, set(orders)
        self._tables = {name: run.warehouse[name] for name in run.stages}
        self._pool = ThreadPoolExecutor(_BUILDERS)
        self._started: dict[str, Future[list[Draft]]] = {}
        self._busy: set[int] = set()
        files = map(run.inbox.applications, run.inbox.vintage_digests)
        self._is_large = sum(path.stat().st_size for path in files) > _LARGE_BYTES

    def place(self) -> tuple[int, int]:
        """The number of the stage that is due, and how many there are."""
        return len(self._orders) - len(self._unstored) + 1, max(len(self._orders), 1)

    def drafts(self, name: str, order: Order, freshness: Freshness) -> list[Draft] | None:
        """Those that were made ahead, if they are the ones wanted now."""
        self._start_ready(freshness)
        if name in self._started:
            drafts = self._started[name].result()
            wanted = {freshness.wanted(name, key) for key in order.keys}
            if order == self._orders[name] and all(draft.stamp in wanted for draft in drafts):
                return drafts
        return None

    def stored(self, name: str) -> None:
        self._unstored.discard(name)
        self._start_ready(Freshness(self._run))
        working = [each for each, work in self._started.items() if not work.done()]
        readers = working if self._is_large else self._unstored
        needed = {source for each in readers for source in self._run.stages[each].inputs}
        for unread in self._tables.keys() - needed:
            self._tables[unread].shared.clear()
        if self._is_large:
            pa.default_memory_pool().release_unused()

    def stop(self) -> None:
        """End the work that nobody will ask for, as Ctrl+C would end it on the main thread."""
        self._pool.shutdown(wait=False, cancel_futures=True)
        for thread in self._busy.copy():
            interrupt = ctypes.py_object(KeyboardInterrupt)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), interrupt)
        self._pool.shutdown()
        for future in self._started.values():
            with suppress(BaseException):
                for draft in future.result():
                    draft.temporary.unlink(missing_ok=True)

    def _start_ready(self, freshness: Freshness) -> None:
        # Work that is still queued queues again, behind any more urgent that has become ready.
        queued = {name for name, work in self._started.items() if work.cancel()}
        for name, order in self._orders.items():
            if name in queued or (name not in self._started and self._is_ready(name, freshness)):
                self._started[name] = self._pool.submit(self._work, name, order, freshness)

    def _is_ready(self, name: str, freshness: Freshness) -> bool:
        stage = self._run.stages[name]
        waits = name not in self._unstored or self._unstored & {*stage.inputs, *stage.after}
        if waits or stage.resumable or freshness.obsolete(name):
            return False
        return all(freshness.can_build(name, key) for key in self._orders[name].keys)

    def _work(self, name: str, order: Order, freshness: Freshness) -> list[Draft]:
        stage, (keys, keep_current, options) = self._run.stages[name], order
        self._busy.add(threading.get_ident())
        try:
            return build(stage, self._tables, keys, freshness, keep_current, **options)
        finally:
            self._busy.discard(threading.get_ident())


@contextmanager
def building_ahead(run: Run, orders: Mapping[str, Order]) -> Iterator[Ahead]:
    from credit_assets.methods.ridge import one_thread

    # The limit is the whole process's, so a stage that lifted its own would lift another's too.
    with one_thread(), _one_import_at_a_time():
        ahead = Ahead(run, orders)
        try:
            yield ahead
        finally:
            ahead.stop()


@contextmanager
def _one_import_at_a_time() -> Iterator[None]:
    """Stages import what they need. Two threads that enter a package by different modules would
    meet halfway, and Python would fail one of them."""
    machinery: Any = importlib._bootstrap
    load: Callable[..., object] = machinery._find_and_load
    turn = threading.RLock()

    def load_in_turn(*arguments: object) -> object:
        with turn:
            return load(*arguments)

    machinery._find_and_load = load_in_turn
    try:
        yield
    finally:
        machinery._find_and_load = load
