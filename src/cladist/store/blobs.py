"""Artifacts and inputs, by the digest of their contents."""

import zlib
from collections.abc import Mapping
from hashlib import sha256

import sqlalchemy as sa

from cladist.store.schema import blobs
from cladist.store.scope import EXPERIMENT, Change

Digests = Mapping[str, str]
"""The digest of each file, by its name."""

_THIS = (blobs.c.experiment == EXPERIMENT) & (blobs.c.digest == sa.bindparam("d"))
_COUNT = blobs.update().where(_THIS).values(uses=blobs.c.uses + sa.bindparam("more"))
_READ = sa.select(blobs.c.packed).where(_THIS)
_FAST = 1


def digests(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: sha256(data).hexdigest()[:32] for name, data in files.items()}


def save(change: Change, files: Mapping[str, bytes]) -> Digests | None:
    found = digests(files)
    for name, digest in found.items():
        if not _count(change, digest, 1):
            packed = zlib.compress(files[name], _FAST)
            change.insert(blobs, digest=digest, size=len(files[name]), uses=1, packed=packed)
    return found or None


def share(change: Change, files: Digests | None) -> Digests | None:
    """Count one more use of files that are stored."""
    for digest in (files or {}).values():
        _count(change, digest, 1)
    return files or None


def release(change: Change, files: Digests | None) -> None:
    for digest in (files or {}).values():
        _count(change, digest, -1)
        unused = blobs.delete().where(_THIS, blobs.c.uses <= 0)
        change.connection.execute(unused, {"e": change["id"], "d": digest})


def size(change: Change, files: Digests) -> int:
    query = sa.select(sa.func.sum(blobs.c.size)).where(
        blobs.c.experiment == change["id"], blobs.c.digest.in_(files.values())
    )
    return int(change.connection.scalar(query) or 0)


def read(connection: sa.Connection, experiment: str, files: Digests | None) -> dict[str, bytes]:
    return {
        name: zlib.decompress(connection.scalars(_READ, {"e": experiment, "d": digest}).one())
        for name, digest in (files or {}).items()
    }


def _count(change: Change, digest: str, more: int) -> bool:
    key = {"e": change["id"], "d": digest, "more": more}
    return bool(change.connection.execute(_COUNT, key).rowcount)
