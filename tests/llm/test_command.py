import asyncio
import os
import shlex
import subprocess
import sys

import pytest

from cladist.core.errors import InputError, ModelOutage, ModelRefused
from cladist.core.models import Prompt
from cladist.llm.command import MAX_REPLY_BYTES
from tests.llm.calls import PROMPT, ask


def python(code):
    return "command:" + shlex.join([sys.executable, "-I", "-S", "-c", code])


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def test_the_prompt_goes_to_stdin_and_the_reply_comes_from_stdout():
    prompt = Prompt("système\r\nfixed", ("x" * 300_000,))
    reply = await ask("command:cat", prompt)
    assert (reply.text, reply.finish, reply.cost_usd) == (prompt.text, "stop", None)


async def test_arguments_meet_no_shell_and_the_prompt_may_go_unread():
    reply = await ask("command:echo '$HOME; a,weight=2' *", Prompt("", ("x" * 300_000,)))
    assert reply.text == "$HOME; a,weight=2 *\n"


async def test_a_price_applies_to_estimated_tokens():
    reply = await ask("name=command:cat,input_price=1,output_price=2", Prompt("", ("x" * 3997,)))
    assert reply.cost_usd == pytest.approx(0.003)


async def test_the_command_is_out_of_the_terminals_reach():
    assert int((await ask(python("import os; print(os.getsid(0))"))).text) != os.getsid(0)


async def test_a_failure_is_tried_three_times_and_reported_with_its_stderr():
    lines = []
    with pytest.raises(ModelOutage, match=r"3 times.*status 7 \(not logged in\)"):
        await ask("command:sh -c 'echo not logged in >&2; exit 7'", notify=lines.append)
    assert len(lines) == 2


async def test_a_flood_is_a_cut_off_reply():
    reply = await ask("command:yes")
    assert (reply.finish, len(reply.text)) == ("length", MAX_REPLY_BYTES)


async def test_a_background_process_neither_holds_up_the_reply_nor_survives():
    reply = await ask("command:sh -c 'sleep 1000 & echo $!'")
    await until(lambda: not is_running(reply.text.strip()))


async def test_a_timeout_ends_the_command():
    with pytest.raises(ModelOutage, match="timeout"):
        await ask("name=command:sleep 1000,timeout=0.05")


async def test_cancelling_kills_the_whole_tree(tmp_path):
    record = tmp_path / "pids"
    code = f"""
import os, subprocess, sys
sessions = [False, sys.platform == "linux"]
children = [subprocess.Popen(["sleep", "1000"], start_new_session=new) for new in sessions]
with open("{record}.new", "w") as file:
    print(os.getpid(), *(child.pid for child in children), file=file)
os.rename("{record}.new", "{record}")
os.wait()
"""
    call = asyncio.create_task(ask(python(code), PROMPT))
    await until(record.exists)
    pids = record.read_text().split()
    assert all(map(is_running, pids))
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await until(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize(
    ("spec", "cure"),
    [
        ("command:no-such-agent -p", "no executable 'no-such-agent'"),
        ("command:cat 'open", "Quote it"),
        ("name=command:cat,temperature=0", "temperature has no effect"),
    ],
)
async def test_a_command_that_cannot_run_is_refused_before_any_call(spec, cure):
    with pytest.raises(InputError, match=cure):
        await ask(spec)


async def test_a_script_without_an_interpreter_is_refused(tmp_path):
    (tmp_path / "agent").write_text("echo hello\n")
    (tmp_path / "agent").chmod(0o755)
    with pytest.raises(ModelRefused, match="Cannot start"):
        await ask("command:~/agent")
