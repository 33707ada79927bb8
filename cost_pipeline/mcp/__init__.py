"""For coding agents: read-only tools over MCP, and the instructions to use them."""
