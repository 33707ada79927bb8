"""Chooses how to sign in to Databricks: OAuth, a CLI profile, a token, or the SDK's own search."""

import configparser
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from databricks.sdk.core import Config, DefaultCredentials

from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.rest import retrying
from cost_pipeline.settings.platforms import DatabricksSettings
from cost_pipeline.settings.secrets import read_secret

PLATFORM = "Databricks"
_REACH_SECONDS = 10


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
    strategy: Any = _PromptCredentials(min(settings.retry_seconds, _REACH_SECONDS))
    with explained_sign_in():
        place = _profile(settings.profile) if settings.profile else {}
        place |= {"host": _origin(settings.host)} if settings.host else {}
        return Config(credentials_strategy=strategy, **place | method)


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

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds = seconds

    def __call__(self, config: Config) -> Any:
        has_token = config.token and config.auth_type in (None, "pat")
        if config.host and not has_token:
            try:
                retrying(self._seconds, requests.RequestException)(self._reach, config.host)
            except requests.RequestException as error:
                detail = f"signing in at {config.host} failed with {type(error).__name__}"
                fix = "Check `databricks.host`, or the profile's, and the network."
                raise WarehouseError(PLATFORM, "unavailable", detail, fix) from None
        return super().__call__(config)

    def _reach(self, host: str) -> None:
        url = f"{host}/oidc/.well-known/oauth-authorization-server"
        reply = requests.get(url, timeout=self._seconds)
        if reply.status_code in (429, 503):
            reply.raise_for_status()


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
