"""The `ae` command."""
