"""Whole runs, from a repository to a patch."""

import io
import shutil

import pytest

from cladist.core.attempts import Outcome, Plan
from cladist.core.home import trees_folder
from cladist.engine.trim import MAX_TRIALS
from cladist.report.progress import Lines
from cladist.report.words import verdict_sentence
from tests.llm.server import model_server
from tests.repository.trees import (
    COMMANDS,
    CORE,
    PYTEST,
    RIGHT,
    SHOP,
    SLOW,
    WRONG,
    edit,
    flags,
    git,
    state,
    write_tree,
)
from tests.runs import SERIAL, ae, ae_process, evolve, in_turn, model_flags, stored, wait_until

FASTER = edit((SLOW, RIGHT))
IMPORT = "from .text import normal\n"
PADDED = edit((SLOW, RIGHT), (IMPORT, f"import heapq\n{IMPORT}"))


def run(root, script, **options):
    return evolve(root, script, **COMMANDS | SERIAL | {"name": "it", "max_calls": 1} | options)


@pytest.mark.parametrize(("ending", "inside"), [("\n", "."), ("\r\n", "libs/my shöp")])
def test_only_the_right_edit_wins_and_its_patch_applies(tmp_path, ending, inside):
    root = write_tree(tmp_path / "top" / inside, ending=ending)
    git(tmp_path / "top", "init", "-q")
    before = state(tmp_path)

    def script(prompt):
        mending = WRONG in prompt.partition("# Current program")[2].partition("# Its results")[0]
        return edit((WRONG, RIGHT)) if mending else replies(prompt)

    replies = in_turn(edit((SLOW, WRONG)), FASTER)
    result, _ = run(root, script, test=PYTEST, max_calls=2)

    assert (result.verdict, result.programs, result.failed) == ("improved", 3, 1)
    [wrong] = ae("results", "failed", "it", "--json").json
    assert (wrong["gate"], wrong["passed"]) == ("verification", pytest.approx(2 / 3))
    assert state(tmp_path) == before
    git(root, "apply", input=ae("results", "patch", "it").out.encode())
    wanted = CORE.replace(SLOW, RIGHT).replace("\n", ending)
    assert (root / "src/shop/core.py").read_bytes() == wanted.encode()


def test_apply_merges_the_winner_with_later_edits(tmp_path):
    core = write_tree(tmp_path) / "src/shop/core.py"
    saved = b"\xef\xbb\xbf" + CORE.rstrip().replace("\n", "\r\n").encode()
    core.write_bytes(saved)
    core.chmod(0o750)
    run(tmp_path, in_turn(FASTER))

    core.write_bytes(saved + b" # mine")
    assert ae("results", "apply", "it").code == 0
    assert core.read_bytes().endswith(b"# mine") and b"fromkeys" in core.read_bytes()

    core.write_bytes(clashing := saved.replace(b"seen = []", b"seen = [ ]"))
    refused = ae("results", "apply", "it")
    assert refused.code == 2 and "core.py changed since the run began" in refused.err
    assert core.read_bytes() == clashing

    core.write_bytes(saved)
    assert ae("results", "apply", "it", "--json").json == {"changed": [str(core)]}
    old, new = (text.replace("\n", "\r\n").encode() for text in (SLOW, RIGHT))
    assert (core.read_bytes(), core.stat().st_mode & 0o777) == (saved.replace(old, new), 0o750)
    assert "already been made" in ae("results", "apply", "it").out


def test_the_report_for_a_pull_request_names_the_commands(tmp_path):
    root, report = write_tree(tmp_path / "shop"), tmp_path / "pr.md"
    run(root, in_turn(FASTER))

    assert "ae results report it --markdown" in ae("experiment", "resume", "it").out
    ae("results", "report", "it", "-o", str(report))
    line = "- Tests: `{test}`. Benchmark: `{benchmark}`.\n- It took".format(**COMMANDS)
    assert line in report.read_text()


def test_a_run_under_way_shows_a_real_failure_and_no_final_patch(tmp_path):
    seen, stream = [], io.StringIO()
    failures = [(Plan("edit"), Outcome(n, error=f"{n} of 4 tests failed.")) for n in (1, 2)]
    display = Lines(stream)

    def script(prompt):
        seen.append(ae("results", "patch", "it").err)
        with stored("it") as records:
            display.update(records.experiment(), failures, 0.5)
        return "Nothing."

    run(write_tree(tmp_path), script)

    assert "so far, no program" in seen[0]
    assert "most failures: 2 of 4 tests failed." in stream.getvalue()
    assert display.commonest(3) == [("2 of 4 tests failed.", 2)]


def test_a_timed_gain_is_told_in_seconds(tmp_path):
    benchmark = SHOP["bench.py"].replace(
        '"score": -Word.compared', '"seconds": Word.compared / 1e4'
    )
    benchmark += "import time\ntime.sleep(Word.compared / 1e4)\n"
    write_tree(tmp_path, SHOP | {"bench.py": benchmark})
    result, _ = run(tmp_path, in_turn(FASTER))

    assert result.objective == "runs_per_second"
    shown = ae("experiment", "describe", "it").out
    assert "the benchmark went from 0.181 s to 0.006 s: 30.17 times as fast" in shown
    assert "Cached or skipped work" in shown
    modest = result.to_json()
    modest["gain"]["best"] = 3 * result.gain.initial
    assert verdict_sentence(modest).endswith("rounds).")


def test_a_gain_that_does_not_hold_on_the_held_out_benchmark_is_none(tmp_path):
    write_tree(tmp_path, SHOP | {"other.py": "from shop import unique\nprint('{\"score\": 77}')\n"})
    result, _ = run(tmp_path, in_turn(FASTER), holdout="python other.py")

    assert (result.verdict, result.gain.held_out) == ("no_gain", True)
    assert "77" not in ae("program", "show", "it-1", "--prompt").out.partition("--- prompt")[2]
    assert ae("results", "patch", "it").out == ""
    assert "nothing to apply" in ae("results", "apply", "it").err


def test_the_run_keeps_the_tree_as_it_was_at_the_start(tmp_path):
    root = write_tree(tmp_path / "shop")

    def script(prompt):
        (root / "bench.py").write_text("raise SystemExit(1)")
        (root / "src/shop/text.py").unlink()
        return edit((IMPORT, f"import heapq\n{IMPORT}"))

    result, _ = run(root, script)
    assert (result.programs, result.failed, result.verdict) == (2, 0, "no_gain")

    shutil.rmtree(root)
    with model_server(in_turn(FASTER)) as server:
        resumed = ae("experiment", "resume", "it", "--max-calls=2", *model_flags(server), "--json")
    assert resumed.json["verdict"] == "improved"
    assert ae("experiment", "resume", "it", "--set=repository.test=true").code == 2

    ae("experiment", "delete", "it")
    assert not any(trees_folder().iterdir())


def test_the_winner_is_trimmed_even_if_the_run_is_killed_meanwhile(tmp_path):
    write_tree(tmp_path)

    def trims():
        with stored("it") as records:
            return [each for each in records.history.entries() if each.plan.proposer == "trim"]

    with model_server(in_turn(PADDED)) as server:
        arguments = ["--name=it", "--max-calls=1", *flags(), *model_flags(server)]
        with ae_process("run", tmp_path, *arguments) as process:
            assert any("Trimming" in line for line in process.stderr)
            wait_until(trims)
        resumed = ae("experiment", "resume", "it", "--json").json

    assert (resumed["verdict"], resumed["programs"], resumed["model_calls"]) == ("improved", 2, 1)
    assert len(trims()) == 2
    patch = ae("results", "patch", "it").out
    assert f"+{RIGHT}" in patch and "heapq" not in patch


def test_fifty_files_evolve_inside_a_tree_of_ten_thousand(tmp_path):
    filler = "".join(f"# line {number}\n" for number in range(98))
    parts = {f"big/m{n}.py": f"NAME = {n}\nCOST = {n} + 100\n{filler}" for n in range(50)}
    total = "sum(__import__(f'big.m{n}', fromlist=['COST']).COST for n in range(50))"
    scripts = {"big/__init__.py": "", "bench.py": f"print('{{\"score\": -%d}}' % {total})"}
    write_tree(tmp_path, parts | scripts)
    for number in range(10_000 - 52):
        folder = tmp_path / f"data/{number // 100}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").touch()
    reply = "Cheaper.\n\n" + "\n".join(
        f"big/m{n}.py\n" + edit((f"COST = {n} + 100\n", f"COST = {n}\n")).partition("\n\n")[2]
        for n in range(50)
    )

    result, _ = run(tmp_path, in_turn(reply), evolve="big", test="python bench.py")

    assert (result.verdict, result.best_score - result.initial_score) == ("improved", 5000)
    assert result.trials == MAX_TRIALS
    assert ae("results", "patch", "it").out.count("diff --git") == 50
