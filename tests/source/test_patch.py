import os
import subprocess
import tempfile
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

from cladist.source.patch import unified_diff

PATHS = ["a.py", "my dir/b c.py", "größe/温度.py", 'q"uo\\te', "tab\there", "b/a", "-x"]
PIECES = ["a", "b ", "\n", "\n", "\r\n", "\r", "\f", "\ufeff", "é", "\u2028", "-- a/x", "@@", "\\"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
VERSIONS = st.dictionaries(st.sampled_from(PATHS), st.tuples(st.none() | TEXTS, st.none() | TEXTS))


@given(VERSIONS)
@example({"a.py": ("\ufeffa\r\nb\r\nc", "\ufeffa\r\nB\r\nc"), "my dir/b c.py": (None, "")})
def test_git_applies_a_patch_byte_for_byte(versions):
    before, after = (
        {path: pair[side] for path, pair in versions.items() if pair[side] is not None}
        for side in (0, 1)
    )
    patch = unified_diff(before, after)
    assert bool(patch) == (before != after)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path, text in before.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_bytes(text.encode())
        subprocess.run(
            ["git", "apply", "--allow-empty", "--whitespace=nowarn"],
            input=patch.encode(),
            cwd=folder,
            env={"PATH": os.environ["PATH"], "GIT_CEILING_DIRECTORIES": str(folder.parent)},
            check=True,
        )
        files = [path for path in folder.rglob("*") if path.is_file()]
        assert {str(it.relative_to(folder)): it.read_bytes().decode() for it in files} == after
