"""The settings and CI files that `init` writes."""

from dataclasses import dataclass, field
from typing import Any, Literal

import jinja2
import yaml

from cost_pipeline.forges.sealing import OPENSSL
from cost_pipeline.platforms.keyless_ci import SignIn, Variable

Tier = Literal["slim", "metadata", "dry-run"]

CANNOT_KNOW: dict[Tier, str] = {
    "slim": "Both sides compile against your CI target, with no production credentials. The check "
    "cannot see production's tables, so it does not know the columns of sources that declare none "
    "or which form of an incremental model production runs. Dollars need a usage file.",
    "metadata": "Both sides compile against production, and each merge saves its catalog, so "
    "breaks, drops and drift are predicted from real columns. There are no dry runs: dollars are "
    "ranges from a usage file, and unknown without one.",
    "dry-run": "Both sides compile against production, and changed SQL is dry-run for its exact "
    "bytes. How often each model runs is an assumption unless there is a usage file.",
}
_UV_VERSION = "0.14.0"


@dataclass(frozen=True)
class Setup:
    forge: Literal["github", "gitlab"]
    repository: str
    api_url: str | None
    branch: str
    folder: str
    name: str
    """The prefix of this project's jobs, artifacts and status."""
    adapter: str
    target: str
    tier: Tier
    sensors: bool
    sign_in: SignIn | None
    """None when the repository's own profile does it."""
    profiles_dir: str
    """From the project's folder."""
    package: str | None
    stage: str = "test"
    region: str = "US"
    """Where dry runs are made and priced."""
    warehouse: dict[str, Any] = field(default_factory=dict)
    """The target's keys that hold no secret."""
    variables: tuple[Variable, ...] = ()
    install_dbt: str = ""
    """Shell commands."""
    dbt_is_pinned: bool = True
    dbt_v2: bool = False
    baselines: str = "artifacts"
    bucket: str = ""
    """The scheme of the bucket that holds the baselines or the usage file: `gs` or `s3`."""

    @property
    def identity(self) -> str | None:
        return self.sign_in.identity if self.sign_in else None


def render_setup_file(template: str, setup: Setup) -> str:
    # GitHub's own expressions use Jinja's usual braces.
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""),
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template(f"{template}.jinja").render(
        vars(setup), identity=setup.identity, openssl=OPENSSL, uv_version=_UV_VERSION
    )


def render_profile(profile: str, setup: Setup) -> str:
    method = setup.sign_in.profile_keys if setup.sign_in else {}
    output = {"type": setup.adapter, **method, **setup.warehouse, "threads": 4}
    document = {profile: {"target": setup.target, "outputs": {setup.target: output}}}
    return "# How CI compiles this project. It holds no secret.\n" + yaml.safe_dump(
        document, sort_keys=False
    )
