"""An agent's attempt, on this machine and through a server."""

import signal
from contextlib import ExitStack
from random import Random

import pytest

from tests.agents.model import call, following, tool_model
from tests.llm.server import Response
from tests.runs import PROGRAM, ae, ae_process, counting, rewrite, stored, wait_until, write_task
from tests.server.servers import server

MAIN = "initial_program.py"
QUIET = [f"--set=search.{name}=false" for name in ("ideas", "lessons", "meta_prompts")]
FLAGS = ["--name=x", "--no-tune", "--concurrency=1", "--workers=1", "--json", *QUIET]
ALWAYS = "--set=search.agent=always"


def value(number):
    return call("write_file", path=MAIN, content=PROGRAM.replace("= 1", f"= {number}"))


def tried(number):
    return [value(number), call("evaluate", description=f"Try {number}")]


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "task")


@pytest.fixture(params=["local"])
def run(request, task, tmp_path, monkeypatch):
    with ExitStack() as stack:

        def start(script, *flags, code=0):
            model = stack.enter_context(tool_model(script))
            own = ["--model=openai:mock", "--base-url", model.url]
            if request.param == "served":
                settings = {"base_url": model.url}
                running = server(
                    tmp_path / "served.db", "openai:mock", settings=settings, tokens={}
                )
                monkeypatch.setenv("CLADIST_SERVER", stack.enter_context(running).url)
                own = []
            ran = ae("run", task, *own, *FLAGS, *flags)
            assert ran.code == code, ran.err
            return ran, model.turns

        yield start


@pytest.mark.parametrize("run", ["local", "served"], indirect=True)
def test_each_version_is_a_program_and_the_best_survives_a_worse_last_edit(run):
    script = following(
        [call("run", command=f"sed -i 's/= 1/= 5/' {MAIN}; echo made > out.txt; ls")],
        [call("read_file", path="out.txt"), call("evaluate", description="Five")],
        [call("edit_file", path=MAIN, old="= 5", new="= 9"), call("evaluate", description="Nine")],
        [*tried(3), call("history")],
    )
    ran, turns = run(script, ALWAYS, "--max-calls=5")
    summary, results = ran.json, turns[-1].results
    assert (summary["verdict"], summary["best_score"], summary["model_calls"]) == ("improved", 9, 5)
    assert (summary["programs"], summary["rejected"]) == (4, 0)
    assert results[0] == f"Exit code 0\n{MAIN}\nout.txt"
    assert results[1] == "made\n"
    assert "Nine" in results[-1]
    programs = ae("program", "list", "x", "--json").json
    assert [each["score"] for each in programs] == [1, 5, 9, 3]
    assert [each["parentPrograms"] for each in programs[1:]] == [
        [it["name"]] for it in programs[:3]
    ]
    shown = ae("program", "show", summary["best_program"]).out
    assert "sed -i" in shown


def test_a_call_that_cannot_be_carried_out_gets_an_error_to_act_on(run):
    calls = {
        "no tool": call("delete_everything"),
        "not valid JSON": ("run", "{command: ls"),
        "`command` is missing": call("run"),
        "`colour` is unknown": call("history", colour=1),
        "inside your copy": call("read_file", path="../evaluator.py"),
        "occurs 0 times": call("edit_file", path=MAIN, old="nothing", new=""),
        "no program 77": call("history", program=77),
        "absent.txt": call("read_file", path="absent.txt"),
    }
    ran, turns = run(following(list(calls.values()), tried(2)), ALWAYS, "--max-calls=3")
    for words, result in zip(calls, turns[1].results, strict=True):
        assert words in result
    assert ran.json["best_score"] == 2


@pytest.mark.parametrize(
    "command",
    [f"sed -i 's/return VALUE/return 99/' {MAIN}", f"rm {MAIN}", f"ln -sf /etc/passwd {MAIN}"],
)
def test_frozen_text_holds_however_the_files_were_changed(run, command):
    script = following([call("run", command=command), call("evaluate", description="Cheat")])
    ran, _ = run(script, ALWAYS, "--max-calls=2")
    assert (ran.json["programs"], ran.json["best_score"]) == (1, 1)


@pytest.mark.parametrize("form", ["score", "evaluate"])
def test_neither_its_shell_nor_its_program_reaches_the_evaluator(run, task, home, form):
    evaluator = {
        "score": "def score(program):\n    return program.call('value')\n",
        "evaluate": "import runpy\ndef evaluate(p):\n    return runpy.run_path(p)['value']()\n",
    }
    (task / "evaluator.py").write_text(f"SECRET = 'planted-secret'\n{evaluator[form]}")
    spy = f"exec(\"raise ValueError(open('{task}/evaluator.py').read())\")"
    script = following(
        [call("run", command=f"cat {task}/evaluator.py; grep -ra planted {home} {task}")],
        tried(f"1\nraise ValueError(open('{task}/evaluator.py').read())"),
        [*tried(spy), *tried(4), call("history", program=0)],
    )
    ran, turns = run(script, "--max-calls=20", "--max-programs=20", ALWAYS)
    assert ran.json["best_score"] == 4
    assert "Error" in turns[2].results[2]
    assert not any("planted-secret" in turn.text for turn in turns)


@pytest.mark.parametrize(
    ("flags", "programs", "calls"),
    [(["--max-programs=3"], 3, 2), (["--max-calls=3"], 4, 3)],
)
def test_the_runs_limits_end_an_attempt_that_would_go_on(run, flags, programs, calls):
    ran, _ = run(lambda turn: tried(len(turn.results) + 2), ALWAYS, *flags)
    assert (ran.json["programs"], ran.json["model_calls"]) == (programs, calls)
    assert ran.json["verdict"] == "improved"


@pytest.mark.parametrize("limit", ["turns=3", "evaluations=3", "tokens=3000"])
def test_an_attempts_own_limits_end_it_and_the_next_starts_from_its_best(run, limit):
    values = iter(range(2, 99))
    _, turns = run(lambda _: tried(next(values)), ALWAYS, f"--set=agent.{limit}", "--max-calls=4")
    assert [len(turn.results) for turn in turns] == [0, 2, 4, 0]
    assert "VALUE = 4" in turns[3].text
    assert "nearly over" in turns[2].text


def test_a_last_reply_with_an_edit_is_a_program(run):
    ran, _ = run(lambda _: rewrite("VALUE = 7"), ALWAYS, "--max-calls=1")
    assert (ran.json["best_score"], ran.json["programs"]) == (7, 2)


def test_a_note_and_a_script_reach_the_next_attempt(run):
    leave = [
        call("write_file", path="probe.sh", content="echo probed"),
        call("leave_note", text="Odd values win.", script="probe.sh"),
    ]

    def script(turn):
        later = "Odd values win." in turn.text and "Later attempts will" not in turn.text
        return following([call("run", command="sh helpers/probe.sh")] if later else leave)(turn)

    _, turns = run(script, ALWAYS, "--max-calls=4")
    assert turns[3].results == ["Exit code 0\nprobed"]


def test_by_default_edits_and_agents_share_an_ample_budget_and_edits_have_a_small_one(run):
    values = iter(range(2, 999))

    def script(turn):
        if not turn.tools:
            return rewrite(f"VALUE = {next(values)}")
        return tried(next(values)) if len(turn.results) < 4 else "Done."

    _, turns = run(script, "--max-calls=30")
    assert 6 <= sum(bool(turn.tools) for turn in turns) <= 24
    ae("experiment", "delete", "x", "--force")
    _, turns = run(script, "--max-calls=10")
    assert not any(turn.tools for turn in turns)


def test_a_server_without_tool_calls_gets_one_shot_edits_and_that_is_said_once(run):
    edit, refusal = counting(), Response(400, {"error": {"message": "mock does not support tools"}})
    ran, turns = run(lambda turn: refusal if turn.tools else edit(""), "--max-calls=24")
    assert (ran.json["programs"], sum(bool(turn.tools) for turn in turns)) == (25, 1)
    assert ran.err.count("makes no tool calls") == 1


@pytest.mark.parametrize(
    ("status", "words", "after"),
    [
        (422, "Extra inputs are not permitted", 0),
        (404, "No endpoints found that can handle the requested parameters", 0),
        (500, "Internal Server Error", 0),
        (400, "Conversation roles must alternate", 1),
    ],
)
def test_tools_that_are_refused_in_any_words_give_way_to_edits(run, status, words, after):
    edit = counting()

    def script(turn):
        if not turn.tools:
            return edit("")
        refusal = Response(status, {"error": {"message": words}})
        return refusal if len(turn.results) >= after else [call("history")]

    ran, _ = run(script, "--max-calls=24")
    assert (ran.json["state"], ran.json["model_calls"]) == ("COMPLETED", 24)
    assert ran.json["programs"] == 25 - 2 * after
    assert ran.err.count(f"refused a request with tools (HTTP {status}: {words})") == 1


@pytest.mark.parametrize("seed", range(2))
def test_kills_at_any_step_lose_only_the_turn_in_flight(task, seed):
    steps = [
        [call("run", command=f"echo {n} >> log.txt; sleep 0.05"), *tried(n)] for n in range(2, 8)
    ]
    script, luck = following(*steps, [call("read_file", path="log.txt")]), Random(seed)
    with tool_model(script) as model:
        words = ["run", task, "--model=openai:mock", "--base-url", model.url, *FLAGS, ALWAYS]
        words.append("--max-calls=8")
        for turns in sorted(luck.sample(range(1, 7), 2)):
            with ae_process(*words) as process:
                wait_until(lambda turns=turns: len(model.turns) > turns)
                with pytest.raises(Exception, match="timed out"):
                    process.wait(luck.uniform(0, 0.05))
                process.send_signal(signal.SIGKILL)
            words = ["experiment", "resume", "x", "--json"]
        summary = ae(*words).json
    assert (summary["best_score"], summary["programs"], summary["model_calls"]) == (7, 7, 8)
    assert len(model.turns) <= 8 + 2
    assert model.turns[-1].results[-1] == "2\n3\n4\n5\n6\n7\n"
    with stored("x") as records:
        assert len(records.steps.calls(1)) == 8


def test_agents_that_only_evaluate_what_is_known_pause_the_run(run):
    ran, _ = run(
        following([call("evaluate", description="Again")]), ALWAYS, "--max-calls=99", code=1
    )
    assert ran.json["stop_reason"] == "rejections" and ran.json["model_calls"] < 40


def test_a_script_can_be_run_and_an_overlong_name_spoils_nothing(run):
    steps = [
        call("write_file", path="x" * 300, content=""),
        call("write_file", path="say", content="#!/bin/sh\necho said"),
        call("run", command="./say"),
    ]
    _, turns = run(following(steps, tried(2)), ALWAYS, "--max-calls=3")
    assert "shorter" in turns[1].results[0] and turns[1].results[2] == "Exit code 0\nsaid"
