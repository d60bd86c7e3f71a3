"""Which of a task's files make up the program. Paths are relative to the task's folder."""

from cladist.core.settings.base import Section


class ProgramSettings(Section):
    files: tuple[str, ...] = ()
    """Paths or patterns, the main file first. One without an evolve block is frozen."""
    starts: tuple[str, ...] = ()
    """Further initial programs: a file replaces the main one, a folder those of the same paths."""
    context: tuple[str, ...] = ()
    descriptions: dict[str, str] = {}
