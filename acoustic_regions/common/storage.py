"""Write files atomically, and store arrays in a validated, versioned format."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from acoustic_regions.common.arrays import Array
from acoustic_regions.common.errors import ModelError, OutputError

FORMAT_VERSION = 2
MAX_STORED_BYTES = 1 << 30
_HEADER_KEY = "header_json"


@contextmanager
def write_atomically(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block succeeds.

    With `durable`, the file is also synchronised to disk, so it survives a power cut.
    """
    temporary_path = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        if durable:
            _sync_to_disk(temporary_path)
        temporary_path.replace(path)
        if durable:
            _sync_to_disk(path.parent)
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _sync_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class Snapshot:
    """The content of one stored file: plain JSON values, and named arrays."""

    fields: Mapping[str, Any]
    arrays: Mapping[str, Array]
    format_version: int = FORMAT_VERSION
    """The version of the file that was read. Readers migrate older versions."""

    def get_array(self, name: str, dtype: type, *shape: int | None) -> Array:
        """Return the array `name`, which must be finite and have `dtype` and `shape`.

        A None in `shape` matches any length. Kernels do not check bounds, so every array that
        they index is read through here.
        """
        array = self.arrays[name]
        has_shape = array.ndim == len(shape) and all(
            expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
        )
        if array.dtype != dtype or not has_shape:
            raise ValueError(
                f"{name} must be {np.dtype(dtype)} of shape {shape}, "
                f"not {array.dtype} of shape {array.shape}"
            )
        if not np.isfinite(array).all():
            raise ValueError(f"{name} must be finite, but has NaN or infinite values")
        return np.ascontiguousarray(array)


def save_snapshot(path: Path, kind: str, snapshot: Snapshot) -> None:
    """Write `snapshot` as an `.npz` file, with its fields, `kind` and format version as JSON."""
    header = json.dumps({"kind": kind, "format": FORMAT_VERSION, "fields": snapshot.fields})
    arrays: dict[str, Any] = {
        _HEADER_KEY: np.frombuffer(header.encode(), np.uint8),
        **snapshot.arrays,
    }
    with write_atomically(path, durable=True) as temporary_path, temporary_path.open("wb") as file:
        np.savez_compressed(file, **arrays)


@contextmanager
def load_snapshot(path: Path, kind: str) -> Iterator[Snapshot]:
    """Yield the snapshot in `path`. A lookup or validation error in the block means corruption."""
    if not path.is_file():
        raise ModelError(f"{path}: no such file")
    try:
        arrays = _read_arrays(path)
        header = json.loads(arrays.pop(_HEADER_KEY).tobytes())
        if header["kind"] != kind:
            raise ModelError(f"{path}: holds {header['kind']}, not {kind}")
        if header["format"] > FORMAT_VERSION:
            raise ModelError(
                f"{path}: written by a later version of acoustic_regions "
                f"(format {header['format']}, and this one reads {FORMAT_VERSION})"
            )
        yield Snapshot(header["fields"], arrays, header["format"])
    except PermissionError as error:
        raise ModelError(f"{path}: cannot be read: {error.strerror}") from error
    except _CORRUPTION_ERRORS as error:
        raise ModelError(f"{path}: damaged ({type(error).__name__}: {error})") from error


_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def _read_arrays(path: Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_STORED_BYTES:
            raise ModelError(f"{path}: unpacks to more than {MAX_STORED_BYTES >> 20} MiB")
        # Reading a member to its end checks its CRC before NumPy parses it.
        return {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
        }
