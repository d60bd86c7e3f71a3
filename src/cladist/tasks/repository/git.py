"""What Git ignores in the user's tree, and a repository with no history for the snapshot."""

import os
import shutil
import subprocess
from collections.abc import Collection, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Cladist"), ("EMAIL", "cladist@localhost"))
}


def _git(folder: Path, *words: str, names: Iterable[str] = (), own: bool = False) -> str | None:
    """Return what Git prints, or None if it fails. Our ``own`` repository has no settings."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    if own:
        env |= _IDENTITY | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    if not shutil.which("git"):
        return None
    given = b"".join(os.fsencode(name) + b"\0" for name in names)
    done = subprocess.run(
        ["git", *words], cwd=folder, env=env, input=given, capture_output=True, check=False
    )
    return None if done.returncode else os.fsdecode(done.stdout)


def ignored(root: Path, files: Collection[str]) -> set[str]:
    """Return the ignored files, in nested repositories too, and where there is only .gitignore."""
    above = {str(folder) for name in files for folder in Path(name).parents}
    found: set[str] = set()
    for top in {".", *(folder for folder in above if (root / folder / ".git").exists())}:
        listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        names = _git(root / top, *listing)
        if names is None or "./" in names.split("\0"):  # no repository, or one that ignores all
            with TemporaryDirectory() as empty:
                _git(Path(empty), "init", "-q", "--bare", "--template=")
                names = _git(root / top, f"--git-dir={empty}", "--work-tree=.", *listing)
        found |= {os.path.normpath(f"{top}/{name}") for name in (names or "").split("\0") if name}
    inside = tuple(f"{name}/" for name in found & above)
    return {name for name in files if name in found or name.startswith(inside)}


def is_ignored(folder: Path) -> bool:
    return _git(folder.parent, "check-ignore", "--", f"{folder.name}/") is not None


def start_repository(origin: Path, copy: Path, files: Collection[str]) -> None:
    """Make the copy a work tree whose one commit has those of these files that the user tracks."""
    shutil.rmtree(copy / ".git", ignore_errors=True)
    tracked = _git(origin, "ls-files", "-z")
    if not tracked:
        return
    names = [name for name in tracked.split("\0") if name in files]
    _git(copy, "init", "-q", "--template=", "--initial-branch=main", own=True)
    # One pack is far quicker to write, and to copy, than a file for each object.
    quick = ("-c", "core.bigFileThreshold=1", "-c", "core.compression=1", "-c", "gc.auto=0")
    _git(copy, *quick, "update-index", "--add", "-z", "--stdin", names=names, own=True)
    _git(copy, *quick, "commit", "-q", "--allow-empty", "-m", "The snapshot", own=True)
    if tag := _git(origin, "describe", "--tags", "--abbrev=0"):  # builds take their version from it
        _git(copy, "tag", "-a", "-m", "", "--", tag.strip(), own=True)
