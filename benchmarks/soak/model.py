"""A simulated model on 127.0.0.1 that often fails, and writes candidates that often misbehave."""

import json
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

# Each act of task/initial_program.py: its weight, and what must be said of it if it fails.
ACTS = {
    "behave": (860, None),
    "litter": (25, None),
    "orphan": (25, None),
    "raise": (20, "ZeroDivisionError"),
    "exit": (15, "exited with code 3"),
    "segfault": (15, "SIGSEGV"),
    "hoard": (12, "evaluation.memory_mb"),
    "flood": (10, "sandbox.output_mb"),
    "big file": (10, "sandbox.file_mb"),
    "swarm": (5, "sandbox.processes"),
    "sleep": (1.25, "evaluation.timeout"),
    "spin": (0.25, "evaluation.timeout"),
}
ERRORS = {"429": 10, "500": 10, "hang-up": 5, "not JSON": 5}
REFUSALS = {"truncated": 15, "empty": 15, "not_found": 15, "no_edit": 15}
_ANSWERS = {"program": 910, **ERRORS, **REFUSALS}


@dataclass(frozen=True)
class Sent:
    kind: str
    """One of ``ACTS`` or ``REFUSALS``."""
    text: str
    value: float


class Model(ThreadingHTTPServer):
    def __init__(self, seed: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.sent: list[Sent] = []
        """Every reply. Its number, from 1, is given as its count of input tokens."""
        self.errors: Counter[str] = Counter()
        self.programs = 0
        self._rng, self._lock = Random(seed), threading.Lock()

    def answer(self, request: dict) -> tuple[str, bytes]:
        """An agent makes two programs through its shell, and then ends."""
        results = sum(message["role"] == "tool" for message in request["messages"])
        with self._lock:
            [kind] = self._rng.choices(list(_ANSWERS), list(_ANSWERS.values()))
            if kind in ERRORS:
                self.errors[kind] += 1
                return kind, b"<html>" if kind == "not JSON" else b'{"error": {"message": "no"}}'
            if "tools" in request:
                kind = "program" if results < 4 else "no_edit"
            if kind == "program":
                self.programs += 1
                [kind] = self._rng.choices(list(ACTS), [weight for weight, _ in ACTS.values()])
            number, value = len(self.sent) + 1, round(self._rng.random(), 6)
            self.sent.append(sent := Sent(kind, _text(kind, number, value), value))
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": sent.text},
            "finish_reason": "length" if kind == "truncated" else "stop",
        }
        if "tools" in request and kind in ACTS:
            choice["message"]["tool_calls"] = _calls(sent.text.splitlines()[2], number)
        usage = {"prompt_tokens": number, "completion_tokens": 1, "total_tokens": number + 1}
        head = {"id": str(number), "object": "chat.completion", "created": 1, "model": "mock"}
        return kind, json.dumps({**head, "choices": [choice], "usage": usage}).encode()


def _calls(line: str, number: int) -> list[dict]:
    calls = {
        "run": {"command": f"sed -i 's/^CHOICE = .*/{line}/' initial_program.py"},
        "evaluate": {"description": "Try it."},
    }
    functions = [{"name": name, "arguments": json.dumps(it)} for name, it in calls.items()]
    return [{"id": f"{it['name']}{number}", "type": "function", "function": it} for it in functions]


def _text(kind: str, number: int, value: float) -> str:
    program = (
        f'Summary: Try {kind}.\n```python\nCHOICE = ("{kind}", "reply {number}", {value})\n```'
    )
    return {
        "truncated": program[:-12],
        "empty": "",
        "not_found": f"<<<<<<< SEARCH\nabsent_{number}\n=======\npass\n>>>>>>> REPLACE\n",
        "no_edit": "The program is fine as it is.",
    }.get(kind, program)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Model

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client gets killed
            super().handle()

    def do_POST(self) -> None:
        data = self.rfile.read(length := int(self.headers["Content-Length"]))
        if len(data) < length:
            raise ConnectionResetError
        kind, body = self.server.answer(json.loads(data))
        self.send_response(int(kind) if kind.isdigit() else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.close_connection = kind == "hang-up"
        self.wfile.write(body[:5] if self.close_connection else body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def faulty_model(seed: int) -> Iterator[Model]:
    with Model(seed) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()
