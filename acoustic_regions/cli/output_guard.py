"""Refuse an output path that would replace an input or modify a bag."""

import os
from collections.abc import Iterable
from pathlib import Path

from acoustic_regions.common.errors import OutputError

_BAG_METADATA = "metadata.yaml"


class OutputGuard:
    """Compares paths by inode, so links, `..` and case-insensitive file systems are covered."""

    def __init__(self, inputs: Iterable[Path | None]) -> None:
        """Protect `inputs`, which are files or directories. None and missing paths are skipped."""
        self._inputs = {inode: path for path in inputs if path and (inode := _get_inode(path))}

    def check_path(self, output: Path) -> Path:
        """Return `output`, or raise `OutputError` if it is an input, or is in one or in any bag."""
        if (inode := _get_inode(output)) in self._inputs:
            raise OutputError(
                f"{output}: the output would replace the input {self._inputs[inode]}: "
                "choose another path"
            )
        parent = Path(os.path.realpath(output.parent))
        for directory in (parent, *parent.parents):
            if (inode := _get_inode(directory)) in self._inputs:
                raise OutputError(
                    f"{output}: the output would be inside the input {self._inputs[inode]}: "
                    "choose another directory"
                )
        if _is_bag_directory(parent):
            raise OutputError(
                f"{output}: the output would be inside the bag {parent}: choose another directory"
            )
        return output


def _get_inode(path: Path) -> tuple[int, int] | None:
    """Return the device and inode numbers of `path`, or None if it is inaccessible."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _is_bag_directory(directory: Path) -> bool:
    try:
        with (directory / _BAG_METADATA).open("rb") as file:
            return b"rosbag2_bagfile_information" in file.read(4096)
    except OSError:
        return False
