"""Compile kernels on a thread, so that capture, services and diagnostics continue meanwhile."""

import math
import threading
import time
from collections.abc import Callable

from acoustic_regions.ros.runtime.event_loop import EventLoop

# Loading the kernels from their cache takes less than this, so a longer warm-up is compiling.
_CACHE_LOAD_SECONDS = 5.0


class Compiler:
    """Runs warm-ups in sequence, so that the nodes created first are ready first."""

    def __init__(self, loop: EventLoop, log_info: Callable[[str], object]) -> None:
        self._loop, self._log_info = loop, log_info
        self._has_logged = False
        loop.add_timer(_CACHE_LOAD_SECONDS, self._log_compilation)
        self._last_thread: threading.Thread | None = None
        self._end_times: list[float] = []

    @property
    def idle_since(self) -> float:
        """The `time.monotonic` at which the last warm-up ended. Infinite while one is pending."""
        return max(self._end_times, default=-math.inf)

    def add_warm_up(self, warm_up: Callable[[], object]) -> Callable[[], bool]:
        """Queue `warm_up`, and return a predicate that is true once it has finished."""
        previous_thread, index = self._last_thread, len(self._end_times)
        self._end_times.append(math.inf)

        def run_warm_up() -> None:
            if previous_thread:
                previous_thread.join()
            warm_up()
            self._end_times[index] = time.monotonic()
            self._loop.wake()

        self._last_thread = self._loop.start_thread(run_warm_up)
        return lambda: self._end_times[index] < math.inf

    def _log_compilation(self) -> None:
        if self.idle_since == math.inf and not self._has_logged:
            self._has_logged = True
            self._log_info("compiling, as on any first start after an install: no audio is lost")
