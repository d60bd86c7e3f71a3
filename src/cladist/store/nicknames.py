"""Names for experiments that are easy to say and to type."""

import re
import secrets

from cladist.core.errors import InputError

_ADJECTIVES = """amber bold brave brisk calm clever dapper eager fair fleet gentle glad hardy keen
lively lucky merry nimble patient plucky proud quick quiet rapid sharp shy sleek steady sunny swift
tidy wise""".split()  # noqa: SIM905
_ANIMALS = """badger beetle bison crane dingo egret finch gecko heron ibex jackal koala lemur lynx
marten moth newt okapi otter owl panda quail raven seal shrew sloth stoat tapir tern vole wren
yak""".split()  # noqa: SIM905
_VALID = re.compile(r"\w[\w.-]{0,63}")


def random_nickname(*, numbered: bool) -> str:
    name = f"{secrets.choice(_ADJECTIVES)}-{secrets.choice(_ANIMALS)}"
    return f"{name}{secrets.randbelow(100_000)}" if numbered else name


def check_nickname(name: str) -> None:
    if not _VALID.fullmatch(name):
        raise InputError(
            f"{name!r:.80} cannot name an experiment. "
            "Use up to 64 letters, digits, dots and dashes, starting with a letter or a digit."
        )
