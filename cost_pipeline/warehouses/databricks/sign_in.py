"""Chooses how to sign in to Databricks: OAuth, a CLI profile, a token, or the SDK's own search."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from databricks.sdk.core import Config

from cost_pipeline.settings.platforms import DatabricksSettings
from cost_pipeline.settings.secrets import read_secret
from cost_pipeline.warehouses.errors import WarehouseError

PLATFORM = "Databricks"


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
    place: dict[str, Any] = {"host": settings.host, "profile": settings.profile}
    with explained_sign_in():
        return Config(**{key: value for key, value in place.items() if value}, **method)


@contextmanager
def explained_sign_in() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        raise WarehouseError(
            PLATFORM,
            "credentials",
            str(error),
            "Set `databricks.profile`, or `databricks.host` with either a token in "
            f"{DatabricksSettings.token_variable} or `databricks.client_id`.",
        ) from None


def _expects_token(settings: DatabricksSettings) -> bool:
    """Whoever names a variable means that one: never fall back to another identity."""
    named = settings.token_variable != DatabricksSettings.token_variable
    return named or bool(os.environ.get(settings.token_variable))
