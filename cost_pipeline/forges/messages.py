"""Which pull request a commit merged, from the messages that the forges write."""

import re

from cost_pipeline.checkout.git import Commit
from cost_pipeline.store.state.records import MergedPull

_GITHUB_MERGE = re.compile(r"Merge pull request #(\d{1,9}) from \S+")
_GITHUB_SQUASH = re.compile(r"(.*) \(#(\d{1,9})\)")
_GITLAB_TRAILER = re.compile(
    r"^See merge request \S*(?:!|/merge_requests/)(\d{1,9})(?:\n+[\w-]+: .*)*\Z", re.MULTILINE
)


def pull_in_message(commit: Commit) -> MergedPull | None:
    trailer = _GITLAB_TRAILER.search(commit.body)
    body = commit.body[: trailer.start()] if trailer else commit.body
    merge = _GITHUB_MERGE.fullmatch(commit.subject)
    if squash := _GITHUB_SQUASH.fullmatch(commit.subject):
        return MergedPull(number=int(squash[2]), title=squash[1], description=body.strip())
    if not (numbered := merge or trailer):
        return None
    # A merge commit's subject names the branch, and its body begins with the title.
    text = body if merge or commit.subject.startswith("Merge branch ") else commit.subject
    title, _, description = text.strip().partition("\n")
    return MergedPull(
        number=int(numbered[1]), title=title or commit.subject, description=description.strip()
    )
