"""The thread on which a process does its work, and the worker threads that feed it.

An rclpy executor costs more per wake-up than the analysis of a chunk. So audio and timers run
here, and the executor wakes only for messages from other processes.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

# A timer may fire this early or late, so that it shares a wake-up with a 100 ms chunk.
_TIMER_SLACK_SECONDS = 0.06
_MAX_SLEEP_SECONDS = 1.0


@dataclass
class _Timer:
    period_seconds: float
    callback: Callable[[], None]
    due_time: float


class EventLoop:
    """Runs tasks and steady-clock timers, one at a time, until stopped."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        """Held while tasks and timers run. Other threads acquire it to access their state."""
        self.stopping = False
        self._thread = threading.current_thread()
        self._tasks: list[Callable[[], None]] = []
        self._timers: list[_Timer] = []
        self._wake_requests: SimpleQueue[None] = SimpleQueue()
        self._thread_error: BaseException | None = None

    def on_wake(self, task: Callable[[], None]) -> None:
        """Run `task` at each wake-up, after the tasks registered earlier and before any timer."""
        self._tasks.append(task)

    def add_timer(self, period_seconds: float, callback: Callable[[], None]) -> None:
        """Call `callback` every `period_seconds` by the steady clock, which never jumps."""
        self._timers.append(_Timer(period_seconds, callback, time.monotonic() + period_seconds))

    def start_thread(self, target: Callable[[], None]) -> threading.Thread:
        """Run `target` on a daemon thread. If it raises, the loop stops and `run` re-raises."""

        def run_target() -> None:
            try:
                target()
            except BaseException as error:
                if not self.stopping:
                    self._thread_error = error
                    self.stop()

        thread = threading.Thread(target=run_target, daemon=True)
        thread.start()
        return thread

    def is_current(self) -> bool:
        """Return whether the caller is on the loop's own thread."""
        return threading.current_thread() is self._thread

    def wait_until(self, condition: Callable[[], bool], every_seconds: float = 0.005) -> None:
        """Block the calling thread until `condition()` is true or the loop stops."""
        while not self.stopping and not condition():
            time.sleep(every_seconds)

    def wake(self) -> None:
        """Request a run of the tasks. Safe in any thread, and in a signal handler."""
        self._wake_requests.put(None)

    def stop(self) -> None:
        """Make `run` return. Safe in any thread, and in a signal handler."""
        self.stopping = True
        self.wake()

    def run(self) -> None:
        """Run the tasks and timers until `stop` is called."""
        while not self.stopping:
            with self.lock:
                # Read before the tasks, so that a slow task cannot make a watchdog timer fire
                # before the input that arrived meanwhile has been processed.
                now = time.monotonic()
                for task in self._tasks:
                    task()
                self._run_due_timers(now)
            self._wait_for_work()
        if self._thread_error:
            raise self._thread_error

    def _run_due_timers(self, now: float) -> None:
        for timer in self._timers:
            if timer.due_time - _TIMER_SLACK_SECONDS <= now:
                # Missed periods are dropped, not fired in a burst.
                timer.due_time = max(timer.due_time, now - 2 * _TIMER_SLACK_SECONDS)
                timer.due_time += timer.period_seconds
                timer.callback()

    def _wait_for_work(self) -> None:
        now = time.monotonic()
        timeouts = [timer.due_time + _TIMER_SLACK_SECONDS - now for timer in self._timers]
        with suppress(Empty):
            self._wake_requests.get(timeout=max(0, min([*timeouts, _MAX_SLEEP_SECONDS])))
        while not self._wake_requests.empty():
            self._wake_requests.get()
