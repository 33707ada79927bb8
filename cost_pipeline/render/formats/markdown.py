"""Put anyone's text into Markdown so that it stays text, on GitHub and on GitLab."""

import re

_SPECIAL = re.compile(r"[\\`*_\[\]~$|]")
# Mentions, issue and milestone references, and addresses are live anywhere but in a code span.
_LIVE_WORD = re.compile(r"(?<!\S)(\S*(?:@|[#!%&]\w|://|www\.|:\w+:|\w~|~\w)\S*)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def code(text: str) -> str:
    text = one_line(text)
    fence = "`" * (max(map(len, re.findall(r"`+", text)), default=0) + 1)
    padding = " " if "`" in text or not text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def sentence(text: str) -> str:
    """Everything is escaped, but names in backticks stay code."""
    parts = re.split(r"`([^`]+)`", one_line(text))
    pieces = [code(part) if index % 2 else _escape(part) for index, part in enumerate(parts)]
    # Two code spans that touch would read as one with a longer fence.
    return _unmarked(re.sub("(?<=`)\0+(?=`)", " ", "\0".join(pieces)).replace("\0", ""))


def cell(text: str) -> str:
    return re.sub(r"(?<!\\)\|", r"\\|", sentence(text.replace("\\|", "|")))


def _escape(text: str) -> str:
    return "".join(
        code(part) if index % 2 else _SPECIAL.sub(r"\\\g<0>", part.translate(_ENTITIES))
        for index, part in enumerate(_LIVE_WORD.split(text))
    )


def _unmarked(line: str) -> str:
    """At the start of a line, `/` is a GitLab quick action and `::` a workflow command."""
    return f"\\{line}" if line.startswith(("/", ":", "#", "- ", "+ ", "=")) else line
