"""Lets a model with no API answer chat completions, through files.

    python relay.py FOLDER             prints the next request
    python relay.py FOLDER ID < reply  answers one, and prints the next

A reply is text, followed by any tool calls in the form that ``CALLS`` shows.
"""

import itertools
import json
import re
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CALLS = "@@call TOOL\n@@arg NAME\nits value, on any number of lines\n@@arg NAME\n..."
_CHARS_PER_TOKEN = 4
_WAIT_S = 240


class Mailbox(ThreadingHTTPServer):
    """Refuses a request once the budget is spent. Prompts and replies count, cached or not."""

    def __init__(self, folder: Path, budget: float) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.folder, self.budget = folder, budget
        self.spent: list[tuple[float, int]] = []
        """When each reply came, and the tokens up to then."""
        self._shown: dict[str, str] = {}

    @property
    def tokens(self) -> int:
        return self.spent[-1][1] if self.spent else 0

    def answer(self, request: dict) -> dict | None:
        prompt = _tokens(request["messages"]) + _tokens(request.get("tools", ""))
        if self.tokens + prompt > self.budget:
            return None
        id = uuid.uuid4().hex[:5]
        _write(self.folder / f"{id}.request", self._as_text(id, request))
        while not (reply := self.folder / f"{id}.reply").exists():
            time.sleep(0.1)
        message = _message(reply.read_text(), request.get("tools", []))
        self._shown[json.dumps(request["messages"])] = id
        self.spent.append((time.time(), self.tokens + prompt + _tokens(message)))
        finish = "tool_calls" if "tool_calls" in message else "stop"
        usage = {"prompt_tokens": prompt, "completion_tokens": _tokens(message)}
        return {
            "id": id,
            "object": "chat.completion",
            "created": 1,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": usage | {"total_tokens": sum(usage.values())},
        }

    def _as_text(self, id: str, request: dict) -> str:
        messages, lines = request["messages"], [f"REQUEST {id}"]
        for end in reversed(range(1, len(messages))):
            if earlier := self._shown.get(json.dumps(messages[:end])):
                lines.append(f"It continues the conversation of {earlier}, after your reply there.")
                messages = messages[end + 1 :]
                break
        else:
            lines.append("It begins a new conversation.")
            if tools := [it["function"] for it in request.get("tools", [])]:
                lines.append(f"[tools]\n{json.dumps(tools)}\n[to call them]\n{CALLS}")
        return "\n".join(lines + [f"[{it['role']}]\n{it['content']}" for it in messages])


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.answer(request)
        self.send_response(200 if answer else 402)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer or {"error": {"message": "No credit."}}).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def open_mailbox(folder: Path, budget: float) -> Iterator[Mailbox]:
    folder.mkdir(parents=True, exist_ok=True)
    with Mailbox(folder, budget) as mailbox:
        threading.Thread(target=mailbox.serve_forever, daemon=True).start()
        yield mailbox
        mailbox.shutdown()


def _tokens(value: object) -> int:
    return len(json.dumps(value).replace("\\\\n", "n").replace("\\n", "n")) // _CHARS_PER_TOKEN


def _write(path: Path, text: str) -> None:
    (draft := path.with_suffix(".draft")).write_text(text)
    draft.rename(path)


def _message(reply: str, tools: list[dict]) -> dict:
    text, *calls = re.split(r"^@@call +", reply, flags=re.MULTILINE) if tools else [reply]
    schemas = {it["function"]["name"]: it["function"]["parameters"]["properties"] for it in tools}
    message = {"role": "assistant", "content": text}
    for call in calls:
        name, *parts = re.split(r"^@@arg +", call, flags=re.MULTILINE)
        arguments = {}
        for key, _, value in (part.partition("\n") for part in parts):
            kind = schemas.get(name.strip(), {}).get(key.strip(), {}).get("type")
            value = value if key.strip() == "content" else value.removesuffix("\n")
            arguments[key.strip()] = int(value) if kind == "integer" else value
        function = {"name": name.strip(), "arguments": json.dumps(arguments)}
        made = {"id": uuid.uuid4().hex[:8], "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(made)
    return message


def main(folder: Path, id: str | None = None) -> None:
    if id:
        _write(folder / f"{id}.reply", sys.stdin.read())
    for tenth in itertools.count():
        requests = sorted(folder.glob("*.request"), key=lambda path: path.stat().st_mtime)
        if waiting := [it for it in requests if not it.with_suffix(".reply").exists()]:
            print(waiting[0].read_text())
            return
        if (folder / "closed").exists() or tenth > 10 * _WAIT_S:
            print("CLOSED" if (folder / "closed").exists() else "No request yet. Ask again.")
            return
        time.sleep(0.1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
