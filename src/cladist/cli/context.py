"""The flags that every command takes."""

from dataclasses import dataclass


@dataclass
class Context:
    json: bool = False
    store: str | None = None


context = Context()
