"""A database of experiments."""

import secrets
import time
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, Self

import sqlalchemy as sa

from cladist.core.errors import AlreadyExists, NotFound
from cladist.core.experiment import LOCAL_SESSION, Experiment, Review, State
from cladist.core.policy import API, RunPolicy
from cladist.core.task import Task
from cladist.store import rows
from cladist.store.database import Database
from cladist.store.experiment_store import ExperimentStore, shown, task_row
from cladist.store.migrations import migrate
from cladist.store.nicknames import check_nickname, random_nickname
from cladist.store.schema import experiments, texts
from cladist.store.scope import Scope


class Store:
    def __init__(
        self, location: str, clock: Callable[[], float] = time.time, *, inline: bool = False
    ) -> None:
        self.database = Database(location, inline=inline)
        self.run = self.database.run
        self.clock = clock
        try:
            migrate(self.database)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def create(
        self,
        task: Task,
        *,
        nickname: str | None = None,
        policy: RunPolicy = API,
        session: str = LOCAL_SESSION,
        config: Mapping[str, Any] | None = None,
    ) -> ExperimentStore:
        """Store a new experiment, with no program yet."""
        values = {
            "session": session,
            "title": task.name,
            "config": config,
            "state": State.CREATED,
            "objective": task.settings.objective,
            "penalty": task.settings.evaluation.penalty,
            "policy": policy.name,
            "review": _review(task, policy),
        }
        for tries in count():
            self.check_free(nickname)
            id = f"e{secrets.token_hex(4)}"
            name = nickname or random_nickname(numbered=tries > 2)
            try:
                with self.database.write() as connection:
                    new = {"id": id, "nickname": name, "created_at": self.clock()}
                    connection.execute(experiments.insert(), values | new)
                    connection.execute(texts.insert(), task_row(id, task))
                break
            except sa.exc.IntegrityError:
                continue
        return self.open(id)

    def check_free(self, nickname: str | None) -> None:
        """Refuse a nickname that is malformed or taken."""
        if nickname is None:
            return
        check_nickname(nickname)
        if self._lookup(nickname) is not None:
            raise AlreadyExists(
                f"There is already an experiment named {nickname}. Choose another --name, "
                f"or continue it with: ae experiment resume {nickname}"
            )

    def open(self, id: str) -> ExperimentStore:
        return ExperimentStore(Scope(self.database, id, self.clock))

    def find(self, reference: str) -> ExperimentStore:
        """Open an experiment by its nickname, its id or its full name."""
        id = self._lookup(reference.rpartition("/alphaEvolveExperiments/")[2])
        if id is None:
            raise NotFound(f"There is no experiment {reference}. See: ae experiment list")
        return self.open(id)

    def find_program(self, reference: str) -> tuple[ExperimentStore, int]:
        """Open a program by its id or its full name. A nickname may stand for the experiment."""
        experiment, _, number = reference.rpartition("/")[2].rpartition("-")
        id = self._lookup(experiment)
        if id is None or not number.isdecimal() or len(number) > 9:
            if self._lookup(reference) is not None:
                raise NotFound(
                    f"{reference} is an experiment. Name one of its programs: "
                    f"ae results best {reference}"
                )
            raise NotFound(f"There is no program {reference}. See: ae program list EXPERIMENT")
        return self.open(id), int(number)

    def experiments(self, state: State | None = None) -> list[Experiment]:
        """Return the experiments, newest first."""
        query = sa.select(experiments).order_by(experiments.c.created_at.desc())
        with self.database.read() as connection:
            found = connection.execute(query.filter_by(state=state) if state else query)
            listed = found.all()
        return [self.shown(row) for row in listed]

    def shown(self, row: rows.Row) -> Experiment:
        return shown(Scope(self.database, row.id, self.clock), row)

    def delete(self, id: str) -> None:
        with self.database.write() as connection:
            connection.execute(experiments.delete().filter_by(id=id))
        self.database.shrink()

    def _lookup(self, name: str) -> str | None:
        named = (experiments.c.id == name) | (experiments.c.nickname == name)
        with self.database.read() as connection:
            id: str | None = connection.scalar(sa.select(experiments.c.id).where(named))
        return id


def _review(task: Task, policy: RunPolicy) -> Review:
    if not policy.remeasures:
        return Review.NONE
    return Review.ALL if task.settings.rubrics else Review.LEADERS
