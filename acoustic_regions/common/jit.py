"""The decorator that compiles every hot loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}
# The last release whose private API `KernelCache` has been checked against. To raise it, read
# numba's `core/caching.py` and run `test_jit.py`. Later releases use numba's own cache.
LAST_CHECKED_NUMBA = (0, 68)


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and cache it beside the source or in `~/.cache`.

    Numba invalidates the cache only when the kernel's own file changes, so a kernel may call
    kernels and read constants from that file alone. It releases the GIL while it runs.
    """
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no cache directory is writable, as for a user with no home
        if numba.version_info.short <= LAST_CHECKED_NUMBA:
            from acoustic_regions.common.kernel_cache import KernelCache

            dispatcher._cache = KernelCache(function)
        else:
            dispatcher.enable_caching()
    return cast(Function, dispatcher)
