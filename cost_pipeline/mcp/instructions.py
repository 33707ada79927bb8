"""The section that `agent-setup` keeps in an agent's instruction file."""

import codecs
from pathlib import Path

from cost_pipeline.atomic_files import replace_file
from cost_pipeline.errors import InputError

_START = "<!-- cost-pipeline:start -->"
_END = "<!-- cost-pipeline:end -->"
_SECTION = f"""\
{_START}
## Checking dbt changes

- After editing a dbt project, run `cost-pipeline diff --format json`. It compiles your work and
  the main branch, and says what the next production run will break and cost.
- Only the verdict `safe` (exit 0) is a pass. For `blocked` (1), apply each finding's `fix`. For
  `review` (2), show the user the findings and `not_checked`. `error` (3) means nothing was checked.
- A null cost is unknown, not zero.
- Do not acknowledge a finding, edit the policy or run a full refresh unless the user asks.
- With the MCP server (`cost-pipeline mcp`), call `column_impact` before you rename or remove a
  column, and `node_cost` before you change how a model is built. `costs`, `why` and `savings`
  answer questions about the bill.
{_END}"""
_WIDE_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def add_instructions(file: Path) -> bool:
    """Add or refresh the section, keeping every other byte. False if nothing had to change."""
    file = file.resolve()
    before = file.read_bytes() if file.exists() else b""
    # Latin-1 maps bytes to characters one to one, so any ASCII-based encoding comes back intact.
    encoding = _WIDE_ENCODINGS.get(before[:2], "latin-1")
    try:
        after = _with_section(before.decode(encoding), file).encode(encoding)
    except UnicodeError:
        raise InputError(f"{file} is not a text file.", "Name another with --file.") from None
    if after == before:
        return False
    replace_file(file, after)
    return True


def _with_section(text: str, file: Path) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    section = _SECTION.replace("\n", newline)
    if _START not in text and _END not in text:
        gap = "" if not text else newline if text.endswith("\n") else newline * 2
        return f"{text}{gap}{section}{newline}"
    start, end = text.find(_START), text.find(_END)
    if (text.count(_START), text.count(_END)) != (1, 1) or end < start:
        raise InputError(
            f"The cost-pipeline markers in {file} do not pair up.",
            f"Leave one `{_START}` and then one `{_END}`, or remove both.",
        )
    return text[:start] + section + text[end + len(_END) :]
