"""The fields that we use of GitHub's replies."""

from datetime import datetime

from msgspec import Struct

from cost_pipeline.forges.protocol import Comment, Issue, PullRequest


class User(Struct):
    login: str


class Name(Struct):
    name: str


class Repository(Struct):
    id: int
    clone_url: str = ""


class End(Struct):
    ref: str
    sha: str
    repo: Repository | None


class Pull(Struct):
    number: int
    state: str
    title: str
    body: str | None
    html_url: str
    head: End
    base: End
    labels: list[Name]
    updated_at: datetime
    merged_at: datetime | None
    merge_commit_sha: str | None = None

    def plain(self) -> PullRequest:
        return PullRequest(
            number=self.number,
            title=self.title,
            description=self.body or "",
            url=self.html_url,
            head=self.head.sha,
            branch=self.base.ref,
            head_branch=self.head.ref,
            is_open=self.state == "open",
            is_fork=self.head.repo is None or self.head.repo != self.base.repo,
            labels=tuple(label.name for label in self.labels),
            updated_at=self.updated_at,
            # Before the merge, this field holds a trial merge.
            landed=self.merge_commit_sha if self.merged_at else None,
        )


class Event(Struct):
    id: int
    event: str
    actor: User | None
    label: Name | None = None


class Permission(Struct):
    permission: str


class Post(Struct):
    """A comment or an issue."""

    id: int
    html_url: str
    user: User | None
    body: str | None = None
    number: int = 0
    state: str = ""
    pull_request: dict[str, object] | None = None

    def comment(self) -> Comment:
        return Comment(self.id, self.body or "", self.html_url)

    def issue(self) -> Issue:
        return Issue(self.number, self.body or "", self.html_url, self.state == "open")


class Run(Struct):
    id: int
    workflow_id: int
    event: str
    head_branch: str | None
    repository: Repository
    head_repository: Repository | None

    @property
    def is_fork(self) -> bool:
        return self.head_repository is None or self.head_repository.id != self.repository.id


class Runs(Struct):
    workflow_runs: list[Run]


class Origin(Struct):
    head_sha: str = ""


class Artifact(Struct):
    id: int
    expired: bool
    workflow_run: Origin | None = None


class Artifacts(Struct):
    artifacts: list[Artifact]
