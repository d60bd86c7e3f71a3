"""Runs agents' commands beside the evaluations, in the same slots."""

import errno
import os
from contextlib import suppress
from dataclasses import dataclass

from cladist.core.errors import EvaluatorFault, InputError
from cladist.core.evaluation import Command, CommandOutput, Evaluation, Job
from cladist.core.protocols import Evaluator
from cladist.evaluate.workspaces import Workspaces
from cladist.worker.backend import Backend

_TRIES = 3


@dataclass(frozen=True, slots=True)
class WithCommands:
    evaluator: Evaluator
    backend: Backend
    timeout_s: float

    async def evaluate(self, job: Job) -> Evaluation:
        if job.command is None or job.command.variants:
            return await self.evaluator.evaluate(job)
        workspaces = self.backend.workspaces
        assert workspaces
        for _ in range(_TRIES):  # others may have filled the disk, and have made room since
            try:
                output = await self._persist(workspaces, job.command)
            except (InputError, EvaluatorFault) as error:  # a command can wreck its own workspace
                output = CommandOutput(1, str(error))
            said_full = os.strerror(errno.ENOSPC) in output.text
            if not (output.exit_code and await workspaces.clear_full_disk(said_full=said_full)):
                break
        return Evaluation(output=output)

    async def _persist(self, workspaces: Workspaces, command: Command) -> CommandOutput:
        """Run it, again in a new workspace if the processes of the first one die."""
        with suppress(EvaluatorFault, InputError):
            return await self._run(workspaces, command)
        return await self._run(workspaces, command)

    async def _run(self, workspaces: Workspaces, command: Command) -> CommandOutput:
        where = command.workspace, command.files, command.text
        if command.reads:
            return CommandOutput(0, await workspaces.read(*where))
        return CommandOutput(*await workspaces.shell(*where, self.timeout_s))
