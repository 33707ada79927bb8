"""Use the machine's other cores."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Self

_MAX_PROCESSES = 8
# In characters. With less to do, starting a process or sending it a batch costs more than it saves.
_WORTH_A_PROCESS, _WORTH_A_BATCH = 150_000, 8_000
_SWITCH_SECONDS = 0.0002

_task: Callable[[str], bytes] | None = None
"""In a worker of `WorkAhead`, what it does with each text."""


def usable_cores() -> int:
    # Forking is only safe on Linux, and only in a process with no other threads.
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), _MAX_PROCESSES)


def forked(processes: int, task: Callable[[str], bytes] | None = None) -> ProcessPoolExecutor:
    """Workers that inherit what is already imported, which a fresh interpreter would not. They
    inherit `task` too, so it need not be one that can be pickled."""
    context = multiprocessing.get_context("fork")
    return ProcessPoolExecutor(processes, context, _start_worker, (task,))


def _start_worker(task: Callable[[str], bytes] | None) -> None:
    global _task
    _task = task
    # Ctrl-C reaches the workers too. One that stops half-way through a reply hangs its parent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A killed parent does not stop its workers, and they would keep its output open."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class WorkAhead:
    """Runs `task` on the spare cores for texts whose results will be needed soon.

    The caller goes on meanwhile. If it needs a result that is not ready, `take` gives None and it
    does that work itself, which is quicker than waiting for the rest of a batch.
    """

    def __init__(self, task: Callable[[str], bytes]) -> None:
        self._task, self._workers = task, usable_cores() - 1
        self._pool: ProcessPoolExecutor | None = None
        self._unsent: list[dict[str, None]] = [{}]
        self._sent: dict[str, Future[dict[str, bytes]] | None] = {}
        """Each text that was added and not yet taken, with its batch's results once it is sent."""
        self._size = 0

    def __enter__(self) -> Self:
        # The pool's own threads pass the batches on. While the caller computes, Python would let
        # them run only every 5 ms, and the workers would stand idle most of the time.
        self._usual_interval = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS if self._workers else self._usual_interval)
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        sys.setswitchinterval(self._usual_interval)

    def add(self, texts: Iterable[str]) -> None:
        """The texts of one call go to the same worker."""
        if not self._workers:
            return
        new = dict.fromkeys(text for text in texts if text not in self._sent)
        self._sent |= new
        self._unsent[-1] |= new
        self._size += sum(map(len, new))
        if sum(map(len, self._unsent[-1])) < _WORTH_A_BATCH:
            return
        if self._size >= _WORTH_A_PROCESS:
            self._send()
        self._unsent.append({})

    def take(self, text: str) -> bytes | None:
        batch = self._sent.pop(text, None)
        # After an error the caller does the work again, and so sees which text is at fault.
        if batch is None or batch.cancel() or not batch.done() or batch.exception():
            return None
        return batch.result()[text]

    def _send(self) -> None:
        self._pool = self._pool or forked(self._workers, self._task)
        for batch in self._unsent:
            texts = [text for text in batch if text in self._sent]
            with contextlib.suppress(BrokenExecutor):
                self._sent |= dict.fromkeys(texts, self._pool.submit(_run_batch, texts))
        self._unsent.clear()


def _run_batch(texts: list[str]) -> dict[str, bytes]:
    assert _task
    return {text: _task(text) for text in texts}
