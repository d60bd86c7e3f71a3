"""``ae mcp``: Cladist as tools for a user's own agent."""
