"""Run an executable: a module of `ros.nodes`, whose `start(context)` creates its nodes."""

import os
import signal
import sys
import threading
import traceback
from contextlib import ExitStack
from importlib import import_module

from acoustic_regions.common.errors import AcousticRegionsError
from acoustic_regions.common.text import escape_control_characters
from acoustic_regions.ros.runtime.event_loop import EventLoop

EXIT_USER_ERROR = 1
"""A bad setting, file or installation. A restart would fail again, so launch does not respawn."""
EXIT_CRASH = os.EX_SOFTWARE


def main(executable: str) -> int:
    """Run `executable` with the ROS arguments in `sys.argv`. SIGINT and SIGTERM return 0."""
    loop = EventLoop()
    _set_signal_handler(lambda *_: loop.stop())
    try:
        _run_executable(executable, loop)
        exit_code = 0
    except (AcousticRegionsError, ModuleNotFoundError) as error:
        print(f"{executable}: error: {escape_control_characters(str(error))}", file=sys.stderr)
        exit_code = EXIT_USER_ERROR
    except Exception:
        traceback.print_exc()
        exit_code = EXIT_CRASH
    _set_signal_handler(signal.SIG_IGN)  # or Python would restore the fatal defaults as it exits
    if threading.active_count() > 1:
        # A thread in the compiler or in a blocked driver would crash or hang a normal exit.
        sys.stdout.flush()
        os._exit(exit_code)
    return exit_code


def _set_signal_handler(handler: "signal._HANDLER") -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, handler)


def _run_executable(executable: str, loop: EventLoop) -> None:
    # The imports take a second or two, so they follow the installation of the signal handlers.
    from acoustic_regions.ros.runtime.context import NodeContext

    with ExitStack() as exit_stack:
        context = NodeContext(executable, loop, exit_stack)
        import_module(f"acoustic_regions.ros.nodes.{executable}").start(context)
        context.run()


if __name__ == "__main__":
    sys.exit(main(sys.argv.pop(1)))
