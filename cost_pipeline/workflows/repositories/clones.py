"""Where our copy of a followed repository is kept."""

import re
from pathlib import Path

from cost_pipeline.checkout.git import Git
from cost_pipeline.settings.repositories import RepositorySettings


def clone_of(home: Path, repository: RepositorySettings) -> Git:
    """As of the last fetch. Its parent folder holds all else that is kept for the repository."""
    slug = re.sub(r"[^A-Za-z0-9]+", "_", repository.name)
    return Git(home.resolve() / "repositories" / slug / "clone")
