"""Watches a repository's commands from inside their own Python, which may be as old as 3.9."""

FOLDER = ".cladist-watch"
"""Where orders and results are kept, in the workspace."""
