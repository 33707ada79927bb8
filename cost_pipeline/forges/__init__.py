"""Where pull requests live: GitHub, GitLab or a local git repository."""
