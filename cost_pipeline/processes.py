"""Use the machine's other cores."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

_MAX_PROCESSES = 8


def usable_cores() -> int:
    # Forking is only safe on Linux, and only in a process with no other threads.
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), _MAX_PROCESSES)


def forked(processes: int) -> ProcessPoolExecutor:
    """Workers that inherit what is already imported, which a fresh interpreter would not."""
    return ProcessPoolExecutor(processes, multiprocessing.get_context("fork"))
