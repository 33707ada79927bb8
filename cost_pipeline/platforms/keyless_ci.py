"""How a dbt adapter signs in from CI with the job's own identity, and so with no stored key."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from packaging.specifiers import SpecifierSet


@dataclass(frozen=True)
class Variable:
    """An environment variable that dbt reads."""

    name: str
    stored_as: str
    """Its name in the forge's settings."""
    is_secret: bool = False
    has_default: bool = False


@dataclass(frozen=True)
class SignIn:
    identity: str | None
    """Who trusts the job's identity token, which picks a step of the CI templates. None where a
    secret is needed after all."""
    profile_keys: Mapping[str, str]
    step: str
    """What a person has to set up."""
    variables: tuple[Variable, ...] = ()


@dataclass(frozen=True)
class KeylessCi:
    target_keys: Mapping[str, tuple[str, str | None]]
    """The keys of a target that say where to connect, and hold no secret. Each has its other
    spelling, and the CI variable to use if we cannot read it."""
    sign_in: Callable[[SpecifierSet | None], SignIn]
    """Given the adapter's pinned versions, or None for dbt v2."""
    is_keyless: Callable[[Mapping[str, Any]], bool] = lambda _: False
    """Whether the team's own target already signs in this way."""

    def target(self, output: Mapping[str, Any]) -> dict[str, Any]:
        """Those keys of the team's own target."""
        keys = {
            key: output.get(key) or output.get(alias) or (variable and env_var(variable))
            for key, (alias, variable) in self.target_keys.items()
        }
        return {key: value for key, value in keys.items() if value}


def env_var(name: str) -> str:
    return f"{{{{ env_var('{name}') }}}}"


def federate(adapter: str) -> str:
    return (
        f"Let the repository's CI sign in to {adapter} with workload identity federation, as an "
        "account that can only read. docs/ci.md gives the claims to trust."
    )
