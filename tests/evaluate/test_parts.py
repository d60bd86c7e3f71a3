import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladist.core.settings.evaluation import FORBIDDEN_NAMES
from cladist.evaluate.child.faults import Failure
from cladist.evaluate.child.screen import Screen
from cladist.sandbox import frames, macos, seccomp
from cladist.sandbox.access import AllowedPaths

PLAIN = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text().filter("\0".__ne__), inner),
)


@given(PLAIN)
def test_plain_data_arrives_unchanged(value):
    assert frames.decode(frames.encode(value)) == value


@given(st.integers(16, 70), st.binary(min_size=1, max_size=3))
def test_a_damaged_frame_is_data_or_a_refusal(at, damage):
    frame = frames.encode({"a": [np.eye(2), b"xy", np.arange(2)]})
    try:
        value = frames.decode(frame[:at] + damage + frame[at + len(damage) :])
    except frames.BadFrame:
        return
    assert frames.encode(value)


def test_only_brackets_outside_strings_count_as_nesting():
    value = ['\\"[{' * 200, "\\"]
    for _ in range(frames.MAX_DEPTH - 1):
        value = {"]": value}
    assert frames.decode(frames.encode(value)) == value
    with pytest.raises(frames.BadFrame, match="nested"):
        frames.decode(frames.encode([value]))


@pytest.mark.parametrize(
    "code",
    [
        "model.eval()",
        "import re\nre.compile('eval')",
        "from re import compile\ncompile('a')",
        "def f(vars):\n    return [vars[i] for i in vars]",
        "def f():\n    locals = []\n    return lambda: locals",
        "class Net:\n    def eval(self): return self.eval",
        "evaluate = 'exec'  # getattr",
    ],
)
def test_the_filter_passes_look_alikes(code):
    assert Screen(FORBIDDEN_NAMES, {}).check("m.py", code, [[1, 9]]) is None


@pytest.mark.parametrize(
    "code",
    [
        "run = exec",
        "eval = eval",
        "def f(eval=eval): pass",
        "\uff45val('1')",
        "f'{getattr(a, b)}'",
        "import builtins as b",
        "from builtins import eval as e",
        "from importlib.util import find_spec",
        "().__class__.__base__.__subclasses__()",
        "def f(vars): pass\ndef g(): return vars()",
        "class Net:\n    def eval(self): return eval('1')",
    ],
)
def test_the_filter_sees_through_disguises(code):
    with pytest.raises(Failure, match="may not use"):
        Screen(FORBIDDEN_NAMES, {}).check("m.py", code, [[1, 9]])


@pytest.mark.parametrize(
    ("column", "header"), [(0, "*/asm/unistd_64.h"), (1, "asm-generic/unistd.h")]
)
def test_system_call_numbers_match_the_kernels_headers(column, header):
    files = list(Path("/usr/include").glob(header))
    if not files:
        pytest.skip(f"{header} is not installed")
    known = dict(re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", files[0].read_text()))
    ours = {name: str(row[column]) for name, row in seccomp.NUMBERS.items() if row[column]}
    assert not (seccomp.NUMBERS.keys() - ours.keys()) & known.keys()
    newer = {"setxattrat", "removexattrat", "file_setattr"}  # since Linux 6.13 and 6.17
    assert ours.keys() - known.keys() <= newer
    assert {name: known.get(name, number) for name, number in ours.items()} == ours


def test_a_macos_profile_denies_by_default_and_keeps_paths_as_text():
    access = AllowedPaths([Path('/a") (allow default')], [], [Path("/w")])
    profile = macos.build_profile(access, network=False, gpu=False)
    assert "(deny default)" in profile
    assert '(subpath "/a\\") (allow default")' in profile
    assert "network" not in profile
    assert "network" in macos.build_profile(access, network=True, gpu=False)
