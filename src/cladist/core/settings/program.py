"""Which of a task's files make up the program."""

from cladist.core.settings.base import Section


class ProgramSettings(Section):
    files: tuple[str, ...] = ()
    """By default, every file with an evolve block."""
    context: tuple[str, ...] = ()
    descriptions: dict[str, str] = {}
