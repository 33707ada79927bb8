"""What the GitHub and GitLab stand-ins share: a real git repository, served over HTTP, and what
people and CI do to it. The subclasses only translate to each REST API."""

import base64
import hashlib
import io
import itertools
import json
import os
import subprocess
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import urlencode

from cost_pipeline_tests.stand_ins.server import Reply, StandIn, route


def now():
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


@dataclass
class Pull:
    number: int
    source: str
    base: str
    title: str
    description: str
    fork: bool
    head: str
    state: str = "open"
    landed: str | None = None
    labels: list = field(default_factory=list)
    label_events: list = field(default_factory=list)
    """(id, name, user) for each time that a label was added."""
    updated_at: str = field(default_factory=now)


@dataclass
class Post:
    id: int
    number: int
    author: str
    body: str
    title: str = ""
    is_open: bool = True


@dataclass
class Run:
    """A CI run with one artifact. `commit` is what it checked out."""

    id: int
    name: str
    archive: bytes
    commit: str
    branch: str
    pull: Pull | None
    head: str
    expired: bool = False
    workflow: int = 1
    event: str | None = None


class Downloads(StandIn):
    """The other host, to which an artifact's download redirects."""

    def __init__(self, runs):
        super().__init__()
        self.runs = runs

    @route("GET", r"/signed/(\d+)")
    def signed(self, request, run):
        return Reply(next(each.archive for each in self.runs if each.id == int(run)))


class ForgeStandIn(StandIn):
    name = "acme/analytics"
    token = "forge-token-5ecret"
    login = "pipeline-bot"
    writers = ("writer",)

    def __init__(self, folder):
        super().__init__()
        self.repository = folder / "origin.git"
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", self.repository], check=True)
        self.read_only = False
        self.page_size = 100
        self.pulls = {}
        self.comments = []
        self.issues = []
        self.statuses = []
        self.runs = []
        self.ids = itertools.count(1000)
        self.downloads = Downloads(self.runs)

    def __enter__(self):
        self.downloads.__enter__()
        return super().__enter__()

    def __exit__(self, *failure):
        self.downloads.__exit__(*failure)
        super().__exit__(*failure)

    def git(self, *arguments):
        command = ["git", "-C", self.repository, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def open(self, source, title="A change", description="", base="main", fork=False):
        pull = Pull(len(self.pulls) + 1, source, base, title, description, fork, head="")
        self.pulls[pull.number] = pull
        self.synchronize(pull)
        return pull

    def synchronize(self, pull):
        """Notice a push to the pull request's branch."""
        pull.head, pull.updated_at = self.git("rev-parse", pull.source), now()
        self.git("update-ref", f"refs/{self.pull_refs}/{pull.number}/head", pull.head)

    def trial_merge(self, pull, message="Trial merge", onto=None):
        onto = onto or pull.base
        tree = self.git("merge-tree", "--write-tree", onto, pull.head)
        commit = self.git("commit-tree", tree, "-p", onto, "-p", pull.head, "-m", message)
        self.git("update-ref", f"refs/{self.pull_refs}/{pull.number}/merge", commit)
        return commit

    def merge(self, pull):
        pull.landed = self.trial_merge(pull, self.merge_message(pull))
        pull.state, pull.updated_at = "merged", now()
        self.git("update-ref", f"refs/heads/{pull.base}", pull.landed)
        return pull.landed

    def label(self, pull, name, user="writer"):
        pull.labels = [*(each for each in pull.labels if each != name), name]
        pull.label_events.append((next(self.ids), name, user))
        pull.updated_at = now()

    def upload(self, name, files, commit, pull=None, branch="main"):
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
            for path, content in files.items():
                zipped.writestr(path, content)
        head, branch = (pull.head, pull.source) if pull else (commit, branch)
        self.runs.append(Run(next(self.ids), name, archive.getvalue(), commit, branch, pull, head))
        return self.runs[-1]

    def comments_on(self, pull):
        return [comment for comment in self.comments if comment.number == pull.number]

    def add_comment(self, number, body, author=None):
        self.comments.append(Post(next(self.ids), int(number), author or self.login, body))
        self.pulls[int(number)].updated_at = now()
        return self.comments[-1]

    def add_issue(self, title, body):
        number = next(self.ids)
        self.issues.append(Post(number + 500_000, number, self.login, body, title))
        return self.issues[-1]

    def comment(self, identifier):
        return next(comment for comment in self.comments if comment.id == int(identifier))

    def issue(self, number):
        return next(issue for issue in self.issues if issue.number == int(number))

    def run(self, identifier):
        return next(run for run in self.runs if run.id == int(identifier))

    def pulls_of(self, commit):
        """The pull requests, open or merged, that hold a commit."""
        return [pull for pull in self.pulls.values() if commit in (pull.landed, pull.head)]

    def refuse(self, request):
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if request.path.startswith("/git/"):
            secret = (
                base64.b64decode(secret).decode().partition(":")[2] if scheme == "Basic" else ""
            )
        if secret != self.token:
            return Reply({"message": "Bad credentials"}, 401)
        if self.read_only and request.method != "GET" and not request.path.startswith("/git/"):
            return Reply({"message": "Resource not accessible by integration"}, 403)
        return None

    def page(self, request, items, show, wrap=lambda shown: shown):
        size = min(int(request.query.get("per_page", 20)), self.page_size)
        number = int(request.query.get("page", 1))
        body = wrap([show(item) for item in items[(number - 1) * size : number * size]])
        headers = {"ETag": f'W/"{hashlib.sha1(json.dumps(body).encode()).hexdigest()}"'}
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return Reply(b"", 304, headers)
        if number * size < len(items):
            query = urlencode(request.query | {"page": number + 1})
            headers["Link"] = f'<{self.url}{request.path}?{query}>; rel="next"'
        return Reply(body, 200, headers)

    def redirect_to(self, run):
        return Reply(b"", 302, {"Location": f"{self.downloads.url}/signed/{run.id}"})

    @property
    def api_url(self):
        return self.url + self.api_path

    @property
    def clone_url(self):
        return f"{self.url}/git/origin.git"

    @route("GET", r"/git(/.*)")
    @route("POST", r"/git(/.*)")
    def serve_git(self, request, path):
        variables = {
            "GIT_PROJECT_ROOT": str(self.repository.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "REQUEST_METHOD": request.method,
            "QUERY_STRING": urlencode(request.query),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        output = subprocess.run(
            ["git", "http-backend"],
            input=request.body,
            env=os.environ | variables,
            capture_output=True,
            check=False,
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        return Reply(body, 200, dict(line.split(": ", 1) for line in head.decode().splitlines()))
