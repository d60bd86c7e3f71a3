"""What the commands that look at experiments show: the API's resources, with our own keys added."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

from cladist.core.attempts import Proposal
from cladist.core.errors import InputError, WrongState
from cladist.core.experiment import Entry, Experiment, Phase, State, Stop
from cladist.core.home import function_tasks_folder, trees_folder
from cladist.core.task import Task
from cladist.report.constructions import rows_as_json
from cladist.report.curve import Against, curve_of
from cladist.report.export import export_rows
from cladist.report.folder import contents_of
from cladist.report.results_folder import ResultsFolder
from cladist.report.summary import summarise
from cladist.report.transcript import transcript_of
from cladist.source.patch import unified_diff
from cladist.store.experiment_store import ExperimentStore
from cladist.store.history import PROGRAM_PHASES
from cladist.store.store import Store
from cladist.wire.ordering import OrderKey, parse_order
from cladist.wire.paging import PHASES
from cladist.wire.resources import Json, experiment_resource, local_config, program_resource

MAX_HINT = 4000
_USAGE = ("finish", "input_tokens", "output_tokens", "cached_tokens", "cost_usd")


class Catalog:
    """Every method takes the references that users type."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def experiments(self) -> list[Json]:
        return [_experiment(self._store.open(each.id)) for each in self._store.experiments()]

    def experiment(self, reference: str) -> Json:
        return _experiment(self._store.find(reference))

    def stop(self, reference: str) -> Json:
        records = self._store.find(reference)
        records.stop(Stop(State.PAUSED, "stopped"))
        return _experiment(records)

    def delete(self, reference: str) -> Json:
        records = self._store.find(reference)
        found = _experiment(records)
        if records.experiment().config is None and not records.claim():
            raise WrongState(f"{reference} is running. First run: ae experiment stop {reference}")
        scorer, best = records.task().scorer, found["summary"]["best_program"]
        contents = contents_of(*self.files(best)) if best else {}
        self._store.delete(records.id)
        for ours in (trees_folder(), function_tasks_folder()):
            if scorer and scorer.root.is_relative_to(ours) and scorer.root != ours:
                shutil.rmtree(ours / scorer.root.relative_to(ours).parts[0], ignore_errors=True)
        self._store.database.locks.release(records.id)
        ResultsFolder(records.id, found["nickname"]).remove(contents)
        return found

    def hint(self, reference: str, text: str) -> Json:
        if not 0 < len(text.strip()) <= MAX_HINT:
            raise InputError(f"A hint needs 1 to {MAX_HINT:,} characters.")
        records = self._store.find(reference)
        records.add_hint(text.strip())
        return _experiment(records)

    def withdraw_hint(self, reference: str, text: str) -> Json:
        records = self._store.find(reference)
        records.withdraw_hint(text)
        return _experiment(records)

    def add(self, reference: str, files: Mapping[str, str], description: str) -> Json:
        """Queue a program of the user's, with what the task carries to every candidate."""
        records = self._store.find(reference)
        settings, leader = records.task().settings, records.experiment().leader
        carries = settings.evaluation.carry and leader is not None
        number = records.attempts.add(
            Proposal(files, description),
            loose=settings.search.near_duplicates,
            inputs=records.history.artifacts(leader or 0) if carries else {},
        )
        return self.program(f"{records.id}-{number}")

    def task(self, reference: str) -> Task | None:
        return self._store.find(reference).task()

    def layout(self, reference: str) -> Json:
        """Return the files whose markers are ours, and the folder of the user's own, if known."""
        task = self._store.find(reference).task()
        layout: Json = {"unmarked": list(task.unmarked), "folder": task.scorer and str(task.folder)}
        if task.checkout:
            parts = {"name", "files", "unmarked", "checkout"}
            layout["repository"] = task.model_dump(mode="json", include=parts)
        return layout

    def programs(self, reference: str, state: str | None = None, order_by: str = "") -> list[Json]:
        phases = PROGRAM_PHASES if state is None else PHASES.get(state.upper())
        if phases is None:
            raise InputError(f"There is no state {state}. The states are {', '.join(PHASES)}.")
        records = self._store.find(reference)
        entries = list(records.history.entries(phases))
        if keys := parse_order(order_by):
            entries = _ordered(entries, keys)
        return _programs(records, entries)

    def best(self, reference: str, top: int) -> list[Json]:
        """Return the best correct programs. The one that the verdict stands for comes first."""
        records = self._store.find(reference)
        best = records.history.best(records.experiment())
        others = [
            each for each in records.history.top(top) if not best or each.number != best.number
        ]
        return _programs(records, [*filter(None, [best]), *others][:top])

    def failed(self, reference: str) -> list[Json]:
        return [each for each in self.programs(reference, "COMPLETED") if each["gate"]]

    def rejected(self, reference: str) -> list[Json]:
        """Return the refused replies and the duplicates, which are no Programs."""
        records = self._store.find(reference)
        experiment = records.experiment()
        entries = records.history.entries([Phase.REJECTED], files=False)
        return [_attempt(experiment, entry) for entry in entries if not entry.trial]

    def program(self, reference: str) -> Json:
        records, number = self._store.find_program(reference)
        return _programs(records, [records.history.entry(number)])[0]

    def calls(self, reference: str) -> list[Json]:
        """Return the prompts and the replies behind a program."""
        records, number = self._store.find_program(reference)
        return [
            {
                "purpose": call.purpose,
                "model": call.model,
                "prompt": call.prompt.text,
                "reply": call.reply.text,
            }
            | {name: value for name, value in asdict(call.reply).items() if name in _USAGE}
            for call in records.steps.calls(number)
        ]

    def transcript(self, reference: str) -> Json | None:
        return transcript_of(*self._store.find_program(reference))

    def files(self, reference: str) -> tuple[dict[str, str], dict[str, bytes]]:
        """Return a program's files as the user would save them, and its artifacts."""
        records, number = self._store.find_program(reference)
        files = records.task().as_saved(records.history.entry(number).files)
        return files, records.history.artifacts(number)

    def constructions(self, reference: str) -> list[Json]:
        """Return the best object of each size, with its files and its record."""
        return rows_as_json(self._store.find(reference))

    def originals(self, reference: str) -> dict[str, str]:
        """Return the files that a program replaces, as they were when its run began."""
        records, number = self._store.find_program(reference)
        first, entry = records.history.entry(0), records.history.entry(number)
        return records.task().as_saved_pair(first.files, entry.files)[0]

    def diff(self, reference: str) -> str:
        """Return the change from a program's parent to it."""
        records, number = self._store.find_program(reference)
        entry = records.history.entry(number)
        if entry.plan.parent is None or not entry.files:
            return ""
        return _diff(records, records.history.entry(entry.plan.parent), entry)

    def patch(self, reference: str) -> str:
        """Return the change from the initial program to the best."""
        records = self._store.find(reference)
        best = records.history.best(records.experiment())
        return _diff(records, records.history.entry(0), best) if best else ""

    def records(self, reference: str, *, code: bool) -> Iterable[Json]:
        return export_rows(self._store.find(reference), code=code)

    def report(self, reference: str, notes: str, *, markdown: bool) -> str:
        from cladist.report.document import html_report, markdown_report

        return (markdown_report if markdown else html_report)(self._store.find(reference), notes)

    def plot(
        self, references: Sequence[str], kind: str, against: Against | None, title: str | None
    ) -> bytes:
        from cladist.report.plot import plot

        opened = [self._store.find(each) for each in references]
        return plot([curve_of(it, it.experiment()) for it in opened], kind, against, title)


def _diff(records: ExperimentStore, before: Entry, after: Entry) -> str:
    task = records.task()
    prefix = task.checkout.prefix if task.checkout else ""
    old, new = (
        {prefix + path: text for path, text in files.items()}
        for files in task.as_saved_pair(before.files, after.files)
    )
    return unified_diff(old, new)


def _experiment(records: ExperimentStore) -> Json:
    experiment = records.experiment()
    task = records.task()
    config = experiment.config or local_config(task)
    return experiment_resource(experiment, config) | {
        "id": experiment.id,
        "nickname": experiment.nickname,
        "hints": list(experiment.hints),
        "budget": task.settings.budget.model_dump(),
        "policy": experiment.policy.name,
        "noise": experiment.noise,
        "params": {name: it for name, it in task.settings.params.items() if name[:1] != "_"},
        "sizes": list(task.sizes),
        "summary": summarise(experiment, records.history.best(experiment)).to_json(),
    }


def _programs(records: ExperimentStore, entries: Iterable[Entry]) -> list[Json]:
    experiment = records.experiment()
    initial = records.history.entry(0).evaluation if experiment.attempts else None
    metrics = list(initial.metrics) if initial else []
    return [
        program_resource(experiment, entry, metrics) | _attempt(experiment, entry)
        for entry in entries
    ]


def _attempt(experiment: Experiment, entry: Entry) -> Json:
    found: Json = {
        "id": experiment.program_id(entry.number),
        "nickname": f"{experiment.nickname}-{entry.number}",
        "origin": entry.plan.proposer,
        "attempt": entry.plan.made_in,
        "trial": entry.trial,
        "island": entry.plan.island,
        "model": entry.plan.model,
        "model_calls": entry.calls,
        "cost_usd": entry.cost_usd,
    }
    if entry.rejection:
        return found | {"reason": entry.rejection.reason, "error": entry.rejection.message}
    if evaluation := entry.evaluation:
        found |= {
            "score": evaluation.score,
            "gate": evaluation.gate,
            "error": evaluation.error,
            "passed": evaluation.passed,
            "penalty": 0.0 if evaluation.correct else evaluation.score,
            "stages_left": evaluation.stages_left,
            "timings_s": dict(evaluation.timings_s),
            "noise": entry.noise,
        }
        if evaluation.instances:
            found["instances"] = dict(evaluation.instances)
    return found


def _ordered(entries: Sequence[Entry], keys: Sequence[OrderKey]) -> list[Entry]:
    """Sort, with ties newest first. Programs that failed or lack the metric come last."""

    def place(entry: Entry) -> list[tuple[bool, float]]:
        evaluation = entry.evaluation
        if evaluation is None or not evaluation.correct:
            return [(True, 0.0)] * len(keys)
        metrics = {"score": evaluation.score, **evaluation.metrics}
        values = [(metrics.get(key.metric), key.descending) for key in keys]
        return [(value is None, -(value or 0) if down else value or 0) for value, down in values]

    return sorted(entries, key=lambda entry: (place(entry), -entry.number))
