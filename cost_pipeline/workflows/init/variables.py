"""The environment variables that a dbt project reads, and how CI hands each one to it."""

import re
from collections.abc import Iterable
from pathlib import Path

from cost_pipeline.checkout.git import Git
from cost_pipeline.platforms.keyless_ci import Variable
from cost_pipeline.settings.sources import read_file

_CALL = re.compile(r"""env_var\(\s*['"](\w+)['"]\s*(,?)""")
_SECRET_NAME = re.compile(r"SECRET|TOKEN|PASSWORD|KEY|SALT|CREDENTIAL|(^|_)PAT($|_)", re.IGNORECASE)
_SET_BY_FORGE = {"github": ("GITHUB_", "RUNNER_"), "gitlab": ("CI_", "GITLAB_")}


def project_texts(git: Git, folder: str) -> list[str]:
    """Every file of the project in which dbt renders Jinja, but for its profiles."""
    files = (Path(file) for file in git.files() if file.endswith((".sql", ".yml", ".yaml", ".md")))
    return [
        read_file(git.root / file).decode(errors="replace")
        for file in files
        if file.is_relative_to(folder) and file.name not in ("profiles.yml", "README.md")
        if not file.parts[0].startswith(".") and (git.root / file).is_file()
    ]


def variables_in(texts: Iterable[str], forge: str, *, secret: bool = False) -> list[Variable]:
    """`secret` marks them all as secrets; otherwise their names decide."""
    has_default: dict[str, bool] = {}
    for name, comma in (call for text in texts for call in _CALL.findall(text)):
        has_default[name] = has_default.get(name, True) and bool(comma)
    found = []
    for name in sorted(has_default):
        is_secret, stored_as = secret or bool(_SECRET_NAME.search(name)), name
        if name.startswith(_SET_BY_FORGE[forge]):
            if not _SECRET_NAME.search(name):
                continue
            # GitHub lets no secret start with GITHUB_, and GITLAB_TOKEN is ours and can write.
            stored_as = name if name == "CI_JOB_TOKEN" else f"DBT_{name}"
        found.append(Variable(name, stored_as, is_secret, has_default[name]))
    return found
