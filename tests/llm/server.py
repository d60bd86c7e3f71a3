"""A model server on loopback, with scripted replies.

    with model_server(lambda prompt: "a reply") as server:
        ...  # --model openai:mock --base-url server.url

The script returns a text, an HTTP status, a ``Reply`` or a ``Response``. Each call has a thread
of its own, so the script may block.
"""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cladist.core.models import Reply

EVENT_STREAM = {"Content-Type": "text/event-stream"}


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    """By lower-case name."""
    body: dict

    @property
    def prompt(self):
        return "\n\n".join(message["content"] or "" for message in self.body["messages"])


@dataclass(frozen=True)
class Response:
    status: int
    body: object
    """A JSON value, or bytes."""
    headers: dict = field(default_factory=dict)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Clients time out, and get killed.
            super().handle()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        data = self.rfile.read(length)
        if len(data) < length:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.loads(data) if "json" in headers["content-type"] else {}
        request = Request(self.path, headers, body)
        self.server.requests.append(request)
        response = self.server.respond(request)
        if (
            body.get("stream")
            and isinstance(response.body, dict)
            and "stop_reason" in response.body
        ):
            response = Response(200, claude_stream(response.body), EVENT_STREAM)
        raw = isinstance(response.body, bytes)
        data = response.body if raw else json.dumps(response.body).encode()
        self.send_response(response.status)
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (usual | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.requests = []
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"

    @property
    def prompts(self):
        return [request.prompt for request in self.requests]


@contextmanager
def http_server(respond):
    """Serve a function from ``Request`` to ``Response``."""
    with Server(respond) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def model_server(script):
    """Serve chat completions from a function of the prompt's text."""

    def respond(request):
        answer = script(request.prompt)
        if isinstance(answer, int):
            return Response(answer, {"error": {"message": f"scripted {answer}"}})
        if isinstance(answer, str):
            answer = Reply(answer, "stop", len(request.prompt) // 4, len(answer) // 4)
        return Response(200, chat_completion(answer)) if isinstance(answer, Reply) else answer

    return http_server(respond)


def claude_stream(message):
    """Anthropic's events for a message."""
    usage = message.get("usage", {})
    start = message | {"content": [], "stop_reason": None}
    events = [("message_start", {"message": start})]
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            text = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": text}]
        else:
            names = [name for name in ("text", "thinking", "signature") if name in block]
            empty = dict.fromkeys(names, "")
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in names]
        events.append(("content_block_start", {"index": index, "content_block": block | empty}))
        events += [("content_block_delta", {"index": index, "delta": it}) for it in deltas]
        events.append(("content_block_stop", {"index": index}))
    end = {"delta": {"stop_reason": message["stop_reason"]}} | ({"usage": usage} if usage else {})
    events += [("message_delta", end), ("message_stop", {})]
    return "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n" for kind, data in events
    ).encode()


def chat_completion(reply):
    message = {"role": "assistant", "content": reply.text}
    finish = reply.finish.replace("filtered", "content_filter")
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "mock",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        },
    }
