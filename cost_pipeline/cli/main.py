"""The `cost-pipeline` command: finds the subcommand, and turns failures into messages."""

import importlib
import io
import itertools
import json
import os
import pkgutil
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from cost_pipeline.cli import commands
from cost_pipeline.errors import CostPipelineError

ERROR_EXIT_CODE = 3
_MODULES = {
    module.name.strip("_").replace("_", "-"): f"{commands.__name__}.{module.name}"
    for module in pkgutil.iter_modules(commands.__path__)
}
_TASKS = {
    "Start": ("demo", "init", "doctor"),
    "Check a change": ("check", "diff", "backtest", "push", "ci", "items"),
    "Understand the bill": ("import", "costs", "why", "report", "export"),
    "Cut the bill": ("savings", "fix", "dismiss"),
    "Operate": ("run", "alerts", "snooze", "backup", "restore", "prune"),
    "Work with coding agents": ("mcp", "agent-setup"),
}


class _LazyCommands(TyperGroup):
    """Imports only the command that is called."""

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(_MODULES)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """By task, and each with its whole summary."""
        listed = set(itertools.chain(*_TASKS.values()))
        for task, names in (_TASKS | {"More": sorted(_MODULES.keys() - listed)}).items():
            found = {name: self.get_command(ctx, name) for name in names if name in _MODULES}
            if found:
                rows = [(f"{n:11}", c.help.partition("\n\n")[0]) for n, c in found.items()]
                with formatter.section(task):
                    formatter.write_dl(rows)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _MODULES:
            return None
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(cmd_name)(importlib.import_module(_MODULES[cmd_name]).command)
        return typer.main.get_command(single)


app = typer.Typer(
    cls=_LazyCommands, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)


@app.callback(invoke_without_command=True)
def _root(
    ctx: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """What a dbt pull request will break and cost, and where every warehouse dollar went."""
    if version:
        from importlib.metadata import version as installed_version

        print(f"cost-pipeline {installed_version('cost-pipeline')}")
        raise typer.Exit
    if ctx.invoked_subcommand is None:
        print(ctx.get_help())


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Users' names can hold any character, whatever the locale says.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        sys.exit(app(prog_name="cost-pipeline", standalone_mode=False) or 0)
    except CostPipelineError as error:
        _fail(error.cause, error.fix)
    except typer.TyperException as error:
        # Click's own exit code for wrong usage is 2, which would read as the verdict `review`.
        _fail(error.format_message(), "Run the command with --help to see its options.")
    except BrokenPipeError:
        sys.exit(ERROR_EXIT_CODE)
    except OSError as error:
        _fail(f"{error}.", "Check the path, its permissions and the free disk space.")
    except Exception as error:
        # A bug keeps its traceback, but Python's exit code 1 would read as `blocked`.
        sys.excepthook(type(error), error, error.__traceback__)
        _fail(f"Internal error: {type(error).__name__}.", "Please report it with the lines above.")


def _fail(cause: str, fix: str) -> NoReturn:
    words = [word for argument in sys.argv[1:] for word in argument.split("=", 1)]
    asked = dict(itertools.pairwise(words)).get("--format", os.environ.get("COST_PIPELINE_FORMAT"))
    if asked == "json":
        failure = {"message": cause, "fix": fix}
        print(json.dumps({"schema_version": 1, "verdict": "error", "error": failure}))
    print(f"Error: {cause}\n{fix}".rstrip(), file=sys.stderr)
    sys.exit(ERROR_EXIT_CODE)
