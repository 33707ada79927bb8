"""Real git repositories in temporary folders."""

import hashlib

from cost_pipeline.checkout.git import Git


def write(root, files):
    """None deletes a file."""
    for path, text in files.items():
        if text is None:
            (root / path).unlink()
        else:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)


def commit(root, files, message="Change"):
    write(root, files)
    git = Git(root)
    if not (root / ".git").exists():
        git.run("init", "--initial-branch=main")
        git.run("config", "user.name", "test")
        git.run("config", "user.email", "test@example.com")
    git.run("add", "--all")
    git.run("commit", "--message", message)
    return git.resolve("HEAD")


def fingerprint(root):
    """Every file under a folder, git's own included."""
    return {
        str(path.relative_to(root)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in root.rglob("*")
        if path.is_file()
    }
