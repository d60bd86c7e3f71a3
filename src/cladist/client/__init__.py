"""A server's API over HTTP, for workers and commands."""
