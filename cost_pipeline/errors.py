"""Failures that a user can act on. Entry points print them with no traceback."""


class CostPipelineError(Exception):
    """An expected failure: what went wrong, and what to do about it."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}".strip()


class InputError(CostPipelineError):
    """A file, setting or argument cannot be used."""


class StoreError(CostPipelineError):
    """The store cannot be opened, read or written."""


class ServiceError(CostPipelineError):
    """A warehouse, a forge, git or dbt failed or refused."""


class MissingExtraError(CostPipelineError):
    """A live platform is configured, but its client is not installed."""

    def __init__(self, extra: str) -> None:
        super().__init__(
            f"The {extra} client is not installed.",
            f"In a checkout run `uv sync --extra {extra}`; otherwise repeat your install command "
            f"with `[{extra}]` after the package's name or path.",
        )
