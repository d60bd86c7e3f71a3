"""Large values as compressed JSON."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

_WINDOW = 32 * 1024


def pack(value: object, primer: bytes = b"") -> bytes:
    compressor = zlib.compressobj(zdict=primer)
    return compressor.compress(json.dumps(value).encode()) + compressor.flush()


def unpack(packed: bytes, primer: bytes = b"") -> Any:
    return json.loads(zlib.decompressobj(zdict=primer).decompress(packed))


class Packer:
    """Packs programs and prompts against the initial program, which they mostly repeat."""

    def __init__(self, initial: Mapping[str, str]) -> None:
        self._initial = initial
        self.primer = json.dumps(list(initial.values())).encode()[:_WINDOW] if initial else b""

    def pack_files(self, files: Mapping[str, str]) -> bytes:
        changed = {
            path: None if self._initial.get(path) == text else text for path, text in files.items()
        }
        return pack(changed, self.primer)

    def unpack_files(self, packed: bytes) -> dict[str, str]:
        changed = unpack(packed, self.primer)
        return {
            path: self._initial[path] if text is None else text for path, text in changed.items()
        }
