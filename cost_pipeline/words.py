"""Counting, listing and matching the names that messages speak of."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(names: Sequence[str], most: int | None) -> str:
    """The first `most` names, and how many others there are."""
    shown = names[:most]
    others = len(names) - len(shown)
    return ", ".join(shown) + (f" and {others:,} more" if others else "")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A question that suggests the nearest known name; empty if none is near."""
    import difflib

    nearest = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean `{nearest[0]}`?" if nearest else ""


def matches(globs: Iterable[str], *names: str | None) -> bool:
    """Some glob fits some name, in any letter case."""
    return any(fnmatchcase(name.lower(), glob.lower()) for glob in globs for name in names if name)
