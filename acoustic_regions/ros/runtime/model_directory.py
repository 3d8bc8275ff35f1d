"""Select, validate and lock the saved model that the nodes start from."""

import os
from pathlib import Path

from acoustic_regions.common.errors import ModelError, SettingsError
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.settings.nodes import ModelSettings


def open_model_directory(context: NodeContext, *, lock: bool) -> ModelDirectory:
    """Return the model's directory. With `lock`, a live process holds its lock until it exits.

    If the `model` setting is given, it must name a saved model or, live, an empty directory.
    """
    is_named = bool(context.get_settings(ModelSettings).model)
    if context.replaying and not is_named:
        return ModelDirectory(Path(os.devnull))  # has no files, so the model starts empty
    directory = ModelDirectory(context.model_path)
    if not context.live:
        return directory.require_model() if is_named else directory
    if is_named and not directory.list_files():
        _require_empty_directory(directory.path)
        if lock:
            context.log_warning(f"{directory.path} holds no model: starting an empty one")
    if lock:
        context.exit_stack.enter_context(directory.acquire_lock())
    return directory


def _require_empty_directory(path: Path) -> None:
    """Raise unless `path` has only hidden files, such as those of an interrupted save."""
    expected = "model must be the directory of a saved model, or an empty directory for a new one"
    try:
        names = sorted(each.name for each in path.iterdir() if not each.name.startswith("."))
    except (FileNotFoundError, NotADirectoryError) as error:
        raise SettingsError(f"{expected}, got {path}: {error.strerror}") from error
    except OSError as error:
        raise ModelError(f"{path}: cannot be read: {error.strerror}") from error
    if names:
        raise SettingsError(f"{expected}, got {path}, which holds {names[0]} and no model")
