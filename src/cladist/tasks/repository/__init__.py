"""A repository as a task: its own code evolves, and its own commands judge it."""
