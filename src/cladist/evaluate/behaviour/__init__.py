"""Holds a repository's candidate to what the original does."""
