"""Handing freed memory back to the system."""

import ctypes
import platform
import sys


def return_free_memory() -> None:
    """The allocators keep what each thread has freed, and the next step's large arrays can't use it."""
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
