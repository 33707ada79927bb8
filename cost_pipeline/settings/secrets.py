"""Secrets are never in the settings file: a setting names the variable that holds one."""

import os

from cost_pipeline.errors import InputError


def read_secret(variable: str, setting: str) -> str:
    """The value of `variable`, which `setting` names, without the newline that pasting adds."""
    if not variable.isidentifier() or variable != variable.upper():
        # Not echoed unless it looks like a name: someone may have pasted the secret itself.
        shown = f"that `{setting}` names"
    else:
        shown = variable
    secret = os.environ.get(variable, "").strip()
    if not secret:
        raise InputError(
            f"The variable {shown} is not set.",
            f"Put the secret in it, or name another variable in `{setting}`.",
        )
    if not (secret.isascii() and secret.isprintable()):
        # HTTP libraries quote a header that they refuse, which would put it in the log.
        raise InputError(
            f"The variable {shown} holds a line break or a character that no token has.",
            "Copy the secret again.",
        )
    return secret
