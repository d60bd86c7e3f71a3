"""Runs agents' commands beside the evaluations, in the same slots."""

from dataclasses import dataclass

from cladist.core.errors import EvaluatorFault, InputError
from cladist.core.evaluation import Command, CommandOutput, Evaluation, Job
from cladist.core.protocols import Evaluator
from cladist.worker.backend import Backend


@dataclass(frozen=True, slots=True)
class WithCommands:
    evaluator: Evaluator
    backend: Backend
    timeout_s: float

    async def evaluate(self, job: Job) -> Evaluation:
        if job.command is None or job.command.variants:
            return await self.evaluator.evaluate(job)
        try:
            return Evaluation(output=await self._run(job.command))
        except (InputError, EvaluatorFault) as error:  # a command can wreck its own workspace
            return Evaluation(output=CommandOutput(1, str(error)))

    async def _run(self, command: Command) -> CommandOutput:
        assert self.backend.workspaces
        where = command.workspace, command.files, command.text
        if command.reads:
            return CommandOutput(0, await self.backend.workspaces.read(*where))
        return CommandOutput(*await self.backend.workspaces.shell(*where, self.timeout_s))
