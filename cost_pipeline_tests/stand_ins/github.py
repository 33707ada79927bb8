"""GitHub's REST API, as Enterprise Server mounts it. Replies hold only some of the real fields."""

from cost_pipeline_tests.stand_ins import github_description
from cost_pipeline_tests.stand_ins.forge import ForgeStandIn
from cost_pipeline_tests.stand_ins.server import Reply, route

_API = "/api/v3"
R = f"{_API}/repos/{ForgeStandIn.name}"
_OWN, _FORK = 1, 2


class GitHubStandIn(ForgeStandIn):
    kind = "github"
    pull_refs = "pull"
    api_path = _API

    def merge_message(self, pull):
        return f"Merge pull request #{pull.number} from acme/{pull.source}\n\n{pull.title}"

    def _dispatch(self, request):
        reply = super()._dispatch(request)
        if request.path.startswith(_API):
            github_description.validate(request, request.path.removeprefix(_API), reply)
        return reply

    def _pull(self, pull):
        return {
            "number": pull.number,
            "state": "open" if pull.state == "open" else "closed",
            "title": pull.title,
            "body": pull.description or None,
            "html_url": f"{self.url}/{self.name}/pull/{pull.number}",
            "head": {
                "ref": pull.source,
                "sha": pull.head,
                "repo": {"id": _FORK if pull.fork else _OWN},
            },
            "base": {"ref": pull.base, "sha": "0" * 40, "repo": {"id": _OWN}},
            "labels": [{"name": name} for name in pull.labels],
            "updated_at": pull.updated_at,
            "merged_at": pull.updated_at if pull.landed else None,
            "merge_commit_sha": pull.landed or "f" * 40,
        }

    def _comment(self, post):
        url = f"{self.url}/{self.name}/pull/{post.number}#issuecomment-{post.id}"
        return {"id": post.id, "body": post.body, "html_url": url, "user": {"login": post.author}}

    def _issue(self, post):
        return self._comment(post) | {
            "number": post.number,
            "state": "open" if post.is_open else "closed",
            "html_url": f"{self.url}/{self.name}/issues/{post.number}",
        }

    def _run(self, run):
        return {
            "id": run.id,
            "workflow_id": run.workflow,
            "event": run.event or ("pull_request" if run.pull else "push"),
            "head_branch": run.branch,
            "repository": {"id": _OWN},
            "head_repository": {"id": _FORK if run.pull and run.pull.fork else _OWN},
        }

    def _artifacts(self, request, runs):
        return self.page(
            request,
            [run for run in reversed(runs) if run.name == request.query.get("name", run.name)],
            lambda run: {
                "id": run.id,
                "expired": run.expired,
                "workflow_run": {"head_sha": run.head},
            },
            lambda shown: {"artifacts": shown},
        )

    @route("GET", f"{_API}/user")
    def user(self, request):
        if self.login.endswith("[bot]"):
            return Reply({"message": "Resource not accessible by integration"}, 403)
        return {"login": self.login}

    @route("GET", "/id-token")
    def id_token(self, request):
        """Actions' OIDC provider, which makes a new token each time."""
        return {"value": f"id-token-{next(self.ids)}"}

    @route("GET", R)
    def get_repository(self, request):
        return {"id": _OWN, "clone_url": self.clone_url}

    @route("GET", R + "/pulls")
    def list_pulls(self, request):
        pulls = [pull for pull in reversed(self.pulls.values()) if pull.state == "open"]
        return self.page(request, pulls, self._pull)

    @route("GET", R + r"/pulls/(\d+)")
    def get_pull(self, request, number):
        return self._pull(self.pulls[int(number)])

    @route("GET", R + r"/commits/(\w+)/pulls")
    def list_pulls_of(self, request, commit):
        return self.page(request, self.pulls_of(commit), self._pull)

    @route("GET", R + r"/issues/(\d+)/events")
    def list_events(self, request, number):
        return self.page(
            request,
            self.pulls[int(number)].label_events,
            lambda event: {
                "id": event[0],
                "event": "labeled",
                "label": {"name": event[1]},
                "actor": {"login": event[2]},
            },
        )

    @route("GET", R + r"/collaborators/([^/]+)/permission")
    def get_permission(self, request, user):
        return {"permission": "write" if user in self.writers else "read"}

    @route("GET", R + r"/issues/(\d+)/comments")
    def list_comments(self, request, number):
        return self.page(request, self.comments_on(self.pulls[int(number)]), self._comment)

    @route("POST", R + r"/issues/(\d+)/comments")
    def post_comment(self, request, number):
        if not 0 < len(request.json["body"]) <= 65_536:
            return Reply({"message": "Body is blank or too long"}, 422)
        return Reply(self._comment(self.add_comment(number, request.json["body"])), 201)

    @route("PATCH", R + r"/issues/comments/(\d+)")
    def patch_comment(self, request, identifier):
        if len(request.json["body"]) > 65_536:
            return Reply({"message": "Body is too long"}, 422)
        self.comment(identifier).body = request.json["body"]
        return self._comment(self.comment(identifier))

    @route("DELETE", R + r"/issues/comments/(\d+)")
    def delete_comment(self, request, identifier):
        self.comments.remove(self.comment(identifier))
        return Reply(b"", 204)

    @route("POST", R + r"/statuses/(\w+)")
    def post_status(self, request, commit):
        body = request.json
        if not commit.strip("0"):
            return Reply({"message": "No commit found for SHA"}, 422)
        if len(body["description"]) > 140 or max(body["description"]) > "\uffff":
            return Reply({"message": "Description is too long, or has 4-byte Unicode"}, 422)
        self.statuses.append((commit, body["context"], body["state"], body["description"]))
        return Reply({"state": body["state"]}, 201)

    @route("GET", R + "/actions/runs")
    def list_runs(self, request):
        runs = [run for run in reversed(self.runs) if run.head == request.query["head_sha"]]
        return self.page(request, runs, self._run, lambda shown: {"workflow_runs": shown})

    @route("GET", R + r"/actions/runs/(\d+)/artifacts")
    def list_run_artifacts(self, request, run):
        return self._artifacts(request, [self.run(run)])

    @route("GET", R + "/actions/artifacts")
    def list_artifacts(self, request):
        return self._artifacts(request, self.runs)

    @route("GET", R + r"/actions/artifacts/(\d+)/zip")
    def download(self, request, identifier):
        run = self.run(identifier)
        return Reply({"message": "Expired"}, 410) if run.expired else self.redirect_to(run)

    @route("GET", R + "/issues")
    def list_issues(self, request):
        own = [issue for issue in self.issues if issue.author == request.query["creator"]]
        return self.page(request, own, self._issue)

    @route("POST", R + "/issues")
    def post_issue(self, request):
        if not request.json["title"]:
            return Reply({"message": "Title cannot be blank"}, 422)
        return Reply(self._issue(self.add_issue(request.json["title"], request.json["body"])), 201)

    @route("PATCH", R + r"/issues/(\d+)")
    def patch_issue(self, request, number):
        self.issue(number).is_open = request.json["state"] == "open"
        return self._issue(self.issue(number))
