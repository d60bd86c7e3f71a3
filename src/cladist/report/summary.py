"""The summary that a run ends with."""

from dataclasses import asdict, dataclass
from typing import Any

from cladist.core.experiment import Entry, Experiment, Gain, Verdict


@dataclass(frozen=True)
class Summary:
    """Counts cover the experiment's whole life."""

    experiment: str
    state: str
    stop_reason: str | None
    message: str | None
    objective: str | None
    initial_score: float | None
    best_score: float | None
    best_program: str | None
    verdict: Verdict
    gain: Gain | None
    programs: int
    failed: int
    rejected: int
    trials: int
    model_calls: int
    cost_usd: float | None
    elapsed_s: float
    sandbox: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def summarise(experiment: Experiment, best: Entry | None) -> Summary:
    return Summary(
        experiment=experiment.nickname,
        state=experiment.state.value,
        stop_reason=experiment.stop_reason,
        message=experiment.message,
        objective=experiment.objective,
        initial_score=experiment.initial_score,
        best_score=best.evaluation.score if best and best.evaluation else None,
        best_program=experiment.program_id(best.number) if best else None,
        verdict=experiment.verdict,
        gain=experiment.confirmation.gain if experiment.confirmation else None,
        programs=experiment.programs,
        failed=experiment.failed,
        rejected=experiment.rejected,
        trials=experiment.trials,
        model_calls=experiment.calls,
        cost_usd=experiment.cost_usd,
        elapsed_s=round(experiment.elapsed_s, 3),
        sandbox=experiment.sandbox or "none",
    )
