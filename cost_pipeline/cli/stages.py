"""Progress through the graph, on stderr: a spinner, then a line for each stage that ends."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

if TYPE_CHECKING:
    from cost_pipeline.defs.once import Outcome


class Stages:
    def __init__(self) -> None:
        self._console = Console(stderr=True, soft_wrap=True)
        self._live = Live(
            console=self._console, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._began = time.monotonic()

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def start(self, title: str) -> None:
        self._began = time.monotonic()
        self._live.update(Spinner("line", Text(title)))

    def follow(self, outcomes: Iterable["Outcome"]) -> list["Outcome"]:
        """Show each stage as it ends, and return those that failed."""
        failed = []
        for outcome in outcomes:
            mark = Text("failed", "red") if outcome.errors else Text("done  ", "green")
            took = Text(f"{time.monotonic() - self._began:5.1f} s", "dim")
            self._console.print(mark, took, Text(outcome.title))
            for line in (*outcome.errors, *(f"Warning: {text}" for text in outcome.warnings)):
                self._console.print(Text(f"{'':15}{line}"))
            if outcome.errors:
                failed.append(outcome)
        return failed
