"""Numba's disk cache, with faster loads and a lock. This uses numba's private API: see `jit`."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):
    """Locks the cache directory, because numba writes an index and its data file separately.

    Two processes that saved different signatures at once could pair one's index with the other's
    machine code.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load `sig` without initialising the compiler, which takes a quarter of a short run."""
        rtsys.initialize(target_context)
        with self._lock_directory(fcntl.LOCK_SH):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        """Save `sig`. If the disk is full, the next process compiles it again."""
        with self._lock_directory(fcntl.LOCK_EX), suppress(OSError):
            super().save_overload(sig, data)

    @contextmanager
    def _lock_directory(self, operation: int) -> Iterator[None]:
        with ExitStack() as exit_stack:
            with suppress(OSError):  # NFS cannot lock a directory
                descriptor = os.open(self.cache_path, os.O_RDONLY)
                exit_stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, operation)
            yield
