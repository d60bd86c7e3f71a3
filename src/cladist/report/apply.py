"""Writes the best program into the user's own files."""

import shutil
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from cladist.core.errors import InputError
from cladist.problems import catalog


def apply_change(
    root: Path, before: Mapping[str, str], after: Mapping[str, str], nickname: str
) -> list[Path]:
    """Change every file that differs, or none. Return those that were written."""
    if root.is_relative_to(catalog.ROOT.resolve()):
        raise InputError(f"{nickname} has no folder of yours. See: ae results patch {nickname}")
    try:
        if outside := [it for it in after if Path(it).is_absolute() or ".." in Path(it).parts]:
            raise InputError(f"{outside[0]} lies outside {root}, so nothing was applied.")
        edits = {root / name: text for name, text in after.items() if text != before.get(name)}
        now = {path: path.read_bytes() if path.is_file() else None for path in edits}
        gone = [] if root.is_dir() else [root]
        gone += [root / it for it in before if root / it in edits and now[root / it] is None]
        if gone:
            raise InputError(
                f"{gone[0]} has been moved or deleted, so nothing was applied. Take the change to "
                f"its new place: ae results patch {nickname} | patch NEW_PATH"
            )
        known = {root / name: text.encode() for name, text in before.items()}
        merged = {
            path: merge(known.get(path), now[path], it.encode()) for path, it in edits.items()
        }
        if clashes := [str(path) for path, data in merged.items() if data is None]:
            raise InputError(
                f"{', '.join(clashes)} changed since the run began, in the same lines, so nothing "
                f"was applied. To take what still fits: ae results patch {nickname} | "
                "git apply --reject"
            )
        pending = {path: it for path, it in merged.items() if it is not None and it != now[path]}
        _write(pending)
    except OSError as error:
        raise InputError(f"Cannot apply the change to {root}: {error}.") from None
    return list(pending)


def merge(base: bytes | None, theirs: bytes | None, ours: bytes) -> bytes | None:
    """Return a file with both the user's later edits and ours, or None if they clash."""
    if theirs in (base, ours):
        return ours
    if base is None or theirs is None or not shutil.which("git"):
        return None
    with TemporaryDirectory() as folder:
        names = {"theirs": theirs, "base": base, "ours": ours}
        for name, data in names.items():
            Path(folder, name).write_bytes(data)
        command = ["git", "merge-file", "--stdout", *names]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    return None if done.returncode else done.stdout


def _write(texts: dict[Path, bytes]) -> None:
    """Replace files only once all are written, so that a full disk cuts none short."""
    with ExitStack() as stack:
        drafts = {}
        for path, text in texts.items():
            real = path.resolve()
            real.parent.mkdir(parents=True, exist_ok=True)
            draft = Path(stack.enter_context(TemporaryDirectory(dir=real.parent)), real.name)
            draft.write_bytes(text)
            if real.exists():
                shutil.copymode(real, draft)
            drafts[draft] = real
        for draft, real in drafts.items():
            draft.replace(real)
