"""A client's programs and evaluations, checked and turned into records."""

import math
import re
from dataclasses import replace

from cladist.core.attempts import Proposal
from cladist.core.errors import InputError
from cladist.core.evaluation import MAX_STAGES, Evaluation, Gate, Insight
from cladist.source.blocks import MAX_PROGRAM_CHARS, check_program
from cladist.wire import alphaevolve_pb2 as pb
from cladist.wire.resources import Json

_MAX_NAME = 256
_MAX_DESCRIPTION = 1000
_MAX_FILE_DESCRIPTION = 500


def check_size(what: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise InputError(f"{what} must be at most {limit} characters; got {len(text)}.")


def read_content(content: pb.Content) -> tuple[Proposal, Json]:
    """Return the program, and what the client says about its files besides their text."""
    check_size("content.description", content.description, _MAX_DESCRIPTION)
    files: dict[str, str] = {}
    about = {}
    for file in content.files:
        if file.path:
            check_path(file.path)
            if file.path in files:
                raise InputError(f"source_files entries must have unique paths; path: {file.path}")
        check_size("A file's description", file.description, _MAX_FILE_DESCRIPTION)
        check_size("A file's program_language", file.program_language, _MAX_NAME)
        files[file.path] = file.content
        said = {"programLanguage": file.program_language, "description": file.description}
        about[file.path] = {name: text for name, text in said.items() if text}
    check_size("A program's source", "".join(files.values()), MAX_PROGRAM_CHARS)
    check_program(files)
    return Proposal(files, content.description), {"files": about}


def read_evaluation(message: pb.Evaluation) -> Evaluation:
    """Return an evaluation that is not yet judged."""
    details = message.details
    for score in message.scores.scores:
        check_size("A metric's name", score.metric, _MAX_NAME)
    for artifact in details.artifacts:
        check_path(artifact.name)
    if not 0 <= details.stages_left <= MAX_STAGES:
        raise InputError(f"details.stages_left must be from 0 to {MAX_STAGES}.")
    if not all(0 <= timing.seconds < math.inf for timing in details.timings):
        raise InputError("details.timings must be finite and not negative.")
    evaluation = Evaluation(
        metrics={
            each.metric: each.score if each.HasField("score") else None
            for each in message.scores.scores
        },
        insights=tuple(Insight(each.label, each.text) for each in message.insights.insights),
        stages_left=details.stages_left,
        timings_s={timing.gate: timing.seconds for timing in details.timings},
        artifacts={artifact.name: artifact.data for artifact in details.artifacts},
    )
    if not details.failed_gate:
        return evaluation
    if details.failed_gate not in pb.Details.Gate.values() or not 0 <= details.passed < 1:
        raise InputError("A failed program needs a known gate, and details.passed in [0, 1).")
    gate = Gate[pb.Details.Gate.Name(details.failed_gate)]
    error = details.error or f"It failed {gate}."
    return replace(evaluation, gate=gate, error=error, passed=details.passed)


def check_path(path: str) -> None:
    """Refuse a path that would leave its folder on any system, since clients write it unchecked."""
    check_size("A path", path, _MAX_NAME)
    parts = re.split(r"[/\\]", path)
    if ".." in parts or "" in parts or parts[-1] == "." or re.search(r"^\w:|[\0-\x1f]", path):
        raise InputError(
            f"A path must name a file, be relative, and hold no '..' and no control character; "
            f"path: {path!r}"
        )
