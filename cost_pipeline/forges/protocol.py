"""What the pipeline needs from a forge. Whatever git can answer is asked of git instead."""

import base64
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

StatusState = Literal["pending", "success", "failure", "error"]


class PullRequest(Struct, frozen=True, kw_only=True):
    number: int
    title: str
    description: str = ""
    url: str | None = None
    head: str
    branch: str
    """The base branch."""
    head_branch: str = ""
    is_open: bool = True
    is_fork: bool = False
    labels: tuple[str, ...] = ()
    updated_at: datetime
    landed: str | None = None
    """The last commit that merging it put on the base branch."""


@dataclass(frozen=True)
class Label:
    event: str
    """Identifies this setting of the label: removing it and adding it again makes a new one."""
    name: str
    set_by: str
    may_write: bool


DELETED_ACCOUNT = "a deleted account"


@dataclass(frozen=True)
class Comment:
    id: int
    body: str
    url: str | None


@dataclass(frozen=True)
class Issue:
    id: int
    body: str
    url: str | None
    is_open: bool


@dataclass(frozen=True)
class Status:
    context: str
    state: StatusState
    description: str
    url: str | None = None


@dataclass(frozen=True)
class Remote:
    url: str
    authorization: str | None = None

    @classmethod
    def signed_in(cls, url: str, user: str, token: str) -> "Remote":
        return cls(url, "Basic " + base64.b64encode(f"{user}:{token}".encode()).decode())


class Forge(Protocol):
    def remote(self) -> Remote:
        """Where git fetches from."""

    def pull_ref(self, pull: PullRequest) -> str:
        """The ref under which the remote offers a pull request's head."""

    def open_pull_requests(self) -> list[PullRequest]: ...

    def pull_request(self, number: int) -> PullRequest: ...

    def merged_by(self, commit: str, branch: str) -> PullRequest | None:
        """The pull request that brought a commit to a branch; None for a direct push."""

    def labels(self, number: int, names: list[str]) -> list[Label]:
        """Who last set each of these labels."""

    def own_comments(self, number: int) -> list[Comment]:
        """The comments that our own account wrote, oldest first."""

    def add_comment(self, number: int, body: str) -> Comment: ...

    def edit_comment(self, number: int, comment: Comment, body: str) -> None: ...

    def delete_comment(self, number: int, comment: Comment) -> None: ...

    def set_status(self, pull: PullRequest, status: Status) -> None: ...

    def recent_artifacts(self, name: str) -> dict[str, str]:
        """The newest artifacts of this name by head commit, for the price of one request."""

    def pull_artifact(self, name: str, pull: PullRequest) -> str | None:
        """The artifact that CI made for a pull request's present head."""

    def branch_artifact(self, name: str, commit: str, branch: str) -> str | None:
        """The artifact that the branch's own CI made, which no pull request can have written."""

    def download(self, artifact: str, archive: Path) -> bool:
        """Save an artifact's zip file. False when it has expired."""

    def own_issues(self) -> list[Issue]: ...

    def file_issue(self, title: str, body: str) -> Issue: ...

    def close_issue(self, issue: Issue) -> None: ...

    def test_writes(self, pull: PullRequest | None, *, issues: bool) -> str:
        """Say what the token may write, or raise with the missing grant. Nothing is written."""
