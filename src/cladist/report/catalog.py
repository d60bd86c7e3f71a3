"""What the commands that look at experiments show: the API's resources, with our own keys added."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from cladist.core.errors import InputError, WrongState
from cladist.core.experiment import Entry, Experiment, Stage, State, Stop
from cladist.core.home import results_folder, trees_folder
from cladist.report.curve import Against, curve_of
from cladist.report.export import records
from cladist.report.summary import summarise
from cladist.source.patch import unified_diff
from cladist.store.experiment_store import ExperimentStore
from cladist.store.history import PROGRAM_STAGES
from cladist.store.store import Store
from cladist.wire.ordering import OrderKey, parse_order
from cladist.wire.paging import STAGES
from cladist.wire.resources import Json, experiment_resource, local_config, program_resource

MAX_HINT = 4000


class Catalog:
    """Every method takes the references that users type."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def experiments(self) -> list[Json]:
        return [_experiment(self._store.open(each.id)) for each in self._store.experiments()]

    def experiment(self, reference: str) -> Json:
        return _experiment(self._store.find(reference))

    def stop(self, reference: str) -> Json:
        ledger = self._store.find(reference)
        ledger.stop(Stop(State.PAUSED, "stopped"))
        return _experiment(ledger)

    def delete(self, reference: str) -> Json:
        ledger = self._store.find(reference)
        found = _experiment(ledger)
        if ledger.experiment().config is None and not ledger.claim():
            raise WrongState(f"{reference} is running. First run: ae experiment stop {reference}")
        scorer = ledger.task().scorer
        self._store.delete(ledger.id)
        if scorer and scorer.root.parent.parent == trees_folder():
            shutil.rmtree(scorer.root.parent, ignore_errors=True)
        self._store.database.locks.release(ledger.id)
        shutil.rmtree(results_folder(found["nickname"]), ignore_errors=True)
        return found

    def hint(self, reference: str, text: str) -> Json:
        if not 0 < len(text.strip()) <= MAX_HINT:
            raise InputError(f"A hint needs 1 to {MAX_HINT:,} characters.")
        ledger = self._store.find(reference)
        ledger.add_hint(text.strip())
        return _experiment(ledger)

    def programs(self, reference: str, state: str | None = None, order_by: str = "") -> list[Json]:
        stages = PROGRAM_STAGES if state is None else STAGES.get(state.upper())
        if stages is None:
            raise InputError(f"There is no state {state}. The states are {', '.join(STAGES)}.")
        ledger = self._store.find(reference)
        entries = list(ledger.history.entries(stages))
        if keys := parse_order(order_by):
            entries = _ordered(entries, keys)
        return _programs(ledger, entries)

    def best(self, reference: str, top: int) -> list[Json]:
        """Return the best correct programs. The one that the verdict stands for comes first."""
        ledger = self._store.find(reference)
        best = ledger.history.best(ledger.experiment())
        others = [
            each for each in ledger.history.top(top) if not best or each.number != best.number
        ]
        return _programs(ledger, [*filter(None, [best]), *others][:top])

    def failed(self, reference: str) -> list[Json]:
        return [each for each in self.programs(reference, "COMPLETED") if each["gate"]]

    def rejected(self, reference: str) -> list[Json]:
        """Return the refused replies and the duplicates, which are no Programs."""
        ledger = self._store.find(reference)
        experiment = ledger.experiment()
        entries = ledger.history.entries([Stage.REJECTED], files=False)
        return [_attempt(experiment, entry) for entry in entries if not entry.trial]

    def program(self, reference: str) -> Json:
        ledger, number = self._store.find_program(reference)
        return _programs(ledger, [ledger.history.entry(number)])[0]

    def calls(self, reference: str) -> list[Json]:
        """Return the prompts and the replies behind a program."""
        ledger, number = self._store.find_program(reference)
        return [
            {
                "purpose": call.purpose,
                "model": call.model,
                "prompt": call.prompt.text,
                "reply": call.reply.text,
            }
            | {name: value for name, value in asdict(call.reply).items() if name != "text"}
            for call in ledger.calls.of(number)
        ]

    def files(self, reference: str) -> tuple[dict[str, str], dict[str, bytes]]:
        """Return a program's files as the user would save them, and its artifacts."""
        ledger, number = self._store.find_program(reference)
        files = ledger.task().as_saved(ledger.history.entry(number).files)
        return files, ledger.history.artifacts(number)

    def diff(self, reference: str) -> str:
        """Return the change from a program's parent to it."""
        ledger, number = self._store.find_program(reference)
        entry = ledger.history.entry(number)
        if entry.plan.parent is None or not entry.files:
            return ""
        return _diff(ledger, ledger.history.entry(entry.plan.parent), entry)

    def patch(self, reference: str) -> str:
        """Return the change from the initial program to the best."""
        ledger = self._store.find(reference)
        best = ledger.history.best(ledger.experiment())
        return _diff(ledger, ledger.history.entry(0), best) if best else ""

    def records(self, reference: str, *, code: bool) -> Iterable[Json]:
        return records(self._store.find(reference), code=code)

    def report(self, reference: str, notes: str, *, markdown: bool) -> str:
        from cladist.report.document import html_report, markdown_report

        return (markdown_report if markdown else html_report)(self._store.find(reference), notes)

    def plot(
        self, references: Sequence[str], kind: str, against: Against | None, title: str | None
    ) -> bytes:
        from cladist.report.plot import plot

        ledgers = [self._store.find(each) for each in references]
        return plot([curve_of(it, it.experiment()) for it in ledgers], kind, against, title)


def _diff(ledger: ExperimentStore, before: Entry, after: Entry) -> str:
    task = ledger.task()
    prefix = task.checkout.prefix if task.checkout else ""
    old, new = (
        {prefix + path: text for path, text in task.as_saved(entry.files).items()}
        for entry in (before, after)
    )
    return unified_diff(old, new)


def _experiment(ledger: ExperimentStore) -> Json:
    experiment = ledger.experiment()
    config = experiment.config or local_config(ledger.task())
    return experiment_resource(experiment, config) | {
        "id": experiment.id,
        "nickname": experiment.nickname,
        "hints": list(experiment.hints),
        "summary": summarise(experiment, ledger.history.best(experiment)).to_json(),
    }


def _programs(ledger: ExperimentStore, entries: Iterable[Entry]) -> list[Json]:
    experiment = ledger.experiment()
    initial = ledger.history.entry(0).evaluation if experiment.attempts else None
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
        }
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
