"""Read YAML and variables into dataclasses, and explain what is wrong with them."""

import dataclasses
import difflib
import functools
import operator
import re
import types
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from cost_pipeline.errors import InputError

T = TypeVar("T")


def read_settings(kind: type[T], file: Path | None, variable_prefix: str) -> T:
    """Build `kind` from a file, with variables such as `PREFIX_SECTION__KEY` laid over it."""
    model = _as_model(kind, BaseSettings)
    try:
        variables = EnvSettingsSource(
            model, env_prefix=variable_prefix, env_nested_delimiter="__", env_ignore_empty=True
        )()
    except SettingsError as error:
        raise InputError(
            f"A {variable_prefix}* variable cannot be read: {error}.",
            'Write lists and mappings as JSON, such as ["a", "b"].',
        ) from None
    values = _overlay(parse_yaml(read_file(file), str(file)) if file else {}, variables)
    return validate(kind, values, str(file) if file else f"the {variable_prefix}* variables")


def read_file(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.", "Check the path.") from None


def parse_yaml(content: bytes, origin: str) -> dict[str, Any]:
    """Read one YAML mapping. A key with nothing under it counts as absent."""
    try:
        document = yaml.safe_load(content)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(
            f"{origin} is not valid YAML: {' '.join(str(error).split())}.",
            "Save it as UTF-8, indented with spaces.",
        ) from None
    if not isinstance(document, dict | None):
        raise InputError(f"{origin} is not a YAML mapping.", "Write it as `key: value` lines.")
    return _overlay({}, document or {})


def validate(kind: type[T], values: dict[str, Any], origin: str) -> T:
    """Build a dataclass from plain values, refusing keys that it does not have."""
    config = pydantic.ConfigDict(coerce_numbers_to_str=True)
    try:
        adapter = pydantic.TypeAdapter(tuple[kind], config=config)  # type: ignore[valid-type]
        return typing.cast(T, adapter.validate_python((values,), extra="forbid")[0])
    except pydantic.ValidationError as error:
        faults = "; ".join(_explain(kind, fault) for fault in error.errors())
        raise InputError(f"In {origin}: {faults}.", "Correct it and run again.") from None


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        if isinstance(value, dict):
            below = merged.get(key)
            merged[key] = _overlay(below if isinstance(below, dict) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged


def _explain(kind: type, fault: ErrorDetails) -> str:
    # The value is left out: it may be a secret.
    place = ".".join(map(str, fault["loc"][1:]))
    if fault["type"] != "unexpected_keyword_argument":
        wanted = fault["msg"].replace("a valid tuple", "a list, such as [a, b]")
        return f"`{place}`: {re.sub('a dictionary or an instance of .*', 'a section', wanted)}"
    nearest = difflib.get_close_matches(str(fault["loc"][-1]).lower(), set(_all_keys(kind)), n=1)
    return f"`{place}` is not a known key" + (f" (did you mean `{nearest[0]}`?)" if nearest else "")


def _as_model(hint: Any, base: type[pydantic.BaseModel] = pydantic.BaseModel) -> Any:
    """Mirror dataclasses as models, which is how pydantic-settings finds nested variables."""
    if isinstance(hint, types.UnionType):
        return functools.reduce(operator.or_, map(_as_model, typing.get_args(hint)))
    if not (isinstance(hint, type) and dataclasses.is_dataclass(hint)):
        return hint
    hints = typing.get_type_hints(hint)
    fields: dict[str, Any] = {name: (_as_model(inner), None) for name, inner in hints.items()}
    return pydantic.create_model(hint.__name__, __base__=base, **fields)


def _all_keys(hint: Any) -> Iterator[str]:
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        for name, inner in typing.get_type_hints(hint).items():
            yield name
            yield from _all_keys(inner)
    for inner in typing.get_args(hint):
        yield from _all_keys(inner)
