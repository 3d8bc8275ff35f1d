"""A process pool that stops immediately and replaces a worker that dies.

`ProcessPoolExecutor` does neither: it waits for running tasks, and one dead worker fails them all.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Generic, TypeVar

from acoustic_regions.common.errors import AcousticRegionsError

Result = TypeVar("Result")

# After SIGTERM, a worker has this long to delete its temporary files before SIGKILL.
_TERMINATE_TIMEOUT_SECONDS = 1.0


@dataclass(frozen=True)
class WorkerExit:
    """The result of a task whose worker died. A negative `exit_code` is a signal number."""

    exit_code: int

    def __str__(self) -> str:
        if self.exit_code < 0:
            return f"the worker process was killed by signal {-self.exit_code}"
        return f"the worker process exited with code {self.exit_code}"


class WorkerPool(Generic[Result]):
    """Calls `run_task(index)` in forked workers. Only indices and results are pickled."""

    def __init__(self, run_task: Callable[[int], Result], worker_count: int) -> None:
        self._run_task = run_task
        self._worker_count = worker_count
        self._processes: dict[Connection, BaseProcess] = {}
        self._running_tasks: dict[Connection, int] = {}
        self.unfinished_tasks: set[int] = set()
        """The tasks that were started and have returned no result."""

    def run_tasks(self, task_count: int) -> Generator[Result | WorkerExit, None, None]:
        """Yield the results in index order. Closing the generator terminates the workers.

        An `AcousticRegionsError` from a task is raised here.
        """
        results: dict[int, Result | WorkerExit] = {}
        next_task = 0
        try:
            for index in range(task_count):
                while index not in results:
                    while next_task < task_count and len(self._running_tasks) < self._worker_count:
                        self._submit_task(next_task)
                        next_task += 1
                    results |= self._receive_results()
                yield results.pop(index)
        finally:
            self._terminate_workers()

    def _submit_task(self, index: int) -> None:
        idle = self._processes.keys() - self._running_tasks.keys()
        connection = idle.pop() if idle else self._start_worker()
        self._running_tasks[connection] = index
        self.unfinished_tasks.add(index)
        with suppress(OSError):  # `_receive_results` reports a dead worker
            connection.send(index)

    def _start_worker(self) -> Connection:
        context = multiprocessing.get_context("fork")
        connection, worker_connection = context.Pipe()
        process = context.Process(target=self._serve_tasks, args=(worker_connection,))
        # The worker inherits the mask and keeps SIGINT blocked, so only the parent handles Ctrl-C.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            process.start()
            self._processes[connection] = process
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        worker_connection.close()
        return connection

    def _receive_results(self) -> dict[int, Result | WorkerExit]:
        results = {}
        ready = wait(list(self._running_tasks))
        for connection in [each for each in self._running_tasks if each in ready]:
            index = self._running_tasks.pop(connection)
            try:
                result = connection.recv()
                self.unfinished_tasks.remove(index)
            except (EOFError, OSError):
                process = self._processes.pop(connection)
                process.join()
                result = WorkerExit(process.exitcode or 0)
            if isinstance(result, AcousticRegionsError):
                raise result
            results[index] = result
        return results

    def _terminate_workers(self) -> None:
        for process in self._processes.values():
            process.terminate()
        deadline = time.monotonic() + _TERMINATE_TIMEOUT_SECONDS
        for process in self._processes.values():
            process.join(max(0.0, deadline - time.monotonic()))
            process.kill()
            process.join()

    def _serve_tasks(self, connection: Connection) -> None:
        threading.Thread(target=_terminate_with_parent, daemon=True).start()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
        while True:
            try:
                connection.send(self._run_task(connection.recv()))
            except AcousticRegionsError as error:
                connection.send(error)


def _terminate_with_parent() -> None:
    """Wait until the parent process has exited, as after SIGKILL, then terminate this worker."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_TERMINATE_TIMEOUT_SECONDS)
        os.kill(os.getpid(), signal.SIGKILL)
