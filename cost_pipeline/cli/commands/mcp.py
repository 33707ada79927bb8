"""`cost-pipeline mcp`."""


def command() -> None:
    """Serve read-only tools to a coding agent, over MCP on stdin and stdout."""
    from cost_pipeline.mcp.server import build_server

    build_server().run()
