"""GitHub and GitHub Enterprise."""

import time
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from cost_pipeline.forges.github import replies
from cost_pipeline.forges.http import Api
from cost_pipeline.forges.protocol import (
    DELETED_ACCOUNT,
    Comment,
    Issue,
    Label,
    PullRequest,
    Remote,
    Status,
)
from cost_pipeline.rest import RefusedError

_ACTIONS_LOGIN = "github-actions[bot]"
BRANCH_EVENTS = ("push", "schedule", "workflow_dispatch")
_STATUS_CHARACTERS = 140
_REPEATS_SEARCHED = 3


class GitHub:
    def __init__(self, name: str, token: str, api_url: str | None, login: str | None) -> None:
        self._root = (api_url or "https://api.github.com").rstrip("/")
        self._url = f"{self._root}/repos/{name}"
        self._token = token
        self._stated_login = login
        self._last_issue_at = 0.0
        headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
            # The next version drops `merge_commit_sha`.
            "X-GitHub-Api-Version": "2022-11-28",
        }
        self._api = Api("GitHub", headers, _grant)

    def remote(self) -> Remote:
        repository = self._api.get(self._url, replies.Repository, watch=True)
        return Remote.signed_in(repository.clone_url, "x-access-token", self._token)

    def pull_ref(self, pull: PullRequest) -> str:
        return f"refs/pull/{pull.number}/head"

    def open_pull_requests(self) -> list[PullRequest]:
        # Newest first: a new pull request changes page one, whose link then leads to every other.
        pulls = self._api.items(f"{self._url}/pulls", replies.Pull, watch=True, state="open")
        return list({pull.number: pull.plain() for pull in pulls}.values())

    def pull_request(self, number: int) -> PullRequest:
        return self._api.get(f"{self._url}/pulls/{number}", replies.Pull).plain()

    def merged_by(self, commit: str, branch: str) -> PullRequest | None:
        pulls = self._api.items(f"{self._url}/commits/{commit}/pulls", replies.Pull)
        return next((p.plain() for p in pulls if p.merged_at and p.base.ref == branch), None)

    def labels(self, number: int, names: list[str]) -> list[Label]:
        events = self._api.items(f"{self._url}/issues/{number}/events", replies.Event)
        latest = {e.label.name: e for e in events if e.event == "labeled" and e.label}
        return [self._label(name, latest[name]) for name in names if name in latest]

    def own_comments(self, number: int) -> list[Comment]:
        posts = self._api.items(f"{self._url}/issues/{number}/comments", replies.Post)
        return [post.comment() for post in posts if post.user == replies.User(self._login)]

    def add_comment(self, number: int, body: str) -> Comment:
        post = self._api.create(
            f"{self._url}/issues/{number}/comments", {"body": body}, replies.Post
        )
        if post.user and post.user.login != self._login:
            # We would never recognize this comment again, and would add one on every push.
            self.delete_comment(number, post.comment())
            raise RefusedError(
                f"The token posts as {post.user.login}, not as {self._login}.",
                f'Set `login: "{post.user.login}"` for this repository in `repositories`.',
            )
        return post.comment()

    def edit_comment(self, number: int, comment: Comment, body: str) -> None:
        self._api.write("PATCH", f"{self._url}/issues/comments/{comment.id}", {"body": body})

    def delete_comment(self, number: int, comment: Comment) -> None:
        self._api.delete(f"{self._url}/issues/comments/{comment.id}")

    def set_status(self, pull: PullRequest, status: Status) -> None:
        body = {
            "context": status.context,
            "state": status.state,
            "description": status.description[:_STATUS_CHARACTERS],
            "target_url": status.url,
        }
        self._api.write("POST", f"{self._url}/statuses/{pull.head}", body)

    def recent_artifacts(self, name: str) -> dict[str, str]:
        url = f"{self._url}/actions/artifacts"
        found = self._api.get(url, replies.Artifacts, watch=True, name=name, per_page=100).artifacts
        oldest_first = sorted(found, key=lambda artifact: artifact.id)
        return {a.workflow_run.head_sha: str(a.id) for a in oldest_first if a.workflow_run}

    def pull_artifact(self, name: str, pull: PullRequest) -> str | None:
        return self._artifact(
            name, pull.head, lambda run: run.event == "pull_request" and run.is_fork == pull.is_fork
        )

    def branch_artifact(self, name: str, commit: str, branch: str) -> str | None:
        return self._artifact(
            name,
            commit,
            # A fork can upload any name from a branch of its own that is called `main`.
            lambda run: (
                run.event in BRANCH_EVENTS and run.head_branch == branch and not run.is_fork
            ),
        )

    def download(self, artifact: str, archive: Path) -> bool:
        return self._api.download(f"{self._url}/actions/artifacts/{artifact}/zip", archive)

    def own_issues(self) -> list[Issue]:
        posts = self._api.items(
            f"{self._url}/issues", replies.Post, state="all", creator=self._login
        )
        return [post.issue() for post in posts if post.pull_request is None]

    def file_issue(self, title: str, body: str) -> Issue:
        # GitHub asks for a second between writes, and issues are the only ones that come in bulk.
        time.sleep(max(0, self._last_issue_at + 1 - time.time()))
        self._last_issue_at = time.time()
        content = {"title": title, "body": body}
        return self._api.create(f"{self._url}/issues", content, replies.Post).issue()

    def close_issue(self, issue: Issue) -> None:
        body = {"state": "closed", "state_reason": "completed"}
        self._api.write("PATCH", f"{self._url}/issues/{issue.id}", body)

    def test_writes(self, pull: PullRequest | None, *, issues: bool) -> str:
        """GitHub checks the grant before the content, and can accept none of these."""
        probes = {"statuses": (f"statuses/{'0' * 40}", {"state": "pending"})}
        probes |= {"comments": (f"issues/{pull.number}/comments", {"body": ""})} if pull else {}
        probes |= {"issues": ("issues", {"title": ""})} if issues else {}
        for path, body in probes.values():
            try:
                self._api.write("POST", f"{self._url}/{path}", body)
            except RefusedError as error:
                if error.status != 422:
                    raise
        untested = "" if pull else " (comments need an open pull request to test)"
        return f"may write {', '.join(probes)}{untested}"

    @cached_property
    def _login(self) -> str:
        try:
            return self._stated_login or self._api.get(f"{self._root}/user", replies.User).login
        except RefusedError as error:
            if error.status == 403:
                return _ACTIONS_LOGIN
            raise

    def _label(self, name: str, event: replies.Event) -> Label:
        if event.actor is None:
            return Label(str(event.id), name, DELETED_ACCOUNT, may_write=False)
        url = f"{self._url}/collaborators/{quote(event.actor.login)}/permission"
        found = self._api.find(url, replies.Permission)
        may_write = found is not None and found.permission in ("admin", "write")
        return Label(str(event.id), name, event.actor.login, may_write)

    def _artifact(
        self, name: str, commit: str, accepts: Callable[[replies.Run], bool]
    ) -> str | None:
        repeats: Counter[int] = Counter()
        for page in self._api.pages(f"{self._url}/actions/runs", replies.Runs, head_sha=commit):
            for run in filter(accepts, page.workflow_runs):
                # An hourly workflow has dozens of runs of one commit, and each costs a request.
                if run.event not in ("push", "pull_request"):
                    repeats[run.workflow_id] += 1
                    if repeats[run.workflow_id] > _REPEATS_SEARCHED:
                        continue
                url = f"{self._url}/actions/runs/{run.id}/artifacts"
                found = self._api.get(url, replies.Artifacts, name=name).artifacts
                if live := [artifact.id for artifact in found if not artifact.expired]:
                    return str(max(live))
        return None


def _grant(method: str, path: str) -> str:
    if "/actions/" in path:
        return "`actions: read`"
    if "/statuses/" in path:
        return "`statuses: write`"
    level = "read" if method == "GET" else "write"
    if any(part in path for part in ("/pulls", "/comments", "/events")):
        return f"`pull-requests: {level}`"
    return f"`issues: {level}`" if "/issues" in path else "`metadata: read` and `contents: read`"
