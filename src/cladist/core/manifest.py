"""What a repository's own commands were seen to do with its files, before any change."""

from cladist.core.settings.base import Section


class Manifest(Section):
    """Paths are relative to the repository. The editable files are those of ``Task.files``."""

    frozen: tuple[str, ...] = ()
    """The source files that the tests or the benchmark read, and that may not change."""
    benchmark: tuple[str, ...] = ()
    """Those of them that the benchmark reads."""
    held_out: tuple[str, ...] = ()
    """What only the held-out command reads. It exists in held-out evaluations alone."""
    in_place: tuple[str, ...] = ()
    """Installed packages and ``repository.link``, which are not copied."""
    outside: tuple[str, ...] = ()
    """The absolute paths of data elsewhere that the commands read."""
    printed: tuple[str, ...] = ()
    """The names on the benchmark's own score line."""
    unused: tuple[str, ...] = ()
    """The editable files that no command reads."""
