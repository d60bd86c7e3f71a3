"""``command:``, a program that reads the prompt and prints the reply."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
from pathlib import Path
from typing import cast

from cladist.core.errors import InputError, ModelRefused
from cladist.core.models import Prompt, Quote, Reply
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.core.together import wait
from cladist.llm.prices import Pricing, TokenCounts
from cladist.llm.retry import TransientError

MAX_REPLY_BYTES = 1_000_000
_STDERR_BYTES = 1_000
_LINGER_S = 1.0
_ONLY_FOR_APIS = ("temperature", "reasoning_effort", "max_output_tokens", "base_url", "key_env")


class CommandSender:
    """A ``Sender`` that starts the user's program for each try."""

    takes_tools = False
    context_tokens = None

    def __init__(self, spec: ModelSpec, settings: Settings) -> None:
        """Raise ``InputError`` if the command cannot be run as given."""
        self._spec = spec
        self._pricing = Pricing(spec, settings)
        if unused := [name for name in _ONLY_FOR_APIS if getattr(spec, name) is not None]:
            raise InputError(f"{unused[0]} has no effect on {spec.name}. Remove it.")
        try:
            program, *arguments = shlex.split(spec.target)
        except ValueError as error:
            raise InputError(f"Cannot read {spec.name}: {error}. Quote it as in a shell.") from None
        path = shutil.which(os.path.expanduser(program))  # noqa: PTH111 (Path drops "./")
        if path is None:
            raise InputError(
                f"{spec.name}: there is no executable {program!r}. "
                "Install it, or give its path and make it executable."
            )
        self._words = [str(Path(path).absolute()), *arguments]

    def quote(self, prompt: Prompt) -> Quote | None:
        return self._pricing.quote(TokenCounts.estimate(prompt.text, "").input, None)

    async def send(self, prompt: Prompt, output_tokens: int | None) -> Reply:
        output = await self._run(prompt.text.encode(errors="replace"))
        text = output[:MAX_REPLY_BYTES].decode("utf-8-sig", errors="replace")
        tokens = TokenCounts.estimate(prompt.text, text)
        return Reply(
            text,
            "length" if len(output) > MAX_REPLY_BYTES else "stop",
            tokens.input,
            tokens.output,
            cost_usd=self._pricing.cost_usd(tokens),
        )

    async def _run(self, stdin: bytes) -> bytearray:
        try:
            # In a session of its own, the terminal's first Ctrl-C does not reach it.
            process, output = await asyncio.get_running_loop().subprocess_exec(
                _PipeReader, *self._words, start_new_session=True
            )
        except OSError as error:
            raise ModelRefused(f"Cannot start {self._spec.name}: {error}") from None
        try:
            pipe = cast(asyncio.WriteTransport, process.get_pipe_transport(0))
            pipe.write(stdin)
            pipe.close()
            await output.done.wait()
            # A process left in the background may hold the pipes open for good.
            if not output.flooded:
                await wait(output.closed, _LINGER_S)
        finally:
            kill_tree(process.get_pid())
            await output.exited.wait()
            process.close()
        if process.get_returncode() and not output.flooded:
            # Some agents print their errors on stdout.
            said = output.stderr.strip() or output.stdout[-_STDERR_BYTES:]
            words = " ".join(said.decode(errors="replace").split()) or "no message"
            raise TransientError(f"exit status {process.get_returncode()} ({words})", billed=True)
        return output.stdout


class _PipeReader(asyncio.SubprocessProtocol):
    """Keeps the start of stdout and the end of stderr."""

    def __init__(self) -> None:
        self.stdout = bytearray()
        self.stderr = b""
        self.done = asyncio.Event()
        self.exited = asyncio.Event()
        self.closed = asyncio.Event()

    @property
    def flooded(self) -> bool:
        return len(self.stdout) > MAX_REPLY_BYTES

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-_STDERR_BYTES:]
        elif not self.flooded:
            self.stdout += data
        if self.flooded:
            self.done.set()

    def process_exited(self) -> None:
        self.exited.set()
        self.done.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


def kill_tree(pid: int) -> None:
    """Kill the process group, and on Linux the groups that its descendants started."""
    gone = contextlib.suppress(ProcessLookupError, PermissionError, FileNotFoundError)
    children: list[str] = []
    with gone:
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += listing.read_text().split()
    for child in children:
        kill_tree(int(child))
    with gone:
        os.killpg(pid, signal.SIGKILL)
