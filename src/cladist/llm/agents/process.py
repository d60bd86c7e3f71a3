"""One running coding agent, which waits at each tool call until it is given the result."""

import asyncio
import json
import os
import secrets
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cladist.core.models import Tool, ToolCall, ToolResult
from cladist.core.together import Signal
from cladist.llm.agents.program import AgentProgram, AgentStart, Report
from cladist.llm.command import kill_tree
from cladist.llm.tool_server import ToolAnswer, serve_on_loopback, tool_server
from cladist.sandbox import exclusion

_LONGEST_LINE = 64 * 2**20
_STDERR_BYTES = 600
_TOGETHER_S = 0.05
"""Calls that come this close together, and the words before them, are one reply."""
_LINGER_S = 1.0


class AgentProcess:
    def __init__(self, program: AgentProgram) -> None:
        self.report = Report()
        self.waiting: dict[str, asyncio.Future[ToolAnswer]] = {}
        """The calls that have no result yet, by id."""
        self._program = program
        self._new: deque[ToolCall] = deque()
        self._announced: list[tuple[str, object, asyncio.Future[ToolAnswer]]] = []
        self._changed = Signal()
        self._stack = AsyncExitStack()
        self._ended = False
        self._other_output = b""

    async def start(
        self,
        executable: str,
        tools: Sequence[Tool],
        start: Callable[[Path, str | None], AgentStart],
        closed: Sequence[Path],
    ) -> None:
        stack, url = self._stack, None
        made = TemporaryDirectory(prefix="cladist-agent-", ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(made))
        if tools:
            url = await stack.enter_async_context(serve_on_loopback(tool_server(tools, self._call)))
        invocation = self._program.invocation(wanted := start(folder, url))
        (folder / "tmp").mkdir()
        direct = ",".join(
            filter(None, [os.getenv("NO_PROXY") or os.getenv("no_proxy"), "127.0.0.1"])
        )
        own = {
            "NO_PROXY": direct,
            "no_proxy": direct,
            "TMPDIR": f"{folder}/tmp",
            "PWD": str(folder),
        }
        env = {**os.environ, **own, **invocation.env}
        state = [] if wanted.key else [Path.home() / name for name in self._program.state]
        for path in state:  # beside a closed folder, the agent could make none
            if not path.suffix:
                path.mkdir(0o700, parents=True, exist_ok=True)
        process = await asyncio.create_subprocess_exec(
            *exclusion.command(closed, [folder, *state]),
            executable,
            *invocation.arguments,
            cwd=folder,
            env={name: value for name, value in env.items() if value is not None},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            limit=_LONGEST_LINE,
            start_new_session=True,
        )
        assert process.stdin
        process.stdin.write(invocation.stdin.encode(errors="replace"))
        process.stdin.close()
        reading = asyncio.create_task(self._read(process))

        async def stop() -> None:
            kill_tree(process.pid)
            for future in self.waiting.values():
                future.cancel()
            await process.wait()
            await asyncio.wait([reading], timeout=_LINGER_S)
            reading.cancel()

        stack.push_async_callback(stop)

    async def close(self) -> None:
        await self._stack.aclose()

    def answer(self, result: ToolResult) -> None:
        future = self.waiting.pop(result.call_id, None)
        if future and not future.done():
            future.set_result(ToolAnswer(result.text, result.failed))

    async def next_calls(self) -> tuple[ToolCall, ...]:
        """Wait for the agent's next calls. There are none once it has ended."""
        while not self._ended and (not self._new or self.report.is_streaming):
            await self._changed.next.wait()
        if self._ended:
            return ()
        await asyncio.sleep(_TOGETHER_S)
        return tuple(self._new.popleft() for _ in range(len(self._new)))

    def take_report(self) -> Report:
        report, self.report = self.report, Report(is_streaming=self.report.is_streaming)
        return report

    async def _call(self, name: str, arguments: dict[str, Any]) -> ToolAnswer:
        if not self._program.announces_calls:
            return await self._expect(name, arguments)
        while not (named := [it for it in self._announced if it[0] == name]):
            await self._changed.next.wait()
        found = next((it for it in named if it[1] == arguments), named[-1])
        self._announced.remove(found)
        return await found[2]

    def _expect(self, name: str, arguments: object) -> asyncio.Future[ToolAnswer]:
        call = ToolCall(secrets.token_hex(8), name, json.dumps(arguments))
        self.waiting[call.id] = asyncio.get_running_loop().create_future()
        self._new.append(call)
        self._changed.fire()
        return self.waiting[call.id]

    async def _read(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        try:
            async for line in process.stdout:
                self._take(line)
                self._changed.fire()
            if (code := await process.wait()) and not self.report.error:
                said = " ".join(self._other_output.decode(errors="replace").split())
                self.report.error = f"exit status {code} ({said or 'no message'})"
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            self.report.error = f"its output has a form that we cannot read ({error!r})"
        finally:
            self._ended = True
            self._changed.fire()

    def _take(self, line: bytes) -> None:
        event = None
        with suppress(ValueError):
            event = json.loads(line)
        if isinstance(event, dict):
            self._program.read(event, self.report)
            calls, self.report.calls = self.report.calls, []
            self._announced += [(*call, self._expect(*call)) for call in calls]
        else:
            self._other_output = (self._other_output + line)[-_STDERR_BYTES:]
