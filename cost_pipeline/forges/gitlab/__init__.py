"""GitLab, hosted or self-managed. An artifact goes by the name of the job that made it."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from cost_pipeline.forges.gitlab import replies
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

_DEVELOPER = 30
_STATES = {"pending": "pending", "success": "success", "failure": "failed", "error": "failed"}
_BRANCH_SOURCES = ("push", "schedule", "web", "api")
_STATUS_CHARACTERS = 255
_RECENT_PIPELINES = 5


class GitLab:
    def __init__(self, name: str, token: str, api_url: str | None) -> None:
        self._root = (api_url or "https://gitlab.com/api/v4").rstrip("/")
        self._url = f"{self._root}/projects/{quote(name, safe='')}"
        self._token = token
        # Not `PRIVATE-TOKEN`, which HTTP clients carry along a redirect to another host.
        self._api = Api("GitLab", {"Authorization": f"Bearer {token}"}, _grant)

    def remote(self) -> Remote:
        project = self._api.get(self._url, replies.Project, watch=True)
        return Remote.signed_in(project.http_url_to_repo, "oauth2", self._token)

    def pull_ref(self, pull: PullRequest) -> str:
        return f"refs/merge-requests/{pull.number}/head"

    def open_pull_requests(self) -> list[PullRequest]:
        url = f"{self._url}/merge_requests"
        requests = self._api.items(url, replies.MergeRequest, watch=True, state="opened")
        return list({each.iid: each.plain() for each in requests if each.sha}.values())

    def pull_request(self, number: int) -> PullRequest:
        return self._api.get(self._request_url(number), replies.MergeRequest).plain()

    def merged_by(self, commit: str, branch: str) -> PullRequest | None:
        url = f"{self._url}/repository/commits/{commit}/merge_requests"
        pulls = [request.plain() for request in self._api.items(url, replies.MergeRequest)]
        return next((pull for pull in pulls if pull.landed and pull.branch == branch), None)

    def labels(self, number: int, names: list[str]) -> list[Label]:
        events = self._api.items(
            f"{self._request_url(number)}/resource_label_events", replies.LabelEvent
        )
        oldest_first = sorted(events, key=lambda event: event.id)
        latest = {e.label.name: e for e in oldest_first if e.action == "add" and e.label}
        return [self._label(name, latest[name]) for name in names if name in latest]

    def own_comments(self, number: int) -> list[Comment]:
        notes = self._api.items(f"{self._request_url(number)}/notes", replies.Note, sort="asc")
        own = [note for note in notes if not note.system and note.author.id == self._user.id]
        return [Comment(note.id, note.body, None) for note in own]

    def add_comment(self, number: int, body: str) -> Comment:
        note = self._api.create(f"{self._request_url(number)}/notes", {"body": body}, replies.Note)
        return Comment(note.id, note.body, None)

    def edit_comment(self, number: int, comment: Comment, body: str) -> None:
        self._api.write("PUT", f"{self._request_url(number)}/notes/{comment.id}", {"body": body})

    def delete_comment(self, number: int, comment: Comment) -> None:
        self._api.delete(f"{self._request_url(number)}/notes/{comment.id}")

    def set_status(self, pull: PullRequest, status: Status) -> None:
        body: dict[str, object] = {
            "name": status.context,
            "state": _STATES[status.state],
            "description": status.description[:_STATUS_CHARACTERS],
            "target_url": status.url or pull.url,
        }
        url = f"{self._url}/statuses/{pull.head}"
        # A status outside the merge request's own pipeline would start a second one.
        if pipeline := next(iter(self._pipelines(pull)), None):
            body["pipeline_id"] = pipeline.id
            url = f"{self._root}/projects/{pipeline.project_id}/statuses/{pipeline.sha}"
        try:
            self._api.write("POST", url, body)
        except RefusedError as error:
            already_pending = status.state == "pending" and "Cannot transition" in error.said
            if not already_pending:
                raise

    def recent_artifacts(self, name: str) -> dict[str, str]:
        url = f"{self._url}/jobs"
        jobs = self._api.get(url, list[replies.Job], watch=True, per_page=100, scope="success")
        return {job.head: job.artifact for job in reversed(jobs) if job.name == name}

    def pull_artifact(self, name: str, pull: PullRequest) -> str | None:
        return self._artifact(name, self._pipelines(pull))

    def branch_artifact(self, name: str, commit: str, branch: str) -> str | None:
        url = f"{self._url}/pipelines"
        pipelines = self._api.items(url, replies.Pipeline, sha=commit, ref=branch)
        return self._artifact(name, (each for each in pipelines if each.source in _BRANCH_SOURCES))

    def download(self, artifact: str, archive: Path) -> bool:
        return self._api.download(f"{self._root}/projects/{artifact}/artifacts", archive)

    def own_issues(self) -> list[Issue]:
        issues = self._api.items(f"{self._url}/issues", replies.IssueReply, author_id=self._user.id)
        return [issue.plain() for issue in issues]

    def file_issue(self, title: str, body: str) -> Issue:
        content = {"title": title, "description": body}
        return self._api.create(f"{self._url}/issues", content, replies.IssueReply).plain()

    def close_issue(self, issue: Issue) -> None:
        self._api.write("PUT", f"{self._url}/issues/{issue.id}", {"state_event": "close"})

    def test_writes(self, pull: PullRequest | None, *, issues: bool) -> str:
        scopes = self._api.get(f"{self._root}/personal_access_tokens/self", replies.Token).scopes
        if "api" not in scopes or not self._may_write(self._user):
            raise RefusedError(
                "The token may read but not write.", f"Give it {_grant('POST', '')}."
            )
        return "has the `api` scope and the Developer role"

    @cached_property
    def _user(self) -> replies.User:
        return self._api.get(f"{self._root}/user", replies.User)

    def _request_url(self, number: int) -> str:
        return f"{self._url}/merge_requests/{number}"

    def _label(self, name: str, event: replies.LabelEvent) -> Label:
        if event.user is None:
            return Label(str(event.id), name, DELETED_ACCOUNT, may_write=False)
        return Label(str(event.id), name, event.user.username, self._may_write(event.user))

    def _may_write(self, user: replies.User) -> bool:
        member = self._api.find(f"{self._url}/members/all/{user.id}", replies.Member)
        return member is not None and member.access_level >= _DEVELOPER

    def _pipelines(self, pull: PullRequest) -> Iterable[replies.Pipeline]:
        """The pipelines of a merge request's present head, newest first."""
        url = f"{self._request_url(pull.number)}/pipelines"
        for pipeline in self._api.get(url, list[replies.Pipeline], per_page=_RECENT_PIPELINES):
            if pipeline.sha == pull.head:
                yield pipeline
            elif pipeline.is_of_trial_merge:
                url = f"{self._url}/repository/commits/{pipeline.sha}"
                commit = self._api.find(url, replies.Commit)
                if commit and commit.parent_ids[1:] == [pull.head]:
                    yield pipeline

    def _artifact(self, name: str, pipelines: Iterable[replies.Pipeline]) -> str | None:
        for pipeline in pipelines:
            url = f"{self._root}/projects/{pipeline.project_id}/pipelines/{pipeline.id}/jobs"
            for job in self._api.items(url, replies.Job, scope="success"):
                if job.name == name and job.artifacts_file:
                    return job.artifact
        return None


def _grant(method: str, path: str) -> str:
    if method == "GET":
        return "the `read_api` scope and the Reporter role"
    return "the `api` scope and the Developer role (`CI_JOB_TOKEN` cannot write)"
