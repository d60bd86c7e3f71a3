"""Compares what the store holds, and the summary, with what the model really sent."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from model import ACTS, Sent

from cladist.core.experiment import Entry, Phase
from cladist.store.store import Store


def audit(
    store: Path, summary: Mapping[str, Any], sent: Sequence[Sent], programs: int, may_lose: int
) -> Iterator[str]:
    """Yield each thing that is wrong."""
    counts, used, tokens = Counter(programs=1), set(), 0
    with Store(str(store)) as opened:
        records = opened.find(summary["experiment"])
        for entry in records.history.entries(list(Phase)):
            replies = [call.reply for call in records.calls.of(entry.number)]
            for reply in replies:
                if reply.input_tokens in used or reply.text != sent[reply.input_tokens - 1].text:
                    yield f"Reply {reply.input_tokens} is stored twice, or is not what was sent."
                used.add(reply.input_tokens)
                tokens += reply.input_tokens
            if not replies:
                counts["trials"] += entry.number > 0 and entry.phase is Phase.COMPLETED
                continue
            last = sent[replies[-1].input_tokens - 1]
            counts["model_calls"] += len(replies)
            counts["programs" if last.kind in ACTS else "rejected"] += 1
            counts["failed"] += last.kind in ACTS and ACTS[last.kind][1] is not None
            if not _is_right(entry, last):
                found = entry.evaluation or entry.rejection or entry.phase
                yield f"Attempt {entry.number} was sent {last.kind!r}, and has {found!r:.500}."
        if (total := records.experiment().input_tokens) != tokens:
            yield f"The experiment counts {total} input tokens, and its calls have {tokens}."

    for name, count in counts.items():
        if summary[name] != count:
            yield f"The summary has {name} = {summary[name]}, and the replies come to {count}."
    if (summary["programs"], summary["stop_reason"]) != (programs, "max_programs"):
        yield f"It ended at {summary['programs']} programs, for {summary['stop_reason']}."
    if len(sent) - len(used) > may_lose:
        yield f"{len(sent) - len(used)} replies were lost; at most {may_lose} were in flight."
    with closing(sqlite3.connect(store)) as connection:
        if (verdict := connection.execute("PRAGMA integrity_check").fetchall()) != [("ok",)]:
            yield f"The store is damaged: {verdict}"


def _is_right(entry: Entry, sent: Sent) -> bool:
    if sent.kind not in ACTS:
        return entry.rejection is not None and entry.rejection.reason == sent.kind
    if (evaluation := entry.evaluation) is None:
        return False
    if (cause := ACTS[sent.kind][1]) is None:
        return evaluation.score == -abs(sent.value - 1)
    said = [evaluation.error or "", *(insight.text for insight in evaluation.insights)]
    return not evaluation.correct and cause in "\n".join(said)
