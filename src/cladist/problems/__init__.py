"""Built-in problems: ordinary task folders, shipped as package data."""
