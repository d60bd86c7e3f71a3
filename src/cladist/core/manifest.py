"""What a repository's own commands were seen to do with its files, before any change."""

from cladist.core.settings.base import Section


class Manifest(Section):
    """Paths are relative to the repository. The initial program is ``Task.files``."""

    frozen: tuple[str, ...] = ()
    """The files outside the initial program that the commands read and do not write."""
    benchmark: tuple[str, ...] = ()
    """The source files among them that the build or the benchmark reads."""
    held_out: tuple[str, ...] = ()
    """What only the held-out command reads. It exists in held-out evaluations alone."""
    held_out_elsewhere: tuple[str, ...] = ()
    """The same, by absolute path, for files that are not in the snapshot."""
    in_place: tuple[str, ...] = ()
    """Installed packages and ``repository.link``, which are not copied."""
    outside: tuple[str, ...] = ()
    """The absolute paths of data elsewhere that the commands read."""
    printed: tuple[str, ...] = ()
    """The names on the benchmark's own score line."""
    unused: tuple[str, ...] = ()
    """The editable files that no command reads."""
    sources: tuple[str, ...] = ()
    """The repository's own code, without its tests, its benchmarks and its build."""
    open: bool = False
    """Whether an agent may change any of them, and not only the initial program's blocks."""
    timed: tuple[str, ...] = ()
    """Those of them that the build or the benchmark reads."""
    targets: dict[str, list[str]] = {}
    """The functions that evolve, by path. A file that evolves whole has none."""
    libraries: tuple[str, ...] = ()
    """The modules that its Python may import without adding a dependency."""
    tool_libraries: tuple[str, ...] = ()
    """Those that its tests and benchmarks import."""
    suite: str | None = None
    """The tool that the benchmark is written for, such as pytest-benchmark."""
