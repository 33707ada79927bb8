"""Chooses how to sign in to Databricks: OAuth, a CLI profile, a token, or the SDK's own search."""

import configparser
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import requests
from databricks.sdk import oauth
from databricks.sdk.core import Config, DefaultCredentials

from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.rest import retrying
from cost_pipeline.settings.platforms import DatabricksSettings
from cost_pipeline.settings.secrets import read_secret

PLATFORM = "Databricks"
_REACH_SECONDS = 10
_ENDPOINTS = "/.well-known/oauth-authorization-server"


def sign_in(
    settings: DatabricksSettings, *, token: str | None = None, client_secret: str | None = None
) -> Config:
    """A secret that is passed in beats the one in the environment."""
    method: dict[str, Any] = {}
    if token:
        method = {"auth_type": "pat", "token": token}
    elif settings.client_id:
        secret = client_secret or read_secret(
            settings.client_secret_variable, "databricks.client_secret_variable"
        )
        method = {
            "auth_type": "oauth-m2m",
            "client_id": settings.client_id,
            "client_secret": secret,
        }
    elif not settings.profile and _expects_token(settings):
        token = read_secret(settings.token_variable, "databricks.token_variable")
        method = {"auth_type": "pat", "token": token}
    with explained_sign_in():
        seconds = min(settings.retry_seconds, _REACH_SECONDS)
        strategy: Any = _PromptCredentials(seconds, names_workspace=bool(workspace_id(settings)))
        place = _profile(settings.profile) if settings.profile else {}
        place |= {"host": _origin(settings.host)} if settings.host else {}
        return Config(credentials_strategy=strategy, **place | method)


def workspace_id(settings: DatabricksSettings) -> str | None:
    """The `?o=` of the warehouse's path or of the host, or else the profile's `workspace_id`."""
    with explained_sign_in():
        profile = _profile(settings.profile) if settings.profile else {}
    addresses = (settings.warehouse_id, settings.host, profile.get("host"))
    named = [
        o for address in addresses for o in parse_qs(urlsplit(address or "").query).get("o", ())
    ]
    return next((o for o in (*named, profile.get("workspace_id", "")) if o.isdecimal()), None)


@contextmanager
def explained_sign_in() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, configparser.Error) as error:
        raise WarehouseError(
            PLATFORM,
            "credentials",
            # A parser's error quotes the line, which may be a secret.
            "the profiles' file is not INI"
            if isinstance(error, configparser.Error)
            else str(error),
            "Set `databricks.profile`, or `databricks.host` with either a token in "
            f"{DatabricksSettings.token_variable} or `databricks.client_id`.",
        ) from None


class _PromptCredentials(DefaultCredentials):
    """The SDK's search for OAuth's endpoints takes no time limit, so we make it first."""

    def __init__(self, seconds: float, *, names_workspace: bool) -> None:
        super().__init__()
        self._seconds = seconds
        self._names_workspace = names_workspace

    def __call__(self, config: Config) -> Any:
        has_token = config.token and config.auth_type in (None, "pat")
        if config.host and not has_token:
            try:
                if self._names_workspace and (signed := self._on_unified_host(config)):
                    return signed
                self._get(f"{config.host}/oidc{_ENDPOINTS}")
            except requests.RequestException as error:
                detail = f"signing in at {config.host} failed with {type(error).__name__}"
                fix = "Check `databricks.host`, or the profile's, and the network."
                raise WarehouseError(PLATFORM, "unavailable", detail, fix) from None
        return super().__call__(config)

    def _on_unified_host(self, config: Config) -> Callable[[], dict[str, str]] | None:
        """Such a host says where its account's OAuth endpoints are, which this SDK does not ask."""
        if not (config.client_id and config.client_secret):
            return None
        described = self._get(f"{config.host}/.well-known/databricks-config")
        account = str(described.get("account_id") or config.account_id)
        root = str(described.get("oidc_endpoint")).replace("{account_id}", account)
        # The secret goes to the configured host only.
        own = f"{config.host}/"
        token_url = root.startswith(own) and self._get(root + _ENDPOINTS).get("token_endpoint")
        if not (token_url and token_url.startswith(own)):
            return None
        tokens = oauth.ClientCredentials(
            config.client_id, config.client_secret, token_url, scopes=["all-apis"], use_header=True
        )
        self._auth_type = "oauth-m2m"
        return lambda: {"Authorization": f"Bearer {tokens.token().access_token}"}

    def _get(self, url: str) -> dict[str, Any]:
        """The JSON object at an address that needs no sign-in; empty if there is none."""

        def once() -> dict[str, Any]:
            reply = requests.get(url, timeout=self._seconds)
            if reply.status_code in (429, 503):
                reply.raise_for_status()
            with suppress(ValueError, TypeError):
                return dict(reply.json()) if reply.ok else {}
            return {}

        return retrying(self._seconds, requests.RequestException)(once)


def _profile(name: str) -> dict[str, Any]:
    """Read here, because the SDK lets DATABRICKS_HOST and DATABRICKS_TOKEN overrule a profile."""
    file = Path(os.environ.get("DATABRICKS_CONFIG_FILE") or "~/.databrickscfg").expanduser()
    profiles = configparser.ConfigParser(default_section="", interpolation=None)
    profiles.read(file, "utf-8")
    if name not in profiles:
        raise ValueError(f"{file} has no {name} profile")
    return {**profiles[name], "profile": name}


def _origin(host: str) -> str:
    """People paste the address of whichever page they have open."""
    address = urlsplit(host if "://" in host else f"https://{host}")
    return f"{address.scheme}://{address.netloc}"


def _expects_token(settings: DatabricksSettings) -> bool:
    """Whoever names a variable means that one: never fall back to another identity."""
    named = settings.token_variable != DatabricksSettings.token_variable
    return named or bool(os.environ.get(settings.token_variable))
