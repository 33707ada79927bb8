"""GitLab's REST API, written from its documentation. Replies hold only some of the real fields."""

import zlib

from cost_pipeline_tests.stand_ins.forge import ForgeStandIn
from cost_pipeline_tests.stand_ins.server import Reply, route

_API = "/gitlab/api/v4"
_OWN, _FORK = 7, 8
P = f"{_API}/projects/(?:acme%2Fanalytics|{_OWN})"
M = P + r"/merge_requests/(\d+)"
_STATES = ("pending", "running", "success", "failed", "canceled", "skipped")


def _user(name):
    return {"id": zlib.crc32(name.encode()), "username": name}


class GitLabStandIn(ForgeStandIn):
    kind = "gitlab"
    pull_refs = "merge-requests"
    api_path = _API

    def merge_message(self, pull):
        return (
            f"Merge branch '{pull.source}' into '{pull.base}'\n\n{pull.title}\n\n"
            f"See merge request {self.name}!{pull.number}"
        )

    def _request(self, pull):
        return {
            "id": pull.number + 9000,
            "iid": pull.number,
            "state": "opened" if pull.state == "open" else pull.state,
            "title": pull.title,
            "description": pull.description or None,
            "web_url": f"{self.url}/{self.name}/-/merge_requests/{pull.number}",
            "sha": pull.head,
            "source_branch": pull.source,
            "target_branch": pull.base,
            "source_project_id": _FORK if pull.fork else _OWN,
            "target_project_id": _OWN,
            "labels": pull.labels,
            "updated_at": pull.updated_at,
            "merge_commit_sha": pull.landed,
            "squash_commit_sha": None,
        }

    def _note(self, post):
        return {"id": post.id, "body": post.body, "author": _user(post.author), "system": False}

    def _issue(self, post):
        return {
            "id": post.id,
            "iid": post.number,
            "description": post.body,
            "web_url": f"{self.url}/{self.name}/-/issues/{post.number}",
            "state": "opened" if post.is_open else "closed",
        }

    def _pipeline(self, run):
        ref, source = run.branch, "push"
        if run.pull:
            end = "head" if run.commit == run.head else "merge"
            ref, source = f"refs/merge-requests/{run.pull.number}/{end}", "merge_request_event"
        return {"id": run.id, "project_id": _OWN, "sha": run.commit, "ref": ref, "source": source}

    def _job(self, run):
        job = {
            "id": run.id,
            "name": run.name,
            "pipeline": self._pipeline(run),
            "commit": self._commit(run.commit),
        }
        return job if run.expired else job | {"artifacts_file": {"filename": "artifacts.zip"}}

    def _commit(self, commit):
        """A job outlives its commit, once a force push has let git collect that."""
        found = self.git("rev-list", "--ignore-missing", "--parents", "-1", commit).split()
        return {"id": commit, "parent_ids": found[1:]} if found else None

    @route("GET", f"{_API}/user")
    def user(self, request):
        return _user(self.login)

    @route("GET", f"{_API}/personal_access_tokens/self")
    def get_token(self, request):
        return {"scopes": ["read_api" if self.read_only else "api"]}

    @route("GET", P)
    def get_project(self, request):
        return {"id": _OWN, "http_url_to_repo": self.clone_url}

    @route("GET", P + "/merge_requests")
    def list_requests(self, request):
        assert request.query["state"] == "opened"
        pulls = [pull for pull in reversed(self.pulls.values()) if pull.state == "open"]
        return self.page(request, pulls, self._request)

    @route("GET", M)
    def get_request(self, request, number):
        return self._request(self.pulls[int(number)])

    @route("GET", P + r"/repository/commits/(\w+)")
    def get_commit(self, request, commit):
        return self._commit(commit) or Reply({"message": "404 Commit Not Found"}, 404)

    @route("GET", P + r"/repository/commits/(\w+)/merge_requests")
    def list_requests_of(self, request, commit):
        return self.page(request, self.pulls_of(commit), self._request)

    @route("GET", M + "/resource_label_events")
    def list_events(self, request, number):
        return self.page(
            request,
            self.pulls[int(number)].label_events,
            lambda event: {
                "id": event[0],
                "action": "add",
                "label": {"name": event[1]},
                "user": _user(event[2]),
            },
        )

    @route("GET", P + r"/members/all/(\d+)")
    def get_member(self, request, user):
        if int(user) in [_user(name)["id"] for name in (*self.writers, self.login)]:
            return {"access_level": 30}
        return Reply({"message": "404 Not found"}, 404)

    @route("GET", M + "/notes")
    def list_notes(self, request, number):
        notes = self.comments_on(self.pulls[int(number)])
        order = 1 if request.query.get("sort") == "asc" else -1
        return self.page(request, notes[::order], self._note)

    @route("POST", M + "/notes")
    def post_note(self, request, number):
        return Reply(self._note(self.add_comment(number, _inert(request.json["body"]))), 201)

    @route("PUT", M + r"/notes/(\d+)")
    def put_note(self, request, number, identifier):
        self.comment(identifier).body = _inert(request.json["body"])
        return self._note(self.comment(identifier))

    @route("DELETE", M + r"/notes/(\d+)")
    def delete_note(self, request, number, identifier):
        self.comments.remove(self.comment(identifier))
        return Reply(b"", 204)

    @route("POST", P + r"/statuses/(\w+)")
    def post_status(self, request, commit):
        body = request.json
        if body["state"] not in _STATES or len(body["description"]) > 255:
            return Reply({"error": "state or description does not have a valid value"}, 400)
        if "pipeline_id" in body:
            run = self.run(body["pipeline_id"])
            if run.commit != commit:
                return Reply({"message": "404 Pipeline Not Found"}, 404)
            commit = run.head
        earlier = [each[2] for each in self.statuses if each[:2] == (commit, body["name"])]
        if body["state"] == "pending" and earlier[-1:] == ["pending"]:
            return Reply({"message": "Cannot transition status via :enqueue from :pending"}, 400)
        self.statuses.append((commit, body["name"], body["state"], body["description"]))
        return Reply({"status": body["state"]}, 201)

    @route("GET", M + "/pipelines")
    def list_request_pipelines(self, request, number):
        runs = [run for run in reversed(self.runs) if run.pull is self.pulls[int(number)]]
        return self.page(request, runs, self._pipeline)

    @route("GET", P + "/pipelines")
    def list_pipelines(self, request):
        wanted = {key: request.query[key] for key in ("sha", "ref")}.items()
        runs = [run for run in reversed(self.runs) if wanted <= self._pipeline(run).items()]
        return self.page(request, runs, self._pipeline)

    @route("GET", P + r"/pipelines/(\d+)/jobs")
    def list_pipeline_jobs(self, request, run):
        return self.page(request, [self.run(run)], self._job)

    @route("GET", P + "/jobs")
    def list_jobs(self, request):
        return self.page(request, self.runs[::-1], self._job)

    @route("GET", P + r"/jobs/(\d+)/artifacts")
    def download(self, request, identifier):
        run = self.run(identifier)
        return Reply({"message": "404 Not Found"}, 404) if run.expired else self.redirect_to(run)

    @route("GET", P + "/issues")
    def list_issues(self, request):
        author = int(request.query["author_id"])
        own = [issue for issue in self.issues if _user(issue.author)["id"] == author]
        return self.page(request, own, self._issue)

    @route("POST", P + "/issues")
    def post_issue(self, request):
        issue = self.add_issue(request.json["title"], _inert(request.json["description"]))
        return Reply(self._issue(issue), 201)

    @route("PUT", P + r"/issues/(\d+)")
    def put_issue(self, request, number):
        self.issue(number).is_open = request.json["state_event"] != "close"
        return self._issue(self.issue(number))


def _inert(text):
    assert not any(line.startswith("/") for line in text.splitlines()), "A quick action would run"
    return text.rstrip()
