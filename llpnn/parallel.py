"""Spreading array work over the processor's cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = min(4, os.cpu_count() or 1)
_pool = ThreadPoolExecutor(THREADS)
_libraries = cache(ThreadpoolController)
_lock, _limit, _callers = threading.Lock(), ExitStack(), 0


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on a few threads. NumPy and JAX release the interpreter lock while they compute."""
    return _pool.map(function, items)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS's own threads spin while they wait, which starves JAX's and those of `each`.

    The limit is the whole process's, so the first caller in sets it and the last one out lifts it.
    """
    global _callers
    with _lock:
        if not _callers:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()
