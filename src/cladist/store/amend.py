"""What the machine that holds a served experiment's task knows about it."""

from dataclasses import asdict

import sqlalchemy as sa

from cladist.core.errors import AlreadyExists, WrongState
from cladist.core.experiment import Confirmation
from cladist.store.experiment_store import ExperimentStore


def rename(records: ExperimentStore, nickname: str) -> None:
    try:
        with records.scope.change() as change:
            change.set(nickname=nickname)
    except sa.exc.IntegrityError:
        raise AlreadyExists(f"There is already an experiment named {nickname}.") from None


def save_sandbox(records: ExperimentStore, sandbox: str) -> None:
    with records.scope.change() as change:
        change.set(sandbox=sandbox)


def save_verdict(
    records: ExperimentStore, confirmation: Confirmation, best_score: float | None
) -> None:
    """Keep a confirmation, unless a program has since beaten the best one that it saw."""
    with records.scope.change() as change:
        if change["leader_score"] != best_score:
            raise WrongState("Another program has taken the lead meanwhile.")
        change.set(confirmation=asdict(confirmation))
