"""Open items in the terminal and as forge issues."""

from collections.abc import Iterable, Iterator, Sequence

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.render.formats.markdown import code, one_line, sentence
from cost_pipeline.store.state.records import OpenItem

_KINDS = {
    "at_risk": "At risk",
    "full_refresh": "Needs a full refresh",
    "orphaned": "Orphaned relation",
    "source_column": "Source column vanished",
}
_TITLE_CHARACTERS = 200


def items_text(items: Sequence[OpenItem], new: Iterable[OpenItem] = ()) -> str:
    if not items:
        return "No open items."
    new_ids = {item.id for item in new}
    lines = [f"Open items: {len(items)}"]
    for item in items:
        facts = ", ".join(f"{name} {value}" for name, value in _facts(item))
        mark = " (new)" if item.id in new_ids else ""
        lines += ["", f"[{item.id}] {_KINDS[item.kind]}{mark}: {one_line(item.message)}"]
        lines += [f"  Fix: {one_line(item.fix)}", f"  ({one_line(facts)})"]
    return "\n".join(lines)


def issue_marker(item: OpenItem) -> str:
    return f"<!-- cost-pipeline-item {item.id} -->"


def issue_title(item: OpenItem) -> str:
    name = short_name(item.node)[:_TITLE_CHARACTERS]
    return f"{_KINDS[item.kind]}: {code(name)}"


def issue_body(item: OpenItem) -> str:
    facts = [f"- {name.capitalize()}: {code(value)}" for name, value in _facts(item)]
    if item.pull and item.pull.url:
        facts.append(f"- <{item.pull.url}>")
    closing = "This issue closes when its cause is gone. Closing it yourself closes the item too."
    message, fix = f"**What:** {sentence(item.message)}", f"**Fix:** {sentence(item.fix)}"
    return "\n".join([issue_marker(item), message, "", fix, "", *facts, "", closing])


def _facts(item: OpenItem) -> Iterator[tuple[str, str]]:
    yield "reach", str(item.reach)
    if item.owner:
        yield "owner", item.owner
    if item.pull:
        number = f"#{item.pull.number} " if item.pull.number else ""
        yield "pull request", f"{number}{item.pull.title}"
    yield "commit", item.commit[:12]
