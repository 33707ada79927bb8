"""Read YAML and variables into dataclasses, and explain what is wrong with them."""

import dataclasses
import functools
import operator
import os
import re
import types
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import pydantic
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from cost_pipeline.errors import InputError
from cost_pipeline.settings.yaml_files import TextLoader, load_yaml
from cost_pipeline.words import did_you_mean

T = TypeVar("T")

MAX_SMALL_FILE_BYTES = 2**28
_MOST_FAULTS = 10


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
    values = overlay(parse_own_yaml(read_file(file), str(file)) if file else {}, variables)
    return validate(kind, values, str(file) if file else f"the {variable_prefix}* variables")


def read_file(file: Path) -> bytes:
    try:
        if file.stat().st_size > MAX_SMALL_FILE_BYTES:
            cause = f"{file} holds more than {MAX_SMALL_FILE_BYTES >> 20} MiB."
            raise InputError(cause, "Check that it is the right file.")
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.", "Check the path.") from None


def parse_yaml(content: bytes, origin: str) -> dict[str, Any]:
    """Read one of dbt's YAML mappings, as dbt does."""
    return _mapping(load_yaml(content, origin), origin)


def parse_own_yaml(content: bytes, origin: str) -> dict[str, Any]:
    """Read a mapping for `validate`: each value stays text, and no key may be there twice."""
    return _mapping(load_yaml(content, origin, TextLoader), origin)


def _mapping(document: Any, origin: str) -> dict[str, Any]:
    """A key with nothing under it counts as absent."""
    if not isinstance(document, dict | None):
        raise InputError(f"{origin} is not a YAML mapping.", "Write it as `key: value` lines.")
    return overlay({}, document or {})


def validate(kind: type[T], values: dict[str, Any], origin: str) -> T:
    """Build a dataclass from plain values, refusing keys that it does not have."""
    config = pydantic.ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
    try:
        adapter = pydantic.TypeAdapter(tuple[kind], config=config)  # type: ignore[valid-type]
        [built] = adapter.validate_python((_as_meant(kind, values),), extra="forbid")
        return typing.cast(T, built)
    except pydantic.ValidationError as error:
        faults = "; ".join(_explain(kind, fault) for fault in error.errors()[:_MOST_FAULTS])
        raise InputError(f"In {origin}: {faults}.", "Correct it and run again.") from None


def overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        if isinstance(value, dict):
            below = merged.get(key)
            merged[key] = overlay(below if isinstance(below, dict) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged


def _as_meant(hint: Any, value: Any) -> Any:
    """A choice in any letter case, and `~` in a path."""
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return _as_meant(inner[0], value)
    if origin is typing.Literal and isinstance(value, str):
        return value.strip().lower()
    if hint is Path and isinstance(value, str):
        return os.path.expanduser(value)  # noqa: PTH111  Path's own raises for an unknown user.
    if origin is tuple and isinstance(value, list):
        return [_as_meant(inner[0], item) for item in value]
    if isinstance(hint, type) and dataclasses.is_dataclass(hint) and isinstance(value, dict):
        hints = _hints(hint)
        return {key: _as_meant(hints.get(key), item) for key, item in value.items()}
    return value


_hints = functools.cache(typing.get_type_hints)


def _explain(kind: type, fault: ErrorDetails) -> str:
    # The value is left out: it may be a secret.
    place = ".".join(map(str, fault["loc"][1:]))
    if fault["type"] != "unexpected_keyword_argument":
        wanted = fault["msg"].replace("a valid tuple", "a list, such as [a, b]")
        return f"`{place}`: {re.sub('a dictionary or an instance of .*', 'a section', wanted)}"
    hint = did_you_mean(str(fault["loc"][-1]).lower(), set(_all_keys(kind)))
    return f"`{place}` is not a known key" + (f" ({hint[0].lower()}{hint[1:]})" if hint else "")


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
