"""Connect to BigQuery as a dbt profile does."""

import base64
import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from google.auth.credentials import Credentials
from google.oauth2 import service_account
from google.oauth2.credentials import Credentials as TokenCredentials

from cost_pipeline.errors import InputError
from cost_pipeline.platforms.bigquery.client import SCOPES, BigQuery, connect
from cost_pipeline.settings.platforms import BigQuerySettings

_REFRESH_KEYS = ("refresh_token", "client_id", "client_secret", "token_uri")


def connect_as_profile(
    output: Mapping[str, Any],
    working_dir: Path,
    settings: BigQuerySettings,
    execution_project: str | None,
) -> BigQuery:
    """With `oauth` or workload identity, the settings or the default credentials sign in."""
    projects = (output.get(key) for key in ("execution_project", "project", "database"))
    keyfile = output.get("keyfile") if output.get("method") == "service-account" else None
    settings = dataclasses.replace(
        settings,
        execution_project=execution_project or next(filter(None, projects), None),
        endpoint=output.get("api_endpoint") or settings.endpoint,
        impersonate_service_account=output.get("impersonate_service_account"),
        keyfile=working_dir / Path(keyfile).expanduser() if keyfile else settings.keyfile,
        token_variable=None if keyfile else settings.token_variable,
    )
    return connect(settings, credentials=_credentials(output), location=output.get("location"))


def _credentials(output: Mapping[str, Any]) -> Credentials | None:
    if output.get("method") == "oauth-secrets":
        return TokenCredentials(output.get("token"), **{k: output.get(k) for k in _REFRESH_KEYS})
    if output.get("method") != "service-account-json":
        return None
    key = output.get("keyfile_json") or {}
    try:
        if isinstance(key, str):
            key = json.loads(key if key.lstrip().startswith("{") else base64.b64decode(key))
        key = {**key, "private_key": key["private_key"].replace("\\n", "\n")}
        account: Credentials = service_account.Credentials.from_service_account_info(
            key, scopes=SCOPES
        )
    except (ValueError, KeyError, TypeError):
        raise InputError(
            "The profile's `keyfile_json` is not a service account key.",
            "Check it with `dbt debug`.",
        ) from None
    return account
