"""Identification of bags, and of the files that make up one."""

import re
from pathlib import Path

from acoustic_regions.common.errors import InputError

MCAP_MAGIC = b"\x89MCAP0\r\n"
SQLITE_MAGIC = b"SQLite format 3\0"
ROS1_MAGIC = b"#ROSBAG V2.0\n"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_METADATA_NAME = "metadata.yaml"
_STORAGE_SUFFIX = re.compile(r"\.((mcap|db3)(\.zstd?)?|bag(\.active)?)$", re.IGNORECASE)
_SPLIT_NUMBER = re.compile(r"_(\d+)$")
# `label --bag` writes this, possibly beside its input. It holds no audio.
_LABEL_OUTPUT_SUFFIX = ".regions.mcap"


def is_bag(path: Path) -> bool:
    """Return whether `path` is to be read as a bag, and not as a sound file."""
    if path.name == _METADATA_NAME:
        return bool(_find_storage_files(path.parent))
    if path.is_dir() or _STORAGE_SUFFIX.search(path.name):
        return True
    if not path.is_file():
        raise InputError("is neither a file nor a directory")
    return read_magic(path).startswith((MCAP_MAGIC, SQLITE_MAGIC, ROS1_MAGIC))


def read_magic(path: Path) -> bytes:
    """Return the leading bytes of a file, which identify its format."""
    with path.open("rb") as file:
        return file.read(16)


def list_storage_files(path: Path, warnings: list[str]) -> list[Path]:
    """Return the files of the bag at `path`, in recording order. `metadata.yaml` is optional."""
    if path.is_file() and path.name != _METADATA_NAME:
        return [path]
    directory = path if path.is_dir() else path.parent
    files = _find_storage_files(directory)
    if not files:
        raise InputError("is a directory with no bag in it; to read sound files, name them")
    listed_stems = _read_listed_stems(directory / _METADATA_NAME)
    if any(stem in files for stem in listed_stems):
        warnings += [f"its file {stem} is missing" for stem in listed_stems if stem not in files]
        return [files[stem] for stem in listed_stems if stem in files]
    numbered = {
        int(match[1]): file for stem, file in files.items() if (match := _SPLIT_NUMBER.search(stem))
    }
    if len(files) > max(len(numbered), 1):
        raise InputError(f"holds several bags; name one of them: {', '.join(files)}")
    return [numbered[number] for number in sorted(numbered)] or list(files.values())


def list_bags(directory: Path) -> list[Path]:
    """Return `directory` if its storage files form one bag, or else each of those files."""
    files = _find_storage_files(directory)
    is_split = len(files) > 1 and len({_SPLIT_NUMBER.sub("_", stem) for stem in files}) == 1
    if files and (is_split or (directory / _METADATA_NAME).is_file()):
        return [directory]
    return list(files.values())


def _strip_suffix(name: str) -> str:
    return _STORAGE_SUFFIX.sub("", name)


def _find_storage_files(directory: Path) -> dict[str, Path]:
    """Return files by stem. An original overrides its compressed copy, which may be partial."""
    files: dict[str, Path] = {}
    for file in sorted(directory.iterdir()):
        is_ignored = file.name.startswith(".") or file.name.endswith(_LABEL_OUTPUT_SUFFIX)
        if _STORAGE_SUFFIX.search(file.name) and not is_ignored and file.is_file():
            files.setdefault(_strip_suffix(file.name), file)
    return files


def _read_listed_stems(metadata_path: Path) -> list[str]:
    """Return the stems that `metadata.yaml` lists: none if it is missing or truncated."""
    import yaml

    try:
        metadata = yaml.safe_load(metadata_path.read_bytes())["rosbag2_bagfile_information"]
        names = metadata["relative_file_paths"]
        return list(dict.fromkeys(_strip_suffix(Path(name).name) for name in names))
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return []
