import fcntl
import os
import subprocess
import sys
import time
from pathlib import Path

import numba
import pytest

from acoustic_regions.common.jit import LAST_CHECKED_NUMBA

SCRIPT = """
import sys
import numpy as np
from acoustic_regions.common import jit

if sys.argv[1:] == ["--unchecked-numba"]:
    jit.LAST_CHECKED_NUMBA = (0, 0)

@jit.kernel
def sum_range(count):
    return np.arange(count).sum()

print(sum_range(5), len(sum_range.stats.cache_hits))
"""
CACHE_MISS, CACHE_HIT = b"10 0\n", b"10 1\n"


@pytest.fixture
def start_script(tmp_path):
    """Start `SCRIPT` where no `__pycache__` can be created, as in a read-only install."""
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "__pycache__").touch()

    def start_with_cache(cache_home, *arguments):
        env = {**os.environ, "XDG_CACHE_HOME": str(cache_home)}
        env.pop("NUMBA_CACHE_DIR", None)
        command = [sys.executable, tmp_path / "script.py", *arguments]
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE)

    return start_with_cache


@pytest.mark.parametrize("arguments", [[], ["--unchecked-numba"]])
def test_read_only_install_compiles_once(start_script, tmp_path, arguments):
    outputs = [start_script(tmp_path / "home", *arguments).communicate()[0] for _ in range(2)]
    assert outputs == [CACHE_MISS, CACHE_HIT]


def test_kernel_runs_without_writable_cache_directory(start_script, tmp_path):
    assert start_script(tmp_path / "script.py").communicate()[0] == CACHE_MISS


@pytest.mark.skipif(numba.version_info.short > LAST_CHECKED_NUMBA, reason="uses numba's own cache")
def test_save_waits_for_readers_of_the_cache(start_script, tmp_path):
    start_script(tmp_path / "home").communicate()
    (index_file,) = (tmp_path / "home").rglob("*.nbi")
    index_file.unlink()
    descriptor = os.open(index_file.parent, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    writer = start_script(tmp_path / "home")
    while writer.poll() is None and f"WRITE {writer.pid} " not in Path("/proc/locks").read_text():
        time.sleep(0.05)
    assert not index_file.exists()
    os.close(descriptor)
    assert writer.communicate()[0] == CACHE_MISS
    assert index_file.exists()
