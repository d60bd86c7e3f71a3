"""From a folder to a task."""
