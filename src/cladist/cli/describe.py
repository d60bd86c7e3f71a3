"""Experiments and programs as text."""

from collections.abc import Mapping, Sequence
from typing import Any

from cladist.cli.output import table
from cladist.report.words import (
    counted,
    dollars,
    duration,
    number,
    other_metrics,
    stop_cause,
    verdict_sentence,
)

Json = Mapping[str, Any]


def summary_text(summary: Json) -> str:
    state = f"{summary['experiment']} is {summary['state']}"
    cause = f", because {stop_cause(reason)}" if (reason := summary["stop_reason"]) else ""
    counts = [counted(summary["programs"], "program"), f"{summary['failed']:,} failed"]
    counts += [f"{summary['rejected']:,} rejected"] * bool(summary["rejected"])
    counts += [counted(summary["trials"], "tuning trial")] * bool(summary["trials"])
    calls = summary["model_calls"]
    spend = f"{counted(calls, 'model call')}, cost {dollars(summary['cost_usd'])}"
    if unanswered := summary["unanswered_usd"]:
        spend += f" (up to {dollars(unanswered)} of it for calls that gave no reply)"
    lines = [
        f"{state}{cause}.",
        summary["message"],
        "",
        f"  {_scores_line(summary)}",
        f"  {verdict_sentence(summary)}",
        *(f"    {name}: {_change(was, now)}" for name, was, now in other_metrics(summary)),
        summary["check"] and f"  {summary['check']}",
        f"  {', '.join(counts)} in {duration(summary['elapsed_s'])}; "
        f"{spend if calls else 'no model was used'}; sandbox: {summary['sandbox']}.",
    ]
    return "\n".join(line for line in lines if line is not None)


def _scores_line(summary: Json) -> str:
    """The search's scores are labelled as such where the verdict has others."""
    gain = summary["gain"]
    before, after = number(summary["initial_score"]), number(summary["best_score"])
    differs = gain and (number(gain["initial"]), number(gain["best"])) != (before, after)
    line = f"{summary['objective'] or 'score'}: {before} -> {after}"
    return f"{line} during the search" if differs else line


def _change(was: float | None, now: float | None) -> str:
    before, after = number(was), number(now)
    return after if before == after else f"{before} -> {after}"


def experiments_text(experiments: Sequence[Json]) -> str:
    rows = [
        (
            each["nickname"],
            each["state"],
            each["createTime"][:16].replace("T", " "),
            (summary := each["summary"])["programs"],
            number(summary["best_score"]),
            summary["verdict"],
            dollars(summary["cost_usd"]),
            each["config"].get("title", ""),
        )
        for each in experiments
    ]
    header = ("NAME", "STATE", "CREATED (UTC)", "PROGRAMS", "BEST", "VERDICT", "COST", "TASK")
    return table(header, rows, "No experiments yet. Start one with: ae run circle-packing")


def programs_text(programs: Sequence[Json]) -> str:
    rows = [
        (
            each["nickname"],
            _standing(each),
            each["origin"],
            each.get("error") or each["content"].get("description", ""),
        )
        for each in programs
    ]
    return table(("PROGRAM", "SCORE", "ORIGIN", "CHANGE OR ERROR"), rows, "No such programs.")


def program_text(program: Json) -> str:
    evaluation = program.get("evaluation", {})
    scores = evaluation.get("scores", {}).get("scores", [])
    parents = [name.rpartition("/")[2] for name in program.get("parentPrograms", [])]
    facts = {
        "program": f"{program['nickname']} (id {program['id']})",
        "change": program["content"].get("description"),
        "origin": " by ".join(filter(None, [program["origin"], program["model"]])),
        "parents": ", ".join(parents),
        "score": _standing(program),
        "error": program.get("error"),
        "metrics": ", ".join(f"{each['metric']} {number(each.get('score'))}" for each in scores),
        "cost": program["model_calls"] and dollars(program["cost_usd"]),
    }
    return "\n".join(f"{name:8} {value}" for name, value in facts.items() if value)


def transcript_text(transcript: Json) -> str:
    cost = dollars(transcript["cost_usd"])
    parts = [f"--- attempt {transcript['attempt']} of {transcript['model']}, cost {cost}"]
    for step in transcript["steps"]:
        if step["kind"] == "reply":
            calls = [f"{call['tool']}({call['arguments']})" for call in step["calls"]]
            heading = f"--- reply: {step['tokens']:,} tokens, cost {dollars(step['cost_usd'])}"
            parts.append("\n".join(filter(None, [heading, step["text"].rstrip(), *calls])))
        else:
            parts.append(f"--- result of {step['tool']}\n{step['text'].rstrip()}")
    return "\n\n".join(parts)


def insights_text(insights: Sequence[Json]) -> str:
    return "\n\n".join(f"[{each['label']}]\n{each['text'].rstrip()}" for each in insights)


def _standing(program: Json) -> str:
    if gate := program.get("gate"):
        return f"failed {gate}" + (f" ({program['passed']:.0%})" if gate == "verification" else "")
    return number(program["score"]) if program["state"] == "COMPLETED" else program["state"].lower()
