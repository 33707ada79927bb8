"""The fields that we use of GitLab's replies."""

import re
from datetime import datetime

from msgspec import Struct

from cost_pipeline.forges.protocol import Issue, PullRequest


class User(Struct):
    id: int
    username: str


class Token(Struct):
    scopes: list[str]


class Project(Struct):
    http_url_to_repo: str


class MergeRequest(Struct):
    iid: int
    state: str
    title: str
    description: str | None
    web_url: str
    sha: str | None
    source_branch: str
    target_branch: str
    source_project_id: int | None
    target_project_id: int
    labels: list[str]
    updated_at: datetime
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None

    def plain(self) -> PullRequest:
        landed = self.merge_commit_sha or self.squash_commit_sha or self.sha
        return PullRequest(
            number=self.iid,
            title=self.title,
            description=self.description or "",
            url=self.web_url,
            head=self.sha or "",
            branch=self.target_branch,
            head_branch=self.source_branch,
            is_open=self.state == "opened",
            is_fork=self.source_project_id != self.target_project_id,
            labels=tuple(self.labels),
            updated_at=self.updated_at,
            landed=landed if self.state == "merged" else None,
        )


class Name(Struct):
    name: str


class LabelEvent(Struct):
    id: int
    action: str
    user: User | None
    label: Name | None


class Member(Struct):
    access_level: int


class Note(Struct):
    id: int
    body: str
    author: User
    system: bool


class IssueReply(Struct):
    iid: int
    description: str | None
    web_url: str
    state: str

    def plain(self) -> Issue:
        return Issue(self.iid, self.description or "", self.web_url, self.state == "opened")


class Commit(Struct):
    id: str
    parent_ids: list[str]


class Pipeline(Struct):
    id: int
    project_id: int
    sha: str
    ref: str
    source: str = ""

    @property
    def is_of_trial_merge(self) -> bool:
        return re.fullmatch(r"refs/merge-requests/\d+/merge", self.ref) is not None


class Job(Struct):
    id: int
    name: str
    pipeline: Pipeline
    commit: Commit | None
    """None once git has collected it."""
    artifacts_file: dict[str, object] | None = None

    @property
    def artifact(self) -> str:
        return f"{self.pipeline.project_id}/jobs/{self.id}"

    @property
    def head(self) -> str:
        """A merged results pipeline runs on a trial merge, whose second parent is the head."""
        if self.pipeline.is_of_trial_merge and self.commit:
            return self.commit.parent_ids[-1]
        return self.pipeline.sha
