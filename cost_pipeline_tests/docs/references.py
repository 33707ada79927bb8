"""The reference pages, made from the code. Run this module to write them."""

import ast
import dataclasses
import inspect
import itertools
import json
import types
import typing

import typer

from cost_pipeline.cli.main import app
from cost_pipeline.render.check.json import json_schema
from cost_pipeline.settings import Settings
from cost_pipeline_tests.docs.ledger_references import DOCS, PAGES, current
from cost_pipeline_tests.docs.rules_reference import rules_page

COMMANDS = """# Commands

In a clone, put `uv run` before each. `--version` prints the version. Any error exits with 3;
with `--format json` it is JSON on stdout too. This page is generated from the code.
"""
SETTINGS = """# Settings

No setting is required. A flag beats a variable, a variable beats the file, and the file beats the
default. The file is `cost-pipeline.yml` in the working folder, or the one that
`COST_PIPELINE_CONFIG` names. A variable is the key's path in capitals with `__` between its parts,
such as `COST_PIPELINE_CHECK__FAIL_ON`; write a list or a mapping in it as JSON. Secrets are never
settings: a setting names the variable that holds one.
This page is generated from the code.
"""


def commands():
    group = typer.main.get_command(app)
    return {name: group.get_command(None, name) for name in group.list_commands(None)}


def pages():
    return {
        "reference/commands.md": "\n".join(
            [COMMANDS, *itertools.starmap(_command, commands().items())]
        ),
        "reference/settings.md": "\n".join([SETTINGS, *_sections(Settings, "")]),
        "reference/rules.md": rules_page(),
        "check.schema.json": json.dumps(json_schema(), indent=2) + "\n",
        **{page: current(page) for page in PAGES},
    }


def _command(name, command):
    context = typer.Context(command)
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    rows = [_row(f"`{usage}`", text) for usage, text in records]
    table = ["| Option | Meaning |", "|---|---|", *rows, ""] if rows else []
    return "\n".join([f"## {name}\n\n{inspect.cleandoc(command.help)}\n", *table])


def _sections(kind, path):
    hints, meanings = typing.get_type_hints(kind), _field_docs(kind)
    rows, inner = [], []
    for field in dataclasses.fields(kind):
        section = next(_dataclasses_in(hints[field.name]), None)
        default = "" if section else _default(field)
        rows.append(
            _row(f"`{field.name}`", _type(hints[field.name]), default, meanings[field.name])
        )
        inner += _sections(section, f"{path}.{field.name}".lstrip(".")) if section else []
    head = [f"## {f'`{path}`' if path else 'Top level'}\n", "| Key | Type | Default | Meaning |"]
    return ["\n".join([*head, "|---|---|---|---|", *rows, ""]), *inner]


def _field_docs(kind):
    docs = {}
    for owner in filter(dataclasses.is_dataclass, reversed(kind.__mro__)):
        body = ast.parse(inspect.getsource(owner)).body[0].body
        for statement, after in itertools.pairwise(body):
            if isinstance(statement, ast.AnnAssign) and isinstance(after, ast.Expr):
                docs[statement.target.id] = after.value.value
    return docs


def _dataclasses_in(hint):
    if dataclasses.is_dataclass(hint):
        yield hint
    for inner in typing.get_args(hint):
        yield from _dataclasses_in(inner)


def _type(hint):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return ", ".join(f"`{choice}`" for choice in arguments)
    if origin in (types.UnionType, typing.Union):
        return " or ".join(dict.fromkeys(_type(a) for a in arguments if a is not type(None)))
    if origin:
        return "mapping" if len(set(arguments) - {...}) > 1 or origin is dict else "list"
    names = {"str": "text", "bool": "true or false", "Path": "path", "date": "date"}
    return "section" if dataclasses.is_dataclass(hint) else names.get(hint.__name__, "number")


def _default(field):
    if field.default is field.default_factory is dataclasses.MISSING:
        return "required"
    value = field.default_factory() if field.default is dataclasses.MISSING else field.default
    if value in (None, (), {}, ""):
        return ""
    return f"`{json.dumps(value, default=str).replace(chr(34), '')}`"


def _row(*cells):
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    for file, text in pages().items():
        (DOCS / file).write_text(text)
