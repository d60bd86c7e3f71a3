"""What the ``full`` tier sees: read-only files, a /tmp of its own, and overlays."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cladist.sandbox import folders, linux
from cladist.sandbox.access import AllowedPaths
from cladist.sandbox.policy import Policy

TMP = Path("/tmp")
_SHARED_MEMORY = Path("/dev/shm")


@dataclass(frozen=True)
class Overlay:
    """Shows ``source`` at ``target``. Writes succeed, and are thrown away."""

    source: Path
    target: Path
    hidden: Collection[Path] = ()
    """Relative paths that do not exist there."""
    mount_points: Collection[Path] = ()
    """Relative paths that are folders there, whatever the source has."""


class Mounts:
    """Owns a mount namespace, which is replaced by a new one whenever anything was written."""

    def __init__(
        self, store: Path, access: AllowedPaths, overlays: Sequence[Overlay], scratch: Path
    ) -> None:
        """``store`` is a new folder that no confined process can reach."""
        self._store, self._access, self._scratch = store, access, scratch
        self._overlays = list(overlays)
        self._layers: list[list[Path]] = [[] for _ in overlays]
        self._written: dict[int, object] = {}
        """A descriptor of each folder that takes writes, with the state in which it began."""
        linux.stop_sharing_mounts()
        self._pristine = os.open("/proc/self/ns/mnt", os.O_RDONLY)
        needed = [*access.read, *access.listed, *access.write, *(it.target for it in overlays)]
        self._own_tmp = TMP.is_dir() and not any(TMP.is_relative_to(path) for path in needed)
        self._own_memory = not any(path.is_relative_to(_SHARED_MEMORY) for path in needed)
        self._in_tmp = [path for path in needed if self._own_tmp and path.is_relative_to(TMP)]
        store.mkdir()
        self.writable = [overlay.target for overlay in overlays] + [TMP] * self._own_tmp
        self.writable += [Path("/dev/pts")] if Path("/dev/pts").is_dir() else []
        self._make_skeleton()
        for number, overlay in enumerate(overlays):
            if overlay.hidden or overlay.mount_points:
                self._layers[number].append(_make_mask(store / f"mask{number}", overlay))
        self._mount()

    @property
    def written_folders(self) -> list[str]:
        return [f"/proc/self/fd/{fd}" for fd in self._written]

    def reset(self) -> bool:
        """Throw away all that was written. Tell whether that took new mounts."""
        if all(_state(fd) == began for fd, began in self._written.items()):
            return False
        self._unmount()
        self._mount()
        return True

    def keep(self, unchanged: Sequence[str]) -> None:
        """Make what has been written in the overlays part of what ``reset`` returns to.

        The ``unchanged`` files of the first overlay go back to what its source has.
        """
        self._unmount()
        for name in unchanged:
            if (path := self._store / "now/upper0" / name).parent.resolve() == path.parent:
                path.unlink(missing_ok=True)
        for number, layers in enumerate(self._layers):
            kept = self._store / f"kept{number}-{len(layers)}"
            layers.insert(0, (self._store / f"now/upper{number}").rename(kept))
        self._mount()

    def _unmount(self) -> None:
        while self._written:
            os.close(self._written.popitem()[0])
        linux.enter_mounts(self._pristine)

    def _make_skeleton(self) -> None:
        """Make the folders that lead to what is needed from the real /tmp, with their links."""
        skeleton = self._store / "skeleton"
        skeleton.mkdir()
        ways = {way for path in self._in_tmp for way in path.parents if TMP in way.parents}
        ways = {way for way in ways if not any(way.is_relative_to(p) for p in self._whole())}
        for path in sorted({*ways, *self._in_tmp}):
            _make_place(skeleton / path.relative_to(TMP), like=path)
        for way in ways | {path for path in self._access.listed if path in self._in_tmp}:
            with suppress(OSError), os.scandir(way) as entries:
                for entry in entries:
                    if entry.is_symlink():
                        (skeleton / way.relative_to(TMP) / entry.name).symlink_to(
                            Path(entry).readlink()
                        )

    def _whole(self) -> list[Path]:
        return [path for path in self._in_tmp if path not in self._access.listed]

    def _mount(self) -> None:
        now = self._store / "now"
        folders.remove(now)
        (now / "tmp").mkdir(parents=True)
        tops = list((self._store / "skeleton").iterdir())
        for top in tops:
            _make_place(now / "tmp" / top.name, like=top)
        uppers = [now / f"upper{number}" for number in range(len(self._overlays))]
        for upper, overlay in zip(uppers, self._overlays):  # noqa: B905 (Python 3.9)
            upper.mkdir()
            upper.chmod(stat.S_IMODE(overlay.source.stat().st_mode) | stat.S_IRWXU)
            upper.with_suffix(".work").mkdir()
        for folder in (now / "tmp", *uppers):
            fd = os.open(folder, os.O_RDONLY)
            self._written[fd] = _state(fd)

        linux.copy_mounts()
        opened: list[int] = []

        def held(path: Path) -> str:
            """Return a name that still leads there once other mounts cover the path."""
            opened.append(os.open(path, os.O_PATH))
            return f"/proc/self/fd/{opened[-1]}"

        writes = [path for path in self._access.write if path.is_dir() or path.is_file()]
        covered = [overlay.target for overlay in self._overlays]
        reads = [p for p in self._whole() if not any(map(p.is_relative_to, covered)) and p.exists()]
        binds = {TMP: now / "tmp"} if self._own_tmp else {}
        binds.update({TMP / top.name: top for top in tops})
        binds.update({path: path for path in (*reads, *writes)})
        binds.update({_SHARED_MEMORY: self._scratch} if self._own_memory else {})
        steps = {target: partial(linux.bind, held(source)) for target, source in binds.items()}
        for overlay, layers, upper in zip(self._overlays, self._layers, uppers):  # noqa: B905
            lower = ":".join(map(held, [*layers, overlay.source]))
            work = held(upper.with_suffix(".work"))
            options = f"lowerdir={lower},upperdir={held(upper)},workdir={work}"
            steps[overlay.target] = partial(linux.overlay, options)
        for target in sorted(steps):
            steps[target](target)
        for fd in opened:
            os.close(fd)
        shared = [_SHARED_MEMORY] * self._own_memory
        linux.freeze_mounts([*writes, *covered, *shared, *[TMP] * self._own_tmp])


def _state(fd: int) -> object:
    return os.fstat(fd).st_mode, sorted(os.listdir(fd))


def _make_place(place: Path, *, like: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    if like.is_dir():
        place.mkdir(exist_ok=True)
    else:
        place.touch()


def _make_mask(mask: Path, overlay: Overlay) -> Path:
    mask.mkdir()
    for path in overlay.mount_points:
        (mask / path).mkdir(parents=True, exist_ok=True)
    for path in overlay.hidden:
        there = (overlay.source / path).parent.is_dir()
        if there and not any(above in overlay.hidden for above in path.parents):
            (mask / path).parent.mkdir(parents=True, exist_ok=True)
            os.mknod(mask / path, stat.S_IFCHR, 0)  # how an overlay records a deletion
    return mask


def plan_overlays(policy: Policy, access: AllowedPaths, work: Path) -> list[Overlay]:
    """Return the overlays for a repository's workspace, or else for an evaluator's own folder."""
    root = Path(policy.root)
    if not policy.origin:
        return _over(root, access, work)
    origin = Path(policy.origin)
    if not (origin.is_dir() and can_overlay(root, work)) or work.is_relative_to(origin):
        return []
    places = {Path(name): (origin / name).resolve() for name in policy.in_place}
    inner = [
        replace(overlay, target=origin / name)
        for name, place in places.items()
        for overlay in _over(place, access, work)
    ]
    if len(inner) < len(places):
        return []
    packages = [*policy.packages.values(), *[sys.prefix] * _is_environment(Path(sys.prefix))]
    apart = {Path(path).resolve() for path in packages}
    others = [path for path in apart if not (path.is_relative_to(origin) or path in origin.parents)]
    outer = [overlay for path in others for overlay in _over(path, access, work)]
    return [Overlay(root, origin, mount_points=list(places)), *inner, *outer]


def _is_environment(prefix: Path) -> bool:
    marked = (prefix / "pyvenv.cfg").exists() or (prefix / "conda-meta").exists()
    return marked or (prefix.parts[:2] != ("/", "usr") and os.access(prefix, os.W_OK))


def _over(folder: Path, access: AllowedPaths, work: Path) -> list[Overlay]:
    """Return an overlay in the folder's own place, if it can have one."""
    hidden = [path for path in access.private if folder in path.parents]
    needed = any(path.is_relative_to(it) for it in hidden for path in (*access.read, *access.write))
    if needed or folder in access.write or not can_overlay(folder, work):
        return []
    return [Overlay(folder, folder, [path.relative_to(folder) for path in hidden])]


def can_overlay(source: Path, work: Path) -> bool:
    """Tell whether the kernel will take this folder as a lower layer, with writes in ``work``."""
    lines = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    inner = f"{source}/".replace(" ", r"\040")
    nested = any(line.split()[4].startswith(inner) for line in lines)
    return source.is_dir() and not nested and not work.is_relative_to(source)
