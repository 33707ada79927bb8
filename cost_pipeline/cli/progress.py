"""Progress through steps that may run at once, on stderr."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from cost_pipeline.workflows.diff.request import Stage


@contextmanager
def spinners() -> Iterator[Stage]:
    """A spinner for each step that is running, and a line for each that is done."""
    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    progress = Progress(*columns, console=console, transient=True)

    @contextmanager
    def stage(title: str) -> Iterator[None]:
        task, began = progress.add_task(title), time.monotonic()
        try:
            yield
            console.print(f"{title}: {time.monotonic() - began:.1f} s", style="dim")
        finally:
            progress.remove_task(task)

    with progress if console.is_terminal else nullcontext():
        yield stage
