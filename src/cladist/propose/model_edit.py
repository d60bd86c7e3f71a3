"""The proposer that asks a language model for an edit."""

import re
from collections.abc import Mapping
from random import Random

from cladist.core.attempts import Brief, Proposal, Rejected
from cladist.core.errors import EditError, OutOfCalls, PromptTooLong
from cladist.core.models import Reply
from cladist.core.protocols import Ask
from cladist.core.task import Task
from cladist.propose.prompt import PromptBuilder
from cladist.propose.prompt_parts import clip, one_line
from cladist.source.blocks import split_lines
from cladist.source.edits import apply_reply
from cladist.source.replies import prose_of

_DESCRIPTION_CHARS = 240
_CUT_OFF_TOKENS = 1_000
_SUMMARY = re.compile(
    r"[\s#*`<]*+(?:summary|description)[*`]*+(?:[:>]|$)[\s*]*+(.*)", re.IGNORECASE
)


class EditProposer:
    """One call for an edit, and one more if the reply cannot be applied."""

    def __init__(self, task: Task) -> None:
        self.prompts = PromptBuilder(task)

    async def propose(self, brief: Brief, ask: Ask, rng: Random) -> Proposal | Rejected:
        files = brief.parent.files
        prompt = self.prompts.build(brief, rng)
        reply = await ask(prompt, "edit")
        result = read_edit(files, reply)
        if isinstance(result, Rejected) and result.reason != "filtered":
            # A reply that ran into the output limit is long, and of little use to read again.
            said = clip(reply.text, _CUT_OFF_TOKENS) if reply.finish == "length" else reply.text
            try:
                again = await ask(self.prompts.repair(prompt, said, result.message), "repair")
            except (OutOfCalls, PromptTooLong):  # the reply may have filled the context
                return result
            return read_edit(files, again, repairing=result)
        return result


def read_edit(
    files: Mapping[str, str], reply: Reply, repairing: Rejected | None = None
) -> Proposal | Rejected:
    """Apply and describe a reply. A program is described only by the reply that made it."""
    earlier = repairing.description if repairing else ""
    if reply.finish == "filtered":
        return Rejected("filtered", "The provider's safety filter blocked the reply.", earlier)
    skipped = {"", *files}
    prose = [line for line in prose_of(reply.text) if line.strip(" \t*`") not in skipped]
    # A repair opens with an apology more often than with what it does.
    own = _summary(prose) or ("" if repairing else _first_sentence(prose))
    description = own or earlier
    if reply.finish == "length":
        message = "The reply was cut off at the output limit. Reason less, and make a smaller edit."
        return Rejected("truncated", message, description)
    if not reply.text.strip():
        return Rejected("empty", "The reply had no text.", description)
    try:
        child = apply_reply(files, reply.text)
    except EditError as error:
        return Rejected(error.reason, str(error), description)
    return Proposal(child, own or describe_change(files, child))


def _summary(prose: list[str]) -> str:
    """Return what follows the last summary label, on its line or on the next."""
    for index in reversed(range(len(prose))):
        if found := _SUMMARY.match(prose[index]):
            text = (found[1] or "".join(prose[index + 1 : index + 2])).partition("</")[0]
            return one_line(
                text.strip(" *").removesuffix("`" * (text.count("`") % 2)), _DESCRIPTION_CHARS
            )
    return ""


def _first_sentence(prose: list[str]) -> str:
    for line in prose[:20]:
        text = one_line(line.strip(" #*-"), _DESCRIPTION_CHARS)
        # A line that ends in a colon introduces the code, and rarely says what it does.
        if text.count(" ") >= 2 and not text.endswith(":"):
            return text
    return ""


def describe_change(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """Quote the first new line, for a reply that did not say what it does."""
    paths = [path for path in after if after[path] != before[path]]
    old, new = (
        [line.strip() for path in paths for line in split_lines(files[path]) if line.strip()]
        for files in (before, after)
    )
    where = ", ".join(paths)
    for verb, lines, others in (("Add", new, set(old)), ("Remove", old, set(new))):
        if changed := [line for line in lines if line not in others]:
            more = f" and {len(changed) - 1} more" if len(changed) > 1 else ""
            return one_line(f"{verb} `{changed[0][:120]}`{more} in {where}", _DESCRIPTION_CHARS)
    return one_line(f"Rearrange {where}", _DESCRIPTION_CHARS)
