"""How each dbt adapter signs in from CI with the job's own identity, and so with no stored key."""

from dataclasses import dataclass
from typing import Any

from packaging.version import Version

from cost_pipeline.render.setup import SignIn, Variable
from cost_pipeline.workflows.init.dbt_install import DbtInstall

# For each key of a keyless profile: its other spelling, and the CI variable if we cannot read it.
KEYLESS_ADAPTERS = {
    "bigquery": {
        "project": ("database", "GCP_PROJECT"),
        "dataset": ("schema", "DBT_DATASET"),
        "location": ("location", None),
        "execution_project": ("execution_project", None),
    },
    "databricks": {
        "host": ("host", "DATABRICKS_HOST"),
        "http_path": ("http_path", "DATABRICKS_HTTP_PATH"),
        "catalog": ("database", None),
        "schema": ("schema", "DBT_SCHEMA"),
    },
}
_FIRST_WITH_FEDERATION = Version("1.12.8")
"""The oldest dbt-databricks that is known to have `auth_type: file-oidc`."""
_CLIENT_ID = Variable("DATABRICKS_CLIENT_ID", "DATABRICKS_CLIENT_ID")
_SECRET_NAME = "DBT_ENV_SECRET_DATABRICKS_CLIENT_SECRET"
_CLIENT_SECRET = Variable(_SECRET_NAME, _SECRET_NAME, is_secret=True)


@dataclass(frozen=True)
class CiSignIn:
    method: SignIn | None = None
    """None when the repository's own profile does it."""
    variables: tuple[Variable, ...] = ()
    step: str | None = None
    """What a person has to set up."""


def choose_sign_in(
    adapter: str, output: dict[str, Any], dbt: DbtInstall, keyless: bool
) -> CiSignIn:
    """`output` is the target of the team's own profile, which is used unless `keyless`."""
    federate = (
        f"Let the repository's CI sign in to {adapter} with workload identity federation, as an "
        "account that can only read. docs/ci.md gives the claims to trust."
    )
    if adapter == "bigquery" and (keyless or output.get("method") == "oauth"):
        return CiSignIn("google", step=federate)
    if not keyless:
        return CiSignIn()
    # A token that our script exchanged would last five minutes on GitHub, so the adapter must.
    if _has_federation(dbt):
        return CiSignIn("databricks", (_CLIENT_ID,), federate)
    return CiSignIn(
        "databricks_secret",
        (_CLIENT_ID, _CLIENT_SECRET),
        "Give a Databricks service principal that can only read an OAuth secret. With "
        f"dbt-databricks {_FIRST_WITH_FEDERATION} or later, `init --force` needs no secret.",
    )


def keyless_target(adapter: str, output: dict[str, Any]) -> dict[str, Any]:
    """The keys of the team's target that say where to connect, and hold no secret."""
    keys = {
        key: output.get(key)
        or output.get(alias)
        or (variable and f"{{{{ env_var('{variable}') }}}}")
        for key, (alias, variable) in KEYLESS_ADAPTERS[adapter].items()
    }
    return {key: value for key, value in keys.items() if value}


def _has_federation(dbt: DbtInstall) -> bool:
    pins = dbt.adapter_versions
    named = (Version(pin.version.removesuffix(".*")) for pin in pins if pin.operator[0] != "<")
    is_recent = _FIRST_WITH_FEDERATION in pins or any(v > _FIRST_WITH_FEDERATION for v in named)
    return is_recent and not dbt.is_v2
