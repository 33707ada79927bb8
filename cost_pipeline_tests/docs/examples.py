"""The examples in the README and the docs."""

import re
import shlex

from cost_pipeline_tests.docs.references import DOCS

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^ *```(?:{language})\n(.*?)^ *```", page.read_text())


def documented_commands():
    """The arguments of each distinct `cost-pipeline` command line, in the order of the pages."""
    scripts = (block.replace("\\\n", " ") for page in PAGES for block in blocks(page, "sh|console"))
    lines = (line for text in scripts for line in re.findall(r"\bcost-pipeline ([a-z].*)", text))
    split = (shlex.split(re.split(r" [>|&]", line)[0], comments=True) for line in lines)
    return list(dict.fromkeys(map(tuple, split)))
