"""Compares what the store holds, and the summary, with what the model really sent."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from model import ACTS, Sent

from cladist.core.attempts import ToolStep
from cladist.core.experiment import Entry, Phase
from cladist.store.store import Store


def audit(
    location: str, summary: Mapping[str, Any], sent: Sequence[Sent], programs: int, may_lose: int
) -> Iterator[str]:
    """Yield each thing that is wrong."""
    counts, stored, made, best = Counter(), {}, set(), -1.0
    with Store(location) as store:
        records = store.find(summary["experiment"])
        for entry in records.history.entries(list(Phase)):
            for reply in (call.reply for call in records.steps.calls(entry.number)):
                if reply.input_tokens in stored or reply.text != sent[reply.input_tokens - 1].text:
                    yield f"Reply {reply.input_tokens} is stored twice, or is not what was sent."
                stored[reply.input_tokens] = entry.number
            counts["trials"] += entry.plan.passed_over
            if entry.phase is not Phase.COMPLETED or entry.evaluation is None:
                continue
            counts["trials" if entry.trial else "programs"] += 1
            counts["failed"] += not (entry.trial or entry.evaluation.correct)
            act, reply, value = _choice(entry)
            made.add(reply)
            if not (entry.trial or _is_right(entry, act, value)):
                yield f"Program {entry.number} does {act!r}, and has {entry.evaluation!r:.500}."
            if entry.evaluation.correct:
                best = max(best, -abs(value - 1))
        if (total := records.experiment().input_tokens) != sum(stored):
            yield f"The experiment counts {total} input tokens, and its calls have {sum(stored)}."
        for reply, attempt in stored.items():
            if sent[reply - 1].kind in ACTS and f"reply {reply}" not in made:
                steps = [it for it in records.steps.of(attempt) if isinstance(it, ToolStep)]
                said = [step.result.text[:300] for step in steps]
                why = records.history.entry(attempt).rejection
                yield f"The stored reply {reply} has given no program: {why or said}"

    for name, count in (counts + Counter(model_calls=len(stored))).items():
        if summary[name] != count:
            yield f"The summary has {name} = {summary[name]}, and the store has {count}."
    if (summary["programs"], summary["stop_reason"]) != (programs, "max_programs"):
        yield f"It ended at {summary['programs']} programs, for {summary['stop_reason']}."
    if (summary["verdict"], summary["best_score"] >= best - 1e-9) != ("improved", True):
        yield f"The verdict is {summary['verdict']} at {summary['best_score']}. The best is {best}."
    if len(sent) - len(stored) > may_lose:
        yield f"{len(sent) - len(stored)} replies were lost; at most {may_lose} were in flight."


def _choice(entry: Entry) -> tuple[str, str, float]:
    return ast.literal_eval(re.findall(r"^CHOICE = (.*)", "".join(entry.files.values()), re.M)[0])


def _is_right(entry: Entry, act: str, value: float) -> bool:
    evaluation = entry.evaluation
    if (cause := ACTS[act][1]) is None:
        return evaluation.score == -abs(value - 1)
    said = [evaluation.error or "", *(insight.text for insight in evaluation.insights)]
    return not evaluation.correct and cause in "\n".join(said)
