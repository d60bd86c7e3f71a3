"""Finds the plug-ins that are installed."""

from importlib.metadata import entry_points
from typing import Any, Literal

from cladist.core.errors import InputError

Kind = Literal["strategy", "proposer"]
GROUPS = {"strategy": "cladist.strategies", "proposer": "cladist.proposers"}
OBJECT = "python:"
"""Starts the name of a plug-in that was passed as an object."""


def installed(kind: Kind) -> list[str]:
    return sorted(entry_points(group=GROUPS[kind]).names)


def load(kind: Kind, name: str, built_in: tuple[str, ...] = ()) -> Any:
    """Return what an entry point names, or raise ``InputError``."""
    if name.startswith(OBJECT):
        raise InputError(
            f"The {kind} {name.removeprefix(OBJECT)} was passed as an object. "
            f"Pass a new one, as in cladist.resume(NAME, {kind}=...)."
        )
    for point in entry_points(group=GROUPS[kind], name=name):
        try:
            return point.load()
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"The {kind} {name} ({point.value}) cannot be loaded: {error}"
            ) from None
    known = ", ".join([*built_in, *installed(kind)]) or "none"
    raise InputError(
        f'search.{kind} is "{name}", and there is no such {kind}. Those here are: {known}. '
        f"A plug-in needs an entry point in the group {GROUPS[kind]}."
    )
