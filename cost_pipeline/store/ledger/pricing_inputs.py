"""Hands the settings to dbt as tables. Vars would make it parse the project again."""

import hashlib
import re

from cost_pipeline.settings import Settings
from cost_pipeline.settings.ledger import ClientRule, LedgerSettings
from cost_pipeline.store.database import Connection
from cost_pipeline.store.ledger import naming_inputs
from cost_pipeline.store.ledger.dbt_project import project_digest

DDL = """
create table raw.rates (name varchar, item varchar, amount decimal(24, 10));
create table raw.client_rules (
    priority integer, client varchar, principal varchar, application varchar
);
"""
_TOOLS = ("Looker", "Airbyte", "Fivetran", "Tableau", "Metabase", "Hightouch", "Airflow")
_KNOWN_CLIENTS = (
    ClientRule("Looker Studio", application="looker studio"),
    *(ClientRule(tool, application=f"*{tool}*") for tool in _TOOLS),
    *(ClientRule(tool, principal=f"*{tool}*@*") for tool in _TOOLS),
)


def fingerprint(settings: Settings) -> str:
    """Changes when a day that is already built would come out differently."""
    inputs = (
        naming_inputs.fingerprint(settings),
        project_digest(),
        settings.ledger.rates(),
        _client_rules(settings.ledger),
    )
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def write(connection: Connection, settings: Settings) -> None:
    naming_inputs.write(connection, settings)
    connection.execute("delete from raw.rates; delete from raw.client_rules")
    connection.executemany("insert into raw.rates values (?, ?, ?)", settings.ledger.rates())
    connection.executemany(
        "insert into raw.client_rules values (?, ?, ?, ?)", _client_rules(settings.ledger)
    )


def _client_rules(settings: LedgerSettings) -> list[tuple[int, str, str, str]]:
    return [
        (priority, rule.name, _like(rule.principal), _like(rule.application))
        for priority, rule in enumerate((*settings.clients, *_KNOWN_CLIENTS))
    ]


def _like(pattern: str) -> str:
    """Spell a pattern for `like ... escape '!'`."""
    return re.sub("[!%_]", r"!\g<0>", pattern.lower()).replace("*", "%")
