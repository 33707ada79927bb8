"""The embedded forge: a local git repository whose unmerged branches are the pull requests.

Nothing is written to the repository. Comments, statuses and issues are files in our own folder.
"""

import json
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from cost_pipeline.atomic_files import replace_file
from cost_pipeline.checkout.git import Git
from cost_pipeline.errors import InputError
from cost_pipeline.forges.protocol import Comment, Issue, Label, PullRequest, Remote, Status

_FIELDS = ("refname:lstrip=2", "objectname", "committerdate:iso-strict", "subject", "body")


class LocalForge:
    def __init__(self, repository: Path, branches: tuple[str, ...], folder: Path) -> None:
        if not repository.is_dir():
            raise InputError(
                f"There is no folder {repository}.", "Correct the repository's `path`."
            )
        self._git = Git(repository.resolve())
        self._branches = branches
        self._folder = folder.resolve()

    def remote(self) -> Remote:
        return Remote(str(self._git.root))

    def pull_ref(self, pull: PullRequest) -> str:
        names = {number: name for name, number in self._numbers([]).items()}
        return f"refs/heads/{names[pull.number]}"

    def open_pull_requests(self) -> list[PullRequest]:
        listing = self._git.run(
            "for-each-ref",
            "--format=" + "".join(f"%({field})%00" for field in _FIELDS),
            *(f"--no-merged=refs/heads/{branch}" for branch in self._branches),
            "refs/heads",
        )
        rows = [row.split("\0") for row in f"{listing}\n".split("\0\n")[:-1]]
        numbers = self._numbers([name for name, *_ in rows])
        return [
            PullRequest(
                number=numbers[name],
                title=subject,
                description=body.strip(),
                head=head,
                branch=self._branches[0],
                head_branch=name,
                updated_at=datetime.fromisoformat(committed_at),
            )
            for name, head, committed_at, subject, body in rows
        ]

    def pull_request(self, number: int) -> PullRequest:
        for pull in self.open_pull_requests():
            if pull.number == number:
                return pull
        now = datetime.now().astimezone()
        return PullRequest(
            number=number, title="", head="", branch="", is_open=False, updated_at=now
        )

    def merged_by(self, commit: str, branch: str) -> PullRequest | None:
        return None

    def labels(self, number: int, names: list[str]) -> list[Label]:
        return []

    def own_comments(self, number: int) -> list[Comment]:
        return [Comment(*post) for post in _posts(self._comments(number))]

    def add_comment(self, number: int, body: str) -> Comment:
        return Comment(*_add_post(self._comments(number), body))

    def edit_comment(self, number: int, comment: Comment, body: str) -> None:
        _write(self._comments(number) / f"{comment.id}.md", body)

    def delete_comment(self, number: int, comment: Comment) -> None:
        (self._comments(number) / f"{comment.id}.md").unlink()

    def set_status(self, pull: PullRequest, status: Status) -> None:
        name = status.context.replace("/", "-")
        _write(self._comments(pull.number) / f"{name}.json", json.dumps(vars(status)))

    def recent_artifacts(self, name: str) -> dict[str, str]:
        return {}

    def pull_artifact(self, name: str, pull: PullRequest) -> str | None:
        return None

    def branch_artifact(self, name: str, commit: str, branch: str) -> str | None:
        return None

    def download(self, artifact: str, archive: Path) -> bool:
        return False

    def own_issues(self) -> list[Issue]:
        issues = self._folder / "issues"
        return [
            Issue(number, body, url, is_open=not (issues / f"{number}.closed").exists())
            for number, body, url in _posts(issues)
        ]

    def file_issue(self, title: str, body: str) -> Issue:
        return Issue(*_add_post(self._folder / "issues", f"{body}\n"), is_open=True)

    def close_issue(self, issue: Issue) -> None:
        (self._folder / "issues" / f"{issue.id}.closed").touch()

    def test_writes(self, pull: PullRequest | None, *, issues: bool) -> str:
        return "comments are kept in the home"

    def _comments(self, number: int) -> Path:
        return self._folder / "comments" / str(number)

    def _numbers(self, names: list[str]) -> dict[str, int]:
        """Every branch ever seen keeps the number that it was given."""
        file = self._folder / "numbers.json"
        with FileLock(file.with_suffix(".lock")):
            numbers: dict[str, int] = json.loads(file.read_bytes()) if file.exists() else {}
            if new := [name for name in names if name not in numbers]:
                numbers |= {name: n for n, name in enumerate(new, start=len(numbers) + 1)}
                _write(file, json.dumps(numbers))
        return numbers


def _posts(folder: Path) -> list[tuple[int, str, str]]:
    files = folder.glob("*.md")
    return sorted((int(file.stem), file.read_text("utf-8"), file.as_uri()) for file in files)


def _add_post(folder: Path, body: str) -> tuple[int, str, str]:
    number = max((post[0] for post in _posts(folder)), default=0) + 1
    _write(folder / f"{number}.md", body)
    return number, body, (folder / f"{number}.md").as_uri()


def _write(file: Path, text: str) -> None:
    replace_file(file, text.encode())
