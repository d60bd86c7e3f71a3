"""``ae mcp``, through the official client, and the skill."""

import os
import sys
from contextlib import asynccontextmanager

import mcp
import skills_ref

from cladist.llm.tool_server import tool_server
from cladist.mcp.tools import Toolbox
from cladist.store.store import Store
from tests.experiment.test_ask_tell import MAIN, valued
from tests.llm.server import model_server
from tests.runs import EVALUATOR, ae, counting, write_task

HELD_OUT = f"{EVALUATOR}\ndef holdout(program):\n    return 777000 + program.call('value')\n"


@asynccontextmanager
async def connected():
    server = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "cladist", "mcp"], env=dict(os.environ)
    )
    async with mcp.Client(server) as client:

        async def call(tool, /, **arguments):
            result = await client.call_tool(tool, arguments)
            return result.content[0].text if result.is_error else result.structured_content

        yield call


async def test_an_agent_gets_a_verdict_and_a_patch_and_nothing_held_out_before(tmp_path):
    task, x = str(write_task(tmp_path / "task", HELD_OUT)), {"experiment": "x"}
    (tmp_path / MAIN).write_text(valued(8)[MAIN])
    async with connected() as call:
        said = [
            await call("open_experiment", task=task, name="x"),
            await call("ask", **x),
            await call("submit", **x, files=valued(5), description="Five"),
        ]
        assert (said[1]["files"], said[2]["score"]) == (valued(1), 5)
        assert "files: Input should be" in await call("submit", **x, files="text")
        assert "no experiment" in (await call("ask", experiment="y")).lower()
    async with connected() as call:
        assert "open_experiment" in await call("ask", **x)
        said += [
            await call("open_experiment", task=task, name="x"),
            await call("submit", **x, folder=str(tmp_path)),
            await call("status", **x),
            await call("history", **x),
        ]
        assert [each["score"] for each in said[-1]["programs"]] == [1, 5, 8]
        assert "777" not in str(said).replace(said[2]["program"][:-2], "")
        summary = await call("finish", **x)
        assert (summary["verdict"], summary["gain"]["best"]) == ("improved", 777008)
        assert "+VALUE = 8" in (await call("patch", **x))["patch"]


async def test_a_paid_run_needs_a_budget_and_outlives_the_conversation(tmp_path):
    task = str(write_task(tmp_path / "task"))
    with model_server(counting()) as model:
        start = {"task": task, "name": "x", "model": "openai:mock", "base_url": model.url}
        async with connected() as call:
            assert (await call("check_task", task=task))["ready"]
            assert "explicit budget" in await call("start_run", **start)
            assert "needs a price" in await call("start_run", **start, max_cost=1)
            assert not model.requests
            await call("start_run", **start, max_calls=3)
        async with connected() as call:
            summary = await call("status", experiment="x", wait=True)
    assert (summary["state"], summary["model_calls"]) == ("COMPLETED", 3)


async def test_long_work_reports_progress_and_is_picked_up_again(tmp_path, monkeypatch):
    monkeypatch.setattr("cladist.llm.tool_server._PROGRESS_S", 0.05)
    task, progress = write_task(tmp_path / "task"), []
    slow = {"experiment": "x", "files": valued("2\nimport time\ntime.sleep(0.6)")}

    async def note(*report):
        progress.append(report)

    with Store(location := str(tmp_path / "s.db")) as store:
        toolbox = Toolbox(store, location)
        async with mcp.Client(tool_server([], toolbox.call)) as client:
            await client.call_tool("open_experiment", {"task": str(task), "name": "x"})
            monkeypatch.setattr("cladist.mcp.tools.PATIENCE_S", 0.2)
            answers = [{"status": "working"}]
            while answers[-1].get("status") == "working":
                result = await client.call_tool("submit", slow, progress_callback=note)
                answers.append(result.structured_content)
        await toolbox.aclose()
    assert len(answers) > 2
    assert progress
    assert (answers[-1]["score"], answers[-1]["rejected"]) == (2, None)


def test_the_skill_is_valid_and_replaces_nothing_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert ae("skills", "install").code == ae("skills", "install").code == 0
    for folder in (".agents", ".claude"):
        assert skills_ref.validate(tmp_path / folder / "skills/cladist") == []
    (mine := tmp_path / ".claude/skills/cladist/SKILL.md").write_text("mine")
    assert (ae("skills", "install").code, mine.read_text()) == (2, "mine")


async def test_only_a_started_run_uses_the_models_that_a_file_names(tmp_path):
    with model_server(counting()) as model:
        config = f'[[models]]\nname = "openai:mock"\nbase_url = "{model.url}"'
        task, x = str(write_task(tmp_path / "task", config=config)), {"experiment": "x"}
        async with connected() as call:
            assert (await call("check_task", task=task))["ready"]
            assert (await call("open_experiment", task=task, name="x"))["initial_score"] == 1
            assert "other settings" in await call(
                "open_experiment", task=task, name="x", objective="y"
            )
            assert (await call("submit", **x, files=valued(5)))["score"] == 5
            assert (await call("finish", **x))["programs"] == 2
        assert not model.requests
