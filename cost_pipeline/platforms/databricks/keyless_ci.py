"""How dbt-databricks signs in from CI."""

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from cost_pipeline.platforms.keyless_ci import KeylessCi, SignIn, Variable, env_var, federate

_FIRST_WITH_FEDERATION = Version("1.12.8")
"""The oldest dbt-databricks that is known to have `auth_type: file-oidc`."""
_ID, _SECRET = "DATABRICKS_CLIENT_ID", "DBT_ENV_SECRET_DATABRICKS_CLIENT_SECRET"
_FEDERATED = SignIn(
    "databricks",
    {
        "auth_type": "file-oidc",
        "client_id": env_var(_ID),
        "oidc_token_filepath": env_var("ID_TOKEN_FILE"),
    },
    federate("databricks"),
    (Variable(_ID, _ID),),
)
_WITH_SECRET = SignIn(
    None,
    {"auth_type": "oauth", "client_id": env_var(_ID), "client_secret": env_var(_SECRET)},
    "Give a Databricks service principal that can only read an OAuth secret. With "
    f"dbt-databricks {_FIRST_WITH_FEDERATION} or later, `init --force` needs no secret.",
    (Variable(_ID, _ID), Variable(_SECRET, _SECRET, is_secret=True)),
)


def _sign_in(pins: SpecifierSet | None) -> SignIn:
    """A token that our script exchanged would last five minutes on GitHub, so the adapter must."""
    if pins is None:
        return _WITH_SECRET
    named = (Version(pin.version.removesuffix(".*")) for pin in pins if pin.operator[0] != "<")
    is_recent = _FIRST_WITH_FEDERATION in pins or any(v > _FIRST_WITH_FEDERATION for v in named)
    return _FEDERATED if is_recent else _WITH_SECRET


KEYLESS_CI = KeylessCi(
    {
        "host": ("host", "DATABRICKS_HOST"),
        "http_path": ("http_path", "DATABRICKS_HTTP_PATH"),
        "catalog": ("database", None),
        "schema": ("schema", "DBT_SCHEMA"),
    },
    _sign_in,
)
