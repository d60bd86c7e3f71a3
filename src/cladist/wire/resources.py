"""Experiments and programs as the API's JSON."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from cladist.core.access import Token
from cladist.core.evaluation import Evaluation, Insight
from cladist.core.experiment import Entry, Experiment, Phase
from cladist.core.task import Task

Json = dict[str, Any]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def duration(seconds: float) -> str:
    return f"{seconds:.9f}".rstrip("0").rstrip(".") + "s"


def program_name(experiment: Experiment, number: int) -> str:
    return f"{experiment.name}/alphaEvolvePrograms/{experiment.program_id(number)}"


def experiment_resource(experiment: Experiment, config: Mapping[str, Any]) -> Json:
    resource: Json = {
        "name": experiment.name,
        "createTime": timestamp(experiment.created_at),
        "state": experiment.state.value,
        "config": config,
        "stats": {
            "candidatesCount": experiment.candidates,
            "evaluatedCandidatesCount": experiment.programs,
            "inputTokenCount": str(experiment.input_tokens),
            "outputTokenCount": str(experiment.output_tokens),
        },
    }
    if experiment.attempts:
        resource["initialAlphaEvolveProgram"] = program_name(experiment, 0)
    why = {"stopReason": experiment.stop_reason, "stopMessage": experiment.message}
    return resource | present(why)


def local_config(task: Task) -> Json:
    """Describe the task of an experiment that was not created through the API."""
    settings = task.settings
    duration_s = settings.budget.max_duration
    run = {
        "maxPrograms": settings.budget.max_programs,
        "concurrency": settings.concurrency,
        "maxDuration": duration_s and duration(duration_s),
    }
    models = [
        present({"name": spec.name, "weight": spec.weight, "temperature": spec.temperature})
        for spec in settings.models
    ]
    generation = {"includeFullProgramInPrompt": settings.prompt.full_program, "models": models}
    pareto = {"paretoSamplingProbability": settings.search.pareto_probability}
    return {
        "title": task.name,
        "problemDescription": task.problem,
        "runSettings": present(run),
        "generationSettings": present(generation),
        "evolutionSettings": {"parentSamplingConfig": {"paretoSamplingConfig": pareto}},
    }


def program_resource(experiment: Experiment, entry: Entry, metrics: Sequence[str] = ()) -> Json:
    """Return a Program. One that failed in the harness shows 0 for each of ``metrics``."""
    about = (entry.content or {}).get("files", {})
    files = [
        {"path": path, "content": text, **about.get(path, {})} for path, text in entry.files.items()
    ]
    parents = [] if entry.plan.parent is None else [entry.plan.parent, *entry.plan.inspirations]
    done = entry.phase is Phase.COMPLETED
    resource: Json = {
        "name": program_name(experiment, entry.number),
        "createTime": timestamp(entry.created_at),
        "state": (Phase.EVALUATING if entry.phase is Phase.HELD else entry.phase).value,
        "content": present({"description": entry.description, "files": files}),
        "parentPrograms": [program_name(experiment, number) for number in parents],
    }
    if done and (evaluation := entry.evaluation):
        # A client's own evaluation is shown as it was sent. The harness's shows its penalty.
        as_sent = not experiment.policy.remeasures and evaluation.passed == 1
        scores = (
            evaluation.metrics if as_sent else scores_of(evaluation, experiment.objective, metrics)
        )
        insights = evaluation.insights if as_sent else insights_of(evaluation)
        resource["evaluation"] = {"scores": present({"scores": score_list(scores)})}
        if insights:
            resource["evaluation"]["insights"] = {"insights": insight_list(insights)}
    return present(resource)


def token_resource(token: Token) -> Json:
    about = {"role": token.grant.role.value, "project": token.grant.project, "label": token.label}
    return present(
        {"name": f"tokens/{token.id}", **about, "createTime": timestamp(token.created_at)}
    )


def scores_of(
    evaluation: Evaluation, objective: str | None, metrics: Sequence[str] = ()
) -> dict[str, float | None]:
    """Return the combined score under the objective's name, and then the other metrics."""
    first = {objective or "score": evaluation.score}
    zeros = {} if evaluation.correct else dict.fromkeys(metrics, 0.0)
    return first | zeros | dict(evaluation.metrics) | first


def insights_of(evaluation: Evaluation) -> tuple[Insight, ...]:
    """Return the insights, with the cause of a failure among them."""
    error = evaluation.error
    if error is None or any(error in insight.text for insight in evaluation.insights):
        return evaluation.insights
    return evaluation.with_insights(Insight("error", error)).insights


def score_list(scores: Mapping[str, float | None]) -> list[Json]:
    return [present({"metric": name, "score": value}) for name, value in scores.items()]


def insight_list(insights: Sequence[Insight]) -> list[Json]:
    return [{"label": insight.label, "text": insight.text} for insight in insights]


def present(fields: Mapping[str, Any]) -> Json:
    """Leave out what the API leaves out: null and empty lists."""
    return {name: value for name, value in fields.items() if value is not None and value != []}
