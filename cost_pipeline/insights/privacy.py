"""Keeps people's e-mail addresses out of what gets passed around."""

import dataclasses
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import msgspec

T = TypeVar("T")

_ADDRESS = re.compile(r"(?<![\w.%+-])([\w.%+-]+(?:'[\w.%+-]+)?)@((?:[\w-]+\.)+[^\W\d_]{2,})")
_SERVICE_ACCOUNTS = ".gserviceaccount.com"


def without_emails(value: T, known: Callable[[], Iterable[str]] = tuple) -> T:
    """Replace each address with a numbered person. A hash could be matched against a staff list.

    The `known` addresses are numbered first, so that a person has one number in every output.
    """
    people: dict[str, int] = {}

    def number(address: str) -> int:
        return people.setdefault(address.lower(), len(people) + 1)

    def replacement(match: re.Match[str]) -> str:
        if match[2].lower().endswith(_SERVICE_ACCOUNTS):
            return f"{match[1]} ({match[2].partition('.')[0]})"
        for address in () if people else known():
            if not address.lower().endswith(_SERVICE_ACCOUNTS):
                number(address)
        return f"person {number(match[0])}"

    def scrub(item: Any) -> Any:
        if isinstance(item, str):
            return _ADDRESS.sub(replacement, item) if "@" in item else item
        if isinstance(item, msgspec.Struct):
            fields = {name: scrub(getattr(item, name)) for name in item.__struct_fields__}
            return type(item)(**fields)
        if dataclasses.is_dataclass(item) and not isinstance(item, type):
            fields = {f.name: scrub(getattr(item, f.name)) for f in dataclasses.fields(item)}
            return type(item)(**fields)
        if isinstance(item, dict):
            return {key: scrub(inner) for key, inner in item.items()}
        if isinstance(item, tuple):
            return tuple(map(scrub, item))
        # Lists hold only numbers here, and there can be millions of them.
        return item

    return cast(T, scrub(value))
