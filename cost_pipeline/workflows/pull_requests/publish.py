"""Put a result on the pull request: one comment, edited in place, and a status."""

from collections.abc import Collection

import tenacity
from msgspec.structs import replace

from cost_pipeline.check.report import Report
from cost_pipeline.check.verdict import awaiting_acknowledgement
from cost_pipeline.forges.names import project_prefix
from cost_pipeline.forges.protocol import (
    Comment,
    Forge,
    Label,
    PullRequest,
    Status,
    StatusState,
)
from cost_pipeline.render.check.wording import headline
from cost_pipeline.render.pull_requests import comment as wording
from cost_pipeline.rest import BACKOFF, RefusedError, UnavailableError
from cost_pipeline.settings import Settings
from cost_pipeline.store.state.records import CheckRecord
from cost_pipeline.workflows.pull_requests.acknowledgements import Memory, acknowledge


def remembered(forge: Forge, number: int, folder: str) -> Memory:
    comments = _comments(forge, number, folder)
    return _memory(comments[0]) if comments else Memory()


def with_labels(
    settings: Settings,
    record: CheckRecord,
    report: Report | None,
    labels: list[Label],
    memory: Memory,
    just_set: Collection[str] = (),
) -> tuple[CheckRecord, Report | None]:
    """The final result: the report after its acknowledgements, and the record that goes with it."""
    if report is not None:
        prefix = settings.ci.label_prefix
        report, memory, notes = acknowledge(report, labels, prefix, memory, just_set)
        record = replace(
            record,
            outcome=report.verdict,
            message=headline(report),
            is_unexamined=bool(awaiting_acknowledgement(report)),
            notes=(*record.notes, *notes),
        )
    memory = replace(memory, head=record.head, checked_at=record.checked_at)
    return replace(record, memory=memory.encode()), report


def fails(settings: Settings, record: CheckRecord) -> bool:
    """Unlike on the command line, `review` passes here unless the policy says otherwise.

    It does not pass if the check was blind to an edit, which is no reason to think that it is safe.
    """
    fail_on = settings.check.fail_on or "blocked"
    outcome = "blocked" if record.outcome == "review" and record.is_unexamined else record.outcome
    failing = {"never": (), "blocked": ("blocked",), "review": ("blocked", "review")}[fail_on]
    return outcome in ("error", *failing) and not settings.ci.advisory


def status_of(settings: Settings, record: CheckRecord, url: str | None = None) -> Status:
    state: StatusState = "success"
    if fails(settings, record):
        state = "error" if record.outcome == "error" else "failure"
    elif record.outcome == "waiting" or (record.out_of_date and not settings.ci.advisory):
        state = "pending"
    description = wording.status_line(record, advisory=settings.ci.advisory)
    return Status(project_prefix(record.folder), state, description, url)


def markdown(settings: Settings, record: CheckRecord, report: Report | None) -> str:
    return wording.comment_body(project_prefix(record.folder), record, report, settings.ci)


# Creating a comment can land although its answer is lost, so each try starts by looking.
@tenacity.retry(
    retry=tenacity.retry_if_exception_type(UnavailableError),
    stop=tenacity.stop_after_attempt(2),
    wait=BACKOFF,
    reraise=True,
)
def publish(settings: Settings, forge: Forge, record: CheckRecord, report: Report | None) -> bool:
    """False, with nothing written, when the result has been overtaken."""
    comments = _comments(forge, record.number, record.folder)
    first = comments[0] if comments else None
    pull = forge.pull_request(record.number)
    shown_at = first and _memory(first).checked_at
    if not _is_about(pull, record) or (shown_at and shown_at > record.checked_at):
        return False
    if record.outcome == "waiting":
        is_old = first and _memory(first).head != record.head
        body = wording.superseded(first.body) if first and is_old else None
    else:
        is_wanted = first or _deserves_comment(settings, record, report)
        body = markdown(settings, record, report) if is_wanted else None
    try:
        first = _write_comment(forge, record.number, record.folder, comments, body)
    except RefusedError:
        # The status is what holds the merge, so a comment that is refused must not keep it back.
        forge.set_status(pull, status_of(settings, record))
        raise
    forge.set_status(pull, status_of(settings, record, first.url if first else None))
    return True


def _write_comment(
    forge: Forge, number: int, folder: str, comments: list[Comment], body: str | None
) -> Comment | None:
    if body and not comments:
        added = forge.add_comment(number, body)
        # There is no upsert, so a run beside this one may have added one too. The oldest stays.
        comments = _comments(forge, number, folder) or [added]
    elif body and not _says_the_same(comments[0], body):
        forge.edit_comment(number, comments[0], body)
    for twin in comments[1:]:
        forge.delete_comment(number, twin)
    return next(iter(comments), None)


def _comments(forge: Forge, number: int, folder: str) -> list[Comment]:
    marker = wording.marker_start(project_prefix(folder))
    return [comment for comment in forge.own_comments(number) if comment.body.startswith(marker)]


def _memory(comment: Comment) -> Memory:
    return Memory.decode(wording.split_comment(comment.body)[0])


def _is_about(pull: PullRequest, record: CheckRecord) -> bool:
    return pull.is_open and (pull.head, pull.branch) == (record.head, record.branch)


def _says_the_same(comment: Comment, body: str) -> bool:
    def content(text: str) -> tuple[Memory, str]:
        memory, shown = wording.split_comment(text)
        return replace(Memory.decode(memory), checked_at=None), shown.strip()

    return content(comment.body) == content(body)


def _deserves_comment(settings: Settings, record: CheckRecord, report: Report | None) -> bool:
    if record.outcome != "safe" or record.out_of_date:
        return True
    if report is None or not (report.changes or report.cost.nodes):
        return False
    if any(entry.acknowledged for part in (report.findings, report.not_checked) for entry in part):
        return True
    cost = report.cost
    amounts = (cost.monthly_delta, cost.low, cost.high)
    return any(amount is None or abs(amount) >= settings.ci.comment_floor for amount in amounts)
