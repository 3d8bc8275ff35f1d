"""An exclusive advisory lock on a directory, which the kernel releases when its process exits."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from acoustic_regions.common.errors import ModelError, OutputError


@contextmanager
def lock_directory(path: Path) -> Iterator[None]:
    """Create and lock `path`, or raise `ModelError` if it is locked.

    A directory that this call created is removed again if it is empty at the end of the block.
    """
    with ExitStack() as stack:
        try:
            existed = path.exists()
            path.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise ModelError(f"{path}: in use by a running node or command") from error
        except OSError as error:
            raise OutputError(f"{path}: cannot be written: {error.strerror}") from error
        try:
            yield
        finally:
            if not existed:
                with suppress(OSError):
                    path.rmdir()
