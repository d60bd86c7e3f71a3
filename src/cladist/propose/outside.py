"""Programs from code that is not ours: a plug-in, or the user's own loop."""

from collections.abc import Mapping
from random import Random

from cladist.core.attempts import Brief, Proposal, Rejected
from cladist.core.errors import EditError, InputError
from cladist.core.protocols import Attempt, Proposer
from cladist.core.task import Task
from cladist.propose.model_edit import describe_change
from cladist.propose.prompt_parts import one_line
from cladist.source.working_copy import program_from

_DESCRIPTION_CHARS = 240


def proposal_from(
    task: Task, parent: Mapping[str, str], files: Mapping[str, str], description: str
) -> Proposal | Rejected:
    """Lay changed files over their parent's, and hold them to its frozen text."""
    is_text = isinstance(files, Mapping) and all(
        isinstance(it, str) for item in files.items() for it in item
    )
    if not is_text:
        example = f"{{{next(iter(parent))!r}: TEXT}}"
        raise InputError(f"A program's files are a mapping from paths to texts, as in {example}.")
    description = one_line(str(description), _DESCRIPTION_CHARS)
    try:
        child = program_from(parent, task.as_saved({**parent, **files}), task)
    except EditError as error:
        return Rejected(error.reason, str(error), description)
    if unknown := [path for path in files if path not in child and path not in task.files]:
        message = f"{unknown[0]:.200} is no file that may change. Those are: {', '.join(parent)}."
        return Rejected("unknown_file", message, description)
    return Proposal(child, description or describe_change(parent, child))


class CheckedProposer:
    def __init__(self, task: Task, proposer: Proposer, name: str) -> None:
        self._task = task
        self._proposer = proposer
        self._name = name

    async def propose(self, brief: Brief, ask: Attempt, rng: Random) -> Proposal | Rejected:
        result = await self._proposer.propose(brief, ask, rng)
        if isinstance(result, Proposal):
            return proposal_from(self._task, brief.parent.files, result.files, result.description)
        if isinstance(result, Rejected):
            return result
        raise InputError(
            f"The proposer {self._name} must return a Proposal or a Rejected, "
            f"and gave {type(result).__name__}."
        )
