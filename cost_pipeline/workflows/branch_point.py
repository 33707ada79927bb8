"""What git can add to a check of local work, from where that work left the default branch."""

from dataclasses import dataclass
from pathlib import Path

from cost_pipeline.check.cost.extras import CostExtras
from cost_pipeline.checkout.git import Git
from cost_pipeline.manifest.artifacts import PROJECT_FILE
from cost_pipeline.manifest.project import Project


@dataclass(frozen=True)
class BranchPoint:
    git: Git
    commit: str
    prefix: str
    """The project's path in the repository: empty, or ending in a slash."""

    @classmethod
    def of(cls, project_dir: Path) -> "BranchPoint":
        git = Git.containing(project_dir)
        inside = project_dir.resolve().relative_to(git.root.resolve())
        prefix = "".join(f"{part}/" for part in inside.parts)
        return cls(git, git.merge_base(git.default_branch(), "HEAD"), prefix)

    def changed_files(self) -> list[str]:
        """From the project's folder."""
        paths = self.git.changed_files(self.commit)
        return [path.removeprefix(self.prefix) for path in paths if path.startswith(self.prefix)]

    def with_vars(self, base: Project, head: Project) -> Project:
        """Only a partial compile needs them: it leaves out the models that a var alone changes."""
        models = (node for node in head.nodes.values() if node.resource_type == "model")
        if base.vars is not None or all(node.compiled_code is not None for node in models):
            return base
        from cost_pipeline.manifest.files import with_vars

        content = self._project_file() if self.git.changed_files(self.commit) else None
        return with_vars(base, content) if content else base

    def extras(self) -> CostExtras | None:
        """The changed SQL outside the project."""
        from cost_pipeline.workflows.pricing.plain_sql import changed_sql_files

        if not self._project_file():
            return None
        files = changed_sql_files(self.git, self.commit, None, self.prefix)
        return CostExtras(sql_files=files, project_path=self.prefix)

    def _project_file(self) -> bytes | None:
        return self.git.show(self.commit, self.prefix + PROJECT_FILE)
