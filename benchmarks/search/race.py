"""Cladist and OpenEvolve, whole, on four landscapes with one simulated model.

    python benchmarks/search/race.py OUT --openevolve VENV/bin/openevolve-run

Each finished run is kept in OUT, so the race can be stopped and continued.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import accumulate
from pathlib import Path
from random import Random
from statistics import median

import landscapes
from landscapes import LANDSCAPES, LINE, measure, program, reply

import cladist
from cladist.core.home import store_location
from cladist.runner.compare import curve_of, outcomes_of
from cladist.store.store import Store

OURS = {"cladist": {}, "no-tune": {"tune": False}, "greedy": {"strategy": "greedy"}}
EVALUATOR = """

def evaluate(path):
    with open(path) as file:
        return {{"combined_score": measure(LANDSCAPES[{name!r}], file.read())}}
"""


@contextmanager
def model_server(landscape, seed):
    """Serve chat completions on loopback. Yield the URL and the list of replies so far."""
    replies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompt = "\n".join(message["content"] for message in request["messages"])
            replies.append(reply(landscape, prompt, Random(f"{seed}:{len(replies)}")))
            message = {"role": "assistant", "content": replies[-1]}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            body = {"id": "1", "object": "chat.completion", "created": 1, "model": "simulated"}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body | {"choices": [choice]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", replies
        finally:
            server.shutdown()


def write_task(folder, name):
    (folder / "initial_program.py").write_text(program(LANDSCAPES[name].first))
    source = Path(landscapes.__file__).read_text()
    (folder / "evaluator.py").write_text(source + EVALUATOR.format(name=name))


def run_cladist(folder, url, seed, calls, search):
    """Return the best score after each call, with the trials that came before the next."""
    os.environ["CLADIST_HOME"] = str(folder / ".home")
    serial = {"concurrency": 1, "workers": 1, "quiet": True, "settings": {"search": search}}
    model = {"model": "openai:simulated", "base_url": url}
    result = cladist.evolve(folder, seed=seed, max_calls=calls, **model, **serial)
    assert result.model_calls == calls, result
    with Store(store_location()) as store:
        steps = curve_of(outcomes_of(store.find(result.experiment)))
    return [max(it.score for it in steps if it.calls <= call) for call in range(1, calls + 1)]


def run_openevolve(folder, url, seed, calls, command):
    """Run with its own defaults, one call at a time."""
    config = {
        "max_iterations": calls,
        "random_seed": seed,
        "log_level": "ERROR",
        "llm": {"api_base": url, "api_key": "none", "models": [{"name": "simulated"}]},
        "prompt": {"system_message": "Raise the score of the program."},
        "database": {"random_seed": seed},
        "evaluator": {"cascade_evaluation": False, "max_retries": 0},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    arguments = ["initial_program.py", "evaluator.py", "-c", "config.yaml", "-o", "out"]
    subprocess.run([command, *arguments], cwd=folder, check=True, capture_output=True)


def curve_of_replies(landscape, replies):
    """OpenEvolve keeps no full history, so it is credited with every program that it was sent."""
    scores = [landscape.score(landscape.first)]
    for text in replies:
        scores.append(scores[0])
        with suppress(NameError):
            scores[-1] = measure(landscape, LINE.findall(text)[-1])
    return list(accumulate(scores, max))[1:]


def run(contender, name, seed, options):
    landscape = LANDSCAPES[name]
    with tempfile.TemporaryDirectory() as path, model_server(landscape, seed) as (url, replies):
        write_task(folder := Path(path), name)
        if contender in OURS:
            return run_cladist(folder, url, seed, options.calls, OURS[contender])
        run_openevolve(folder, url, seed, options.calls, options.openevolve)
        assert len(replies) == options.calls, len(replies)
        return curve_of_replies(landscape, replies)


def median_curve(contender, name, options):
    curves = []
    for seed in range(options.seeds):
        kept = options.out / f"{contender}-{name}-{seed}-{options.calls}.json"
        if not kept.exists():
            kept.write_text(json.dumps(run(contender, name, seed, options)))
        curves.append(json.loads(kept.read_text()))
    return [median(scores) for scores in zip(*curves, strict=True)]


def figures(name, curves):
    first = LANDSCAPES[name].score(LANDSCAPES[name].first)
    final = {contender: curve[-1] for contender, curve in curves.items()}
    row = {"start": first, **final}
    if {"cladist", "openevolve"} <= final.keys():
        matched = (n for n, it in enumerate(curves["cladist"], 1) if it >= final["openevolve"])
        row["calls to match openevolve"] = next(matched, float("inf"))
    if {"no-tune", "greedy"} <= final.keys():
        row["share of greedy's gain"] = (final["no-tune"] - first) / (final["greedy"] - first)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--openevolve", type=lambda path: Path(shutil.which(path)).absolute())
    parser.add_argument("--only", nargs="+", choices=[*OURS, "openevolve"])
    parser.add_argument("--landscapes", nargs="+", choices=LANDSCAPES, default=LANDSCAPES)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--calls", type=int, default=300)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    contenders = options.only or [*OURS, *(["openevolve"] if options.openevolve else [])]
    print("Median best scores. A simulated model judges selection, not prompts.")
    for name in options.landscapes:
        curves = {contender: median_curve(contender, name, options) for contender in contenders}
        cells = (f"{label} {value:.3g}" for label, value in figures(name, curves).items())
        print(f"{name}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
