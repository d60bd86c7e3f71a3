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
    check: str | None
    """How the winner was checked for a score that it did not earn."""
    parts: list[dict[str, Any]]
    """A repository's independent gains. See ``Confirmation.parts``."""
    programs: int
    failed: int
    rejected: int
    trials: int
    model_calls: int
    cost_usd: float | None
    unanswered_usd: float
    """The part of the cost that is the worst case of calls which timed out or were killed."""
    elapsed_s: float
    sandbox: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def summarise(experiment: Experiment, best: Entry | None) -> Summary:
    return Summary(
        experiment=experiment.nickname,
        state=experiment.state.value,
        stop_reason=experiment.stop_reason,
        message="\n".join(filter(None, [experiment.message, _why_no_gain(experiment)])) or None,
        objective=experiment.objective,
        initial_score=experiment.score_to_beat,
        best_score=best.evaluation.score if best and best.evaluation else None,
        best_program=experiment.program_id(best.number) if best else None,
        verdict=experiment.verdict,
        gain=experiment.confirmation.gain if experiment.confirmation else None,
        check=experiment.confirmation.check if experiment.confirmation else None,
        parts=list(map(dict, experiment.confirmation.parts if experiment.confirmation else ())),
        programs=experiment.programs,
        failed=experiment.failed,
        rejected=experiment.rejected,
        trials=experiment.trials,
        model_calls=experiment.calls,
        cost_usd=experiment.cost_usd,
        unanswered_usd=experiment.unanswered_usd,
        elapsed_s=round(experiment.elapsed_s, 3),
        sandbox=experiment.sandbox or "none",
    )


def _why_no_gain(experiment: Experiment) -> str | None:
    if experiment.verdict != "no_gain":
        return None
    if experiment.confirmation and experiment.confirmation.reason:
        return experiment.confirmation.reason
    if experiment.confirmation and experiment.confirmation.gain:
        return "The best program's lead did not hold when it was measured again."
    if experiment.leader is None:
        return "No program has been correct."
    failed = f" {experiment.failed:,} failed." if experiment.failed else ""
    return f"No correct program has scored higher than the initial one.{failed}"
