"""A simulated model behind OpenAI's chat completions, on 127.0.0.1.

Each reply puts a new, numbered statement above the anchor line of ``task/initial_program.py``. It
keeps the anchor, so it fits any parent, and the prompt never has to be read.
"""

import asyncio
import json
import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from random import Random

ANCHOR = "pass  # ANCHOR"
_LATENCY_SIGMA = 0.5  # log-normal: the 95th percentile is about twice the mean


def edit(number: int) -> str:
    # ShinkaEvolve asks for the NAME, DESCRIPTION and DIFF tags; the others skip them.
    return (
        f"<NAME>\nstep_{number}\n</NAME>\n<DESCRIPTION>\nAdd one step.\n</DESCRIPTION>\n<DIFF>\n"
        f"<<<<<<< SEARCH\n{ANCHOR}\n=======\n"
        f"STEPS.append(({number}, {Random(number).random():.6f}))\n{ANCHOR}\n"
        ">>>>>>> REPLACE\n</DIFF>\n"
    )


class MockModel:
    url: str

    def __init__(self, latency_s: float, replies: int) -> None:
        self.replies = replies
        self.requests: list[bytes] = []
        self._latency_s = latency_s
        self._rng = Random(0)

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ended = suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError)
        with closing(writer), ended:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                size = int(head.partition(b"content-length:")[2].split()[0])
                self.requests.append(await reader.readexactly(size))
                body = json.dumps(await self._complete(size)).encode()
                writer.write(
                    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
                    b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
                )

    async def _complete(self, prompt_bytes: int) -> dict[str, object]:
        if self._latency_s:
            mu = math.log(self._latency_s) - _LATENCY_SIGMA**2 / 2
            await asyncio.sleep(self._rng.lognormvariate(mu, _LATENCY_SIGMA))
        self.replies += 1
        text = edit(self.replies)
        message = {"role": "assistant", "content": text}
        usage = {"prompt_tokens": prompt_bytes // 4, "completion_tokens": len(text) // 4}
        return {
            "id": f"chatcmpl-{self.replies}",
            "object": "chat.completion",
            "created": 1,
            "model": "mock",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": usage | {"total_tokens": sum(usage.values())},
        }


@contextmanager
def mock_model(latency_s: float = 0.0, replies: int = 0) -> Iterator[MockModel]:
    """Serve from a thread of this process, whose CPU time is never counted."""
    model, stop = MockModel(latency_s, replies), asyncio.Event()
    with asyncio.Runner() as runner:
        server = runner.run(asyncio.start_server(model.converse, "127.0.0.1", 0, backlog=1024))
        model.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        thread = threading.Thread(target=runner.run, args=[stop.wait()])
        thread.start()
        try:
            yield model
        finally:
            runner.get_loop().call_soon_threadsafe(stop.set)
            thread.join()
            server.close()
