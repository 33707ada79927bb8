"""Gives each workload a name of its own, and makes names into links to their pages."""

import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import urlencode

from markupsafe import Markup

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.dashboard import Cube
from cost_pipeline.insights.findings import SHORT_QUERY_ID, kind_of

_CODE = re.compile(r"`([^`]+)`")
_JOINT = re.compile(r"(?<=[_.])(?=[^\W\d_])")
_EXPLORED_AS = {"prices": "platform", **{k: k for k in ("stage", "client", "product", "platform")}}
"""The filter that shows each kind of subject that is a sum of workloads."""


class Names:
    def __init__(self, cube: Cube) -> None:
        self._teams = set(cube.labels["team"])
        self._plain = {
            subject: name or short_name(subject)
            for subject, name in zip(cube.labels["workload"], cube.names, strict=True)
            if subject
        }
        self._called: dict[str, list[str]] = defaultdict(list)
        for subject, name in self._plain.items():
            self._called[name].append(subject)
        self.distinct = dict(self._plain)
        for name, subjects in self._called.items():
            for subject in {*subjects} - {_likeliest(subjects)}:
                short_id = subject[:SHORT_QUERY_ID] if subject.startswith("query:") else subject
                self.distinct[subject] = f"{name} ({short_id})"

    def kind(self, subject: str) -> str:
        return kind_of(subject, self._plain.get(subject, ""))

    def workload(self, subject: str, name: str = "") -> Markup:
        return self._link(subject, self.distinct.get(subject) or name or short_name(subject))

    def prose(self, text: str, about: Iterable[str | None] = ()) -> Markup:
        """Escape a sentence, and set the names between backticks as code.

        A name is first looked for among the subjects that the sentence is `about`.
        """
        near = {
            name: subject
            for subject in about
            if subject and subject in self._plain
            for name in (subject.partition(":")[2], self._plain[subject])
        }
        return Markup().join(
            Markup("<code>{}</code>").format(self._named(piece, near)) if at % 2 else piece
            for at, piece in enumerate(_CODE.split(text))
        )

    def _named(self, name: str, near: dict[str, str]) -> Markup:
        if subject := near.get(name) or _likeliest(self._called.get(name, [])):
            return self._link(subject, name)
        if name in self._teams:
            return Markup('<a href="{}">{}</a>').format(href(view="teams", team=name), name)
        # The id of a reservation or a dataset, without its type.
        ids = (name, f"reservation:{name}", f"dataset:{name}")
        return self._link(next((each for each in ids if each in self._plain), ""), name)

    def _link(self, subject: str, name: str) -> Markup:
        text = Markup("<wbr>").join(_JOINT.split(name))
        kind, _, key = subject.partition(":")
        if subject in self._plain:
            to = href(view="nodes", node=subject)
        elif kind in _EXPLORED_AS:
            to = href(view="explore", by="workload", **{_EXPLORED_AS[kind]: key})
        else:
            return text
        return Markup('<a href="{}" title="{}">{}</a>').format(to, subject, text)


def href(**state: str) -> str:
    return f"#{urlencode(state)}"


def _likeliest(subjects: list[str]) -> str | None:
    """Of those that share a name, the one that people mean by it: a model, if there is one."""
    likely = [subject for subject in subjects if subject.startswith("model.")] or subjects
    return likely[0] if len(likely) == 1 else None
