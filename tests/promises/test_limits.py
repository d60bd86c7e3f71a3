"""The refusals of docs/limits.md that the tests of their own parts do not show."""

import pytest

from cladist.core.errors import EditError
from cladist.core.settings import Settings
from cladist.evaluate.harness import open_harness
from cladist.evaluate.report import read_report
from cladist.evaluate.sanitizer import Sanitizer
from cladist.sandbox import frames
from cladist.source.edits import apply_reply
from tests.evaluate.tasks import job, make_task
from tests.runs import ae, write_task
from tests.server.servers import SEED, Rest, program, refused, scored, server
from tests.source.programs import block, hunk


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with server(tmp_path_factory.mktemp("server") / "store.db") as running:
        yield Rest(running)


def seed(**changes):
    return lambda api: api.add(api.create(), program(**changes))


def listing(**query):
    return lambda api: api.programs(api.create(), **query)


@pytest.mark.parametrize(
    ("send", "words"),
    [
        (lambda api: api.create(title="t" * 257), "at most 256 characters"),
        (lambda api: api.create(problemDescription="p" * 2_000_001), "at most 2000000 characters"),
        (lambda api: api.create({"concurrency": 31}), "at most 30"),
        (lambda api: api.create({"maxDuration": "604801s"}), "at most 7 days"),
        (
            lambda api: api.create(generationSettings={"models": [{"name": n} for n in "abc"]}),
            "at most 2 distinct models",
        ),
        (
            lambda api: api.call("CreateToken", token={"role": "viewer", "label": "l" * 257}),
            "at most 256 characters",
        ),
        (
            lambda api: api.call(
                "CreateSession", parent=api.engine, session={"displayName": "n" * 1001}
            ),
            "at most 1000 characters",
        ),
        (seed(source=SEED + "#" * 4_000_000), "at most 4000000 characters"),
        (seed(evaluation=scored(**{"m" * 257: 1.0})), "at most 256 characters"),
        (seed(evaluation=scored(q=1.0) | {"details": {"stagesLeft": 1001}}), "from 0 to 1000"),
        (listing(filter="COMPLETED OR " * 77 + "COMPLETED"), "at most 1000 characters"),
        (listing(orderBy="q," * 11), "at most 10 metrics"),
        (listing(orderBy="q" * 3001), "at most 3000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_request_past_a_limit(api, send, words):
    with refused("INVALID_ARGUMENT", words):
        send(api)


async def test_an_evaluators_report_past_a_limit(tmp_path):
    evaluator = """
        def score(program):
            return eval(program.call("f"), {"program": program})
        """
    cases = {
        "{str(n): n for n in range(1001)}": "more than 1000 metrics",
        "len([program.save('a', b'') for _ in range(20_001)])": "over 20,000 notes, artifacts",
        "program.save('a', bytes(65 * 2**20)) or 1": "more than 64 MB",
        "program.save('a' * 101, b'')": "a plain file name",
    }
    async with open_harness(make_task(tmp_path, evaluator)) as harness:
        for code, words in cases.items():
            assert words in (await harness.evaluate(job(f"def f(): return {code!r}"))).error


@pytest.mark.parametrize(
    "news",
    [{"metrics": dict.fromkeys(map(str, range(1001)))}, {"metrics": {}, "stages_left": 2**63}],
)
def test_a_report_that_a_candidate_wrote_has_the_same_limits(news):
    ending = {"report": frames.encode(news | {"done": True}), "stdout": b"", "stderr": b""}
    ending |= {"code": 0, "wall_s": 1.0, "folder": ""}
    assert "wrote over" in read_report(ending, Sanitizer(Settings()), confined=True).error


def test_edits_cannot_grow_a_program_without_end():
    files = {"a.py": block("a = 1\n"), "data.txt": "d" * 4_000_000}
    assert apply_reply(files, hunk("a = 1\n", "a = 2\n")) != files
    with pytest.raises(EditError, match="would pass 4,000,000 characters"):
        apply_reply(files, hunk("a = 1\n", "a = 22\n"))


@pytest.mark.parametrize("value", ["[" * 5000, "9" * 5000], ids=["deep", "long"])
@pytest.mark.parametrize("place", ["task", "home", "flag", "server"])
def test_toml_that_python_cannot_hold(tmp_path, home, place, value):
    task = write_task(tmp_path / "task")
    file = {"task": task / "cladist.toml", "home": home / "settings.toml"}.get(place, home / "s")
    file.write_text(f"prompt = {value}")
    command = {
        "flag": ["run", task, f"--set=prompt={value}"],
        "server": ["serve", "--config", file],
    }
    ran = ae(*command.get(place, ["run", task]))
    assert ran.code == 2
    assert ("prompt" if place == "flag" else file.name) in ran.err


@pytest.mark.parametrize(
    ("setting", "words"), [("islands=101", "to 100"), (f"features={[*'abcdefghi']}", "at most 8")]
)
def test_a_search_past_a_limit(tmp_path, setting, words):
    ran = ae("run", write_task(tmp_path / "task"), f"--set=search.{setting}")
    assert ran.code == 2
    assert words in ran.err


def test_a_hint_past_the_limit(tmp_path):
    assert ae("run", write_task(tmp_path / "task"), "--name=one", "--max-programs=1").code == 0
    ran = ae("experiment", "hint", "one", "h" * 4001)
    assert ran.code == 2
    assert "1 to 4,000 characters" in ran.err
