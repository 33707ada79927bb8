"""The names by which a person acknowledges a finding: that of the edited model, or of the macro,
var or package that changed it."""

from cost_pipeline.check.report import Change, Reason, Report

_SHARED = ("macro", "var", "package", "version")


def short_name(uid: str) -> str:
    """A unique id without its type and package, and without the hash that ends a test's."""
    kind, _, rest = uid.partition(".")
    name = rest.partition(".")[2]
    if "/" in uid or not name:
        return uid
    if kind == "test":
        return name.partition(".")[0]
    return name.rpartition(".")[2] if kind == "unit_test" else name


def shared_cause(change: Change | None) -> Reason | None:
    """The one macro, var, package or version behind a change, if its own file had no part in it."""
    reasons = [reason for reason in change.reasons if reason.kind != "ref"] if change else []
    return reasons[0] if len(reasons) == 1 and reasons[0].kind in _SHARED else None


def is_acknowledged(cause: str, change: Change | None, names: set[str]) -> bool:
    """Whether `names` holds the edited node, or else every macro, var and package that changed
    it."""
    if names & _own_names(cause):
        return True
    reasons = [reason for reason in change.reasons if reason.kind != "ref"] if change else []
    return bool(reasons) and all(r.kind in _SHARED and names & _spellings(r) for r in reasons)


def name_to_acknowledge(cause: str, change: Change | None) -> str:
    """The name to suggest for `--acknowledge`. If a macro, var or package changed the node, it is
    that one's name, which also covers every other node that it changed."""
    shared = shared_cause(change)
    return shared.name if shared else short_name(cause)


def names_of_cause(report: Report, cause: str) -> set[str]:
    """Each name that, on its own, acknowledges `cause`."""
    change = next((change for change in report.changes if change.node == cause), None)
    shared = shared_cause(change)
    return _own_names(cause) | (_spellings(shared) if shared else set())


def _own_names(uid: str) -> set[str]:
    return {uid, short_name(uid), uid.split(".", 2)[-1], uid.split(".", 1)[-1]}


def _spellings(reason: Reason) -> set[str]:
    return {reason.name, f"{reason.kind}:{reason.name}"}
