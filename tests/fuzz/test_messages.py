"""What a candidate's process answers, and the report that it may have written over."""

import json
import math
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladist.core.attempts import Proposal
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.core.text import printable
from cladist.evaluate.report import read_report
from cladist.evaluate.sanitizer import MAX_TEXT, Sanitizer
from cladist.sandbox import frames
from cladist.store.store import Store
from tests.fuzz.damage import damaged
from tests.source.programs import block

TAIL = np.arange(4.0).tobytes() + b"xy"
SYNTAX = [*'[]{},:-"\\', "null", "true", "Infinity", "\\u0000", "\\ud800", "\\u001b", "e9"]
ANSWERS = damaged(
    [
        json.dumps({"values": [{"\0": [0, 32, "<f8", [2, 2]]}, {"\0": [32, 34]}, "a", 1.5]}),
        json.dumps({"\0": [0, 0, "|b1", [0, 3]]}),
        "[" * 63 + '"[\\"["' + "]" * 63,
    ],
    [*SYNTAX, "|O", "<c16", "<U2"],
)
NEWS = [
    {"gate": "verification", "at_s": 0.5},
    {"passed": 0.5, "invalid": True},
    {"metrics": {"score": 1.5, "b": None}, "stages_left": 1},
    {"note": ["a label", "A text."], "cause": ["error", "At /tmp/a/b.py"]},
    {"artifact": ["a.bin", {"\0": [0, 2]}]},
    {"error": "It went wrong."},
]
EDITOR = Sanitizer(Settings())


def framed(text):
    return struct.pack("<QQ", len(text.encode()), len(TAIL)) + text.encode() + TAIL


@given(ANSWERS)
def test_an_answer_is_plain_data_or_is_refused(text):
    try:
        value = frames.decode(framed(text))
    except frames.BadFrame:
        return
    again = frames.encode(value)
    assert frames.encode(frames.decode(again)) == again


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    with Store(str(tmp_path_factory.mktemp("store") / "store.db")) as store:
        yield store.create(Task(name="fuzz", files={"a.py": block("a = 0\n")}))


@given(
    texts=st.lists(damaged(list(map(json.dumps, NEWS)), SYNTAX), max_size=3),
    rest=st.binary(max_size=20),
    output=st.binary(max_size=20),
)
def test_any_report_gives_a_result_that_can_be_shown_and_stored(ledger, texts, rest, output):
    report = b"".join(map(framed, [json.dumps(NEWS[2]), *texts, '{"done": true}'])) + rest
    ending = {"report": report, "stdout": output, "stderr": b"", "code": 0, "wall_s": 1.0}
    result = read_report(ending | {"folder": "/tmp/a"}, EDITOR, confined=True)
    said = [text for it in result.insights for text in (it.label, it.text)]
    for text in [*said, result.error or "", *result.metrics, *result.artifacts]:
        assert printable(text) == text
        assert len(text) <= MAX_TEXT
    assert result.correct or result.error
    assert 0 <= result.duration_s < math.inf

    files = {"a.py": block(f"a = {ledger.experiment().attempts}\n")}
    number = ledger.attempts.add(Proposal(files, ""), result, loose=False)
    assert math.isfinite(ledger.history.entry(number).evaluation.score)
    assert ledger.history.artifacts(number) == result.artifacts
