"""Writes the best program into the user's own files."""

import shutil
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
        pending = {path: text for path, text in edits.items() if now[path] != text.encode()}
        known = {root / name: text.encode() for name, text in before.items()}
        if changed := [str(path) for path in pending if now[path] != known.get(path, b"")]:
            raise InputError(
                f"{', '.join(changed)} changed since the run began, so nothing was applied. "
                f"To merge what still fits: ae results patch {nickname} | "
                "git apply --reject"
            )
        _write(pending)
    except OSError as error:
        raise InputError(f"Cannot apply the change to {root}: {error}.") from None
    return list(pending)


def _write(texts: dict[Path, str]) -> None:
    """Replace files only once all are written, so that a full disk cuts none short."""
    with ExitStack() as stack:
        drafts = {}
        for path, text in texts.items():
            real = path.resolve()
            draft = Path(stack.enter_context(TemporaryDirectory(dir=real.parent)), real.name)
            draft.write_bytes(text.encode())
            shutil.copymode(real, draft)
            drafts[draft] = real
        for draft, real in drafts.items():
            draft.replace(real)
