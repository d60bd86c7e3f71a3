"""What a sandbox allows."""

from __future__ import annotations

from dataclasses import dataclass

MB = 2**20


@dataclass(frozen=True)
class Policy:
    """Holds for a whole run. Candidates inherit it, so it contains nothing hidden from them."""

    root: str
    script: str
    import_paths: list[str]
    tiers: list[str]
    """The sandbox tiers to try, the best first."""
    private: list[str]
    """Paths that stay unreadable even inside a readable folder."""
    home: str
    read: list[str]
    write: list[str]
    network: bool
    gpu: bool
    memory_mb: int
    processes: int
    output_mb: int
    file_mb: int
    disk_mb: int
    origin: str | None
    """For a repository: the user's tree, of which ``root`` is a snapshot."""
    import_roots: list[str]
    in_place: list[str]
    """The paths in a repository that are not in its snapshot, and are read where they are."""
    held_out: list[str]
    """The paths in a repository that exist only in held-out evaluations."""
    packages: dict[str, str]
    """Toolchains' folders of packages, by their place in a workspace's home folder."""
    tool_settings: dict[str, str]
    """The text of toolchains' settings, in the same way."""
