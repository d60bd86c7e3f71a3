"""Confirms the gain of a server's experiment, on this machine's evaluator."""

from dataclasses import asdict
from functools import partial
from itertools import count

from cladist.client.bodies import files_of, number_of
from cladist.client.catalog import RemoteCatalog
from cladist.client.patience import Patience
from cladist.core.attempts import Plan
from cladist.core.evaluation import Evaluation, Gate, Job, Purpose
from cladist.core.experiment import Entry, Phase
from cladist.core.scoring import judge, objective_for
from cladist.engine.confirm import Jury
from cladist.engine.control import Control, Halted
from cladist.engine.noise import same
from cladist.wire.resources import Json
from cladist.worker.backend import Backend

_STEADY_REPEATS = 2


async def confirm_remote(
    catalog: RemoteCatalog, experiment: Json, backend: Backend, patience: Patience, control: Control
) -> None:
    """Hold the same jury as a local run does, and give the server its verdict."""
    id, objective = experiment["id"], experiment["summary"]["objective"]
    ask = partial(patience.call, give_up=control.stopping)

    async def measure(entry: Entry, purpose: Purpose, seed: int) -> Evaluation:
        if control.interrupted:
            raise Halted
        found = await backend.evaluate(Job(entry.files, purpose, seed, objective))
        return judge(found, objective_for(purpose, found.metrics, objective))

    if control.interrupted:
        return
    control.watcher.notice("Measuring the best programs again, to confirm the gain.")
    seed, finalists = await ask(catalog.program, f"{id}-0"), await ask(catalog.finalists, id)
    initial, seeds = _entry(seed), count(1)
    repeats = [await measure(initial, Purpose.REPEAT, next(seeds)) for _ in range(_STEADY_REPEATS)]
    steady = same(seed["score"], *(each.score or 0 for each in repeats))
    jury = Jury(initial, measure, seeds, held_out=backend.has_holdout, steady=steady)
    confirmation = await jury.confirm([*map(_entry, finalists)])
    verdict = {"confirmation": asdict(confirmation), "best_score": finalists[0]["score"]}
    await ask(partial(catalog.amend, id, **verdict))


def _entry(program: Json) -> Entry:
    """Return as much of a program as the jury reads: its number, files and evaluation."""
    scores = program["evaluation"]["scores"].get("scores", [])
    evaluation = Evaluation(
        metrics={each["metric"]: each.get("score") for each in scores},
        gate=program["gate"] and Gate(program["gate"]),
        stages_left=program["stages_left"],
        score=program["score"],
    )
    return Entry(
        number=number_of(program),
        phase=Phase.COMPLETED,
        plan=Plan(program["origin"]),
        trial=False,
        created_at=0.0,
        description="",
        files=files_of(program),
        content=None,
        evaluation=evaluation,
        rejection=None,
        notes=(),
        calls=0,
        cost_usd=None,
        led=False,
        spent=None,
    )
