"""How each tool is run on the benchmark's task. What is not named here keeps its default."""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from pathlib import Path
from statistics import fmean

from meter import Reading, measure
from mock_model import mock_model

AE = Path(sys.executable).with_name("ae")
TASK = Path(__file__).resolve().with_name("task")
_GOAL = "Raise the score of the program."


@dataclass(frozen=True)
class Work:
    candidates: int
    evaluator: str = "trivial"
    in_flight: int = 2
    latency_s: float = 0.0
    flags: Sequence[str] = ()
    """For Cladist alone."""


@dataclass(frozen=True)
class Result:
    reading: Reading
    candidates: int
    disk_bytes: int
    requests: list[bytes]

    @property
    def cpu_ms(self) -> float:
        return 1000 * self.reading.cpu_s / self.candidates

    @property
    def own_cpu_ms(self) -> float:
        return 1000 * self.reading.own_cpu_s / self.candidates

    @property
    def disk_kb(self) -> float:
        return self.disk_bytes / 1024 / self.candidates

    @property
    def uncached_chars(self) -> float:
        """The mean length of what a prompt has after its longest prefix with an earlier one."""
        prompts = [
            "\n".join(message["content"] for message in json.loads(request)["messages"])
            for request in self.requests
        ]
        return fmean(
            len(text) - max((_shared(text, old) for old in prompts[:at]), default=0)
            for at, text in enumerate(prompts)
        )


def _shared(one: str, other: str) -> int:
    return len(commonprefix([one, other]))  # noqa: RUF071 (these are texts, not paths)


Arguments = Callable[[Work, Path, str], list[object]]


def write_task(folder: Path, evaluator: str) -> Path:
    (task := folder / "task").mkdir()
    shutil.copy(TASK / "initial_program.py", task)
    shutil.copy(TASK / f"{evaluator}.py", task / "evaluator.py")
    return task


def race(program: Path, work: Work) -> Result:
    """Run one tool to its end, in a folder of its own."""
    with tempfile.TemporaryDirectory() as name, mock_model(work.latency_s) as model:
        folder = Path(name)
        task = write_task(folder, work.evaluator)
        command = [program, *_ARGUMENTS[program.name](work, task, model.url)]
        variables = {"CLADIST_HOME": str(folder / "out"), "OPENAI_BASE_URL": model.url}
        reading = measure(command, folder, variables, lambda: model.replies)
        size = sum(path.stat().st_size for path in (folder / "out").rglob("*") if path.is_file())
        # A peer is credited with every reply, and Cladist with the programs that it evaluated.
        candidates = _evaluated(folder) if program == AE else model.replies
    return Result(reading, candidates, size, model.requests)


def tune(program: Path, trials: int) -> tuple[int, Reading]:
    """Run Cladist, or a release of it, with no model, and count the trials that it evaluated."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        task = shutil.copytree(TASK.with_name("tuning"), folder / "task")
        command = [program, "run", task, "--json", f"--max-programs={trials + 1}", "--seed=1"]
        reading = measure(command, folder, {"CLADIST_HOME": str(folder / "out")})
        return _evaluated(folder), reading


def _evaluated(folder: Path) -> int:
    summary = json.loads((folder / "stdout.log").read_text())
    if summary["failed"] or summary["sandbox"] == "none":
        raise SystemExit(f"This run does not count: {summary}")
    return summary["programs"] + summary["trials"] - 1


def _cladist(work: Work, task: Path, url: str) -> list[object]:
    model = ["--model=openai:mock", f"--base-url={url}", f"--concurrency={work.in_flight}"]
    budget = [f"--max-programs={work.candidates + 1}", "--no-tune", "--seed=1"]
    return ["run", task, "--json", *model, *budget, *work.flags]


def _common(work: Work, task: Path, url: str, more: dict[str, dict]) -> list[object]:
    config = {
        "checkpoint_interval": 100,
        "log_level": "WARNING",
        "llm": {"api_base": url, "models": [{"name": "mock"}]},
        "prompt": {"system_message": _GOAL},
        "evaluator": {"cascade_evaluation": False, "timeout": 30},
    }
    config |= {name: config.get(name, {}) | section for name, section in more.items()}
    (task / "config.yaml").write_text(json.dumps(config))
    files = [task / "initial_program.py", task / "evaluator.py"]
    return [*files, "-c", task / "config.yaml", "-o", "out", "-i", work.candidates]


def _openevolve(work: Work, task: Path, url: str) -> list[object]:
    return _common(work, task, url, {"evaluator": {"parallel_evaluations": work.in_flight}})


def _skydiscover(work: Work, task: Path, url: str) -> list[object]:
    return _common(work, task, url, {"search": {"type": "topk"}})  # its cheapest search


def _shinka(work: Work, task: Path, url: str) -> list[object]:
    (task / "initial_program.py").rename(task / "initial.py")
    shutil.copy(TASK / "shinka_evaluate.py", task / "evaluate.py")
    evolution = {
        "task_sys_msg": _GOAL,
        "llm_models": [f"local/mock@{url}"],
        "patch_types": ["diff"],
        "patch_type_probs": [1.0],
        **dict.fromkeys(["llm_dynamic_selection", "embedding_model", "meta_rec_interval"]),
    }
    config = {
        **dict.fromkeys(["max_evaluation_jobs", "max_proposal_jobs"], work.in_flight),
        "verbose": False,
        "evo": evolution,
        "job": {"time": "00:00:30", "extra_cmd_args": {"evaluator": str(task / "evaluator.py")}},
    }
    (task / "shinka.yaml").write_text(json.dumps(config))
    where = ["--task-dir", task, "--config-fname", "shinka.yaml", "--results_dir", "out"]
    return [*where, "--num_generations", work.candidates + 1]


_ARGUMENTS: dict[str, Arguments] = {
    "ae": _cladist,
    "openevolve-run": _openevolve,
    "skydiscover-run": _skydiscover,
    "shinka_run": _shinka,
}
