"""The flags that every command takes."""

from dataclasses import dataclass


@dataclass
class Context:
    json: bool = False
    store: str | None = None
    server: str | None = None
    project: str | None = None
    location: str | None = None
    verbose: bool = False


context = Context()
