"""How a run's summary ends: where its results are, and the commands to go on with."""

import shlex
from collections.abc import Mapping
from math import ceil, inf
from pathlib import Path
from textwrap import shorten
from typing import Any

from cladist.cli.context import context
from cladist.cli.describe import summary_text
from cladist.cli.tables import table_text
from cladist.core.constructions import label_of
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.llm.providers import EXAMPLE_MODEL
from cladist.report.answer import beside_record
from cladist.report.folder import ARTIFACTS
from cladist.runner.defaults import has_free_search_budget

_CONSTRUCTION = "construction.json"
_BUDGETS = ("max_programs", "max_calls", "max_cost", "max_duration", "target")

Json = Mapping[str, Any]


def closing(experiment: Json, task: Task, folder: Path | None, *, served: bool = False) -> str:
    summary = experiment["summary"]
    lines = ["", summary_text(summary)]
    if results := summary.get("results"):
        middle = label_of({name: task.settings.params[name] for name in results[0]["params"]})
        lines += [f"  Those scores are for {middle}.", "", table_text(results)]
    elif standing := beside_record(task, summary["objective"], summary["best_score"]):
        lines.append(f"  {standing}")
    if folder:
        lines += ["", f"The best program is in {folder}"]
        if names := sorted(path.name for path in (folder / ARTIFACTS).glob("*")):
            saved = shorten(", ".join(names), 80, placeholder=" ...")
            lines.append(f"What its evaluator saved is there under {ARTIFACTS}/: {saved}")
    steps = [*_looks(summary, task, folder), *_searches(experiment)]
    if not (task.settings.models or served):
        steps.append(_with_a_model(summary, task.settings))
    listed = [f"  {command}  # {purpose}" for command, purpose in steps]
    return "\n".join([*lines, "", "Next:", *listed] if steps else lines)


def command(words: str, nickname: str) -> str:
    """Return a command on an experiment, with the flag that says where that is."""
    store = f" --store {shlex.quote(context.store)}" if context.store else ""
    where = store or f" --server {context.server}" * (context.server is not None)
    return f"ae {words} {nickname}{where if '@' not in where else ' --store URL'}"


def _looks(summary: Json, task: Task, folder: Path | None) -> list[tuple[str, str]]:
    steps, name = [], summary["experiment"]
    if summary["verdict"] != "no_gain":
        steps.append((command("results patch", name), "the change, as a diff"))
        if task.checkout:
            steps.append((command("results apply", name), "make it in your files"))
            report = command("results report", name)
            steps.append((f"{report} --markdown", "describe it for a pull request"))
    elif summary["failed"]:
        steps.append((command("results failed", name), "why programs failed"))
    path = folder and folder / ARTIFACTS / _CONSTRUCTION
    if path and path.is_file() and b'"problem":' in path.read_bytes():  # a user's own names none
        steps.append((f"ae problems verify {shlex.quote(str(path))}", "check the construction"))
    if task.constructs and folder:
        steps.append((f"{command('problems export', name)} FOLDER", "pack it for others to check"))
    if summary["stop_reason"] == "rejections":
        steps.append((command("results rejected", name), "why replies were refused"))
    return steps


def _searches(experiment: Json) -> list[tuple[str, str]]:
    """Offer twice the limit that ended the run, and of each that would end the next too soon."""
    summary, budget = experiment["summary"], experiment["budget"]
    resume, reason = command("experiment resume", summary["experiment"]), summary["stop_reason"]
    if reason not in _BUDGETS:
        return [(resume, "continue")] * (summary["state"] != "COMPLETED")
    if reason == "target":
        return [(f"{resume} --target SCORE", "search on")]
    keys = ("programs", "model_calls", "cost_usd", "elapsed_s")
    for name, key in zip(_BUDGETS, keys, strict=False):
        limit, used = budget[name], summary[key] or 0
        if name == reason or (limit is not None and 2 * used > limit):
            more = 2 * (max(limit, used) if name == "max_programs" else limit) or 1
            resume += f" --{name.replace('_', '-')} {more:.10g}"
    return [(resume, "search on")]


def _with_a_model(summary: Json, settings: Settings) -> tuple[str, str]:
    flags = f"--model {EXAMPLE_MODEL} --max-calls 20"
    if not has_free_search_budget(settings):  # which a model's budget replaces
        if (settings.budget.max_programs or inf) < summary["programs"] + 20:
            flags += f" --max-programs {summary['programs'] + 20}"
        if summary["stop_reason"] == "max_duration":
            flags += f" --max-duration {ceil(summary['elapsed_s'] / 60) + 30}m"
    return f"{command('experiment resume', summary['experiment'])} {flags}", "go on with a model"
