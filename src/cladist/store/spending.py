"""Money that is set aside for the tries in flight, under a run's limit and its project's cap."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from cladist.core.access import project_of
from cladist.core.experiment import State
from cladist.store.schema import experiments, projects
from cladist.store.scope import Change, Scope


@dataclass(frozen=True, slots=True)
class Room:
    """The dollars that a further try may use."""

    now_usd: float
    later_usd: float
    """What there would be if the tries in flight cost nothing."""
    alone: bool
    """No try is in flight under these limits, so waiting frees nothing."""
    capped: bool = False
    """It is the project's cap that leaves the least."""


class Spending:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def reserve(
        self, size: Callable[[Room], float | None], max_cost: float | None, cap_usd: float | None
    ) -> Room:
        """Set aside what ``size`` asks for, if anything, and return the room that it was shown."""
        limited = max_cost is not None or cap_usd is not None
        with self._scope.change(durable=limited, as_owner=True) as change:
            room = _room(change, max_cost, cap_usd)
            if (usd := size(room)) is not None:
                change.add(reserved_usd=usd, reservations=1)
                _charge_project(change, usd)
            return room

    def end_try(self, attempt: int, reserved_usd: float, *, billed: bool) -> None:
        """End a try that gave no reply. If it may have been billed, its worst case is spent."""
        with self._scope.change(durable=False) as change:
            cost_usd = reserved_usd * billed
            settle(change, self._scope.owner, reserved_usd, cost_usd)
            change.add(unanswered_usd=cost_usd)
            if billed and (so_far := change.attempt(attempt).cost_usd) is not None:
                change.update_attempt(attempt, cost_usd=so_far + cost_usd)


def settle(change: Change, owner: str | None, reserved_usd: float | None, cost_usd: float) -> None:
    """Replace a try's reservation, if it had one, with what it cost."""
    change.add(known_cost_usd=cost_usd)
    _charge_project(change, cost_usd - (reserved_usd or 0))
    if reserved_usd is None:
        return
    if owner is None or owner != change["owner"]:  # it has been written off meanwhile
        change.add(known_cost_usd=-reserved_usd, unanswered_usd=-reserved_usd)
    elif change["reservations"] > 1:
        change.add(reserved_usd=-reserved_usd, reservations=-1)
    else:
        change.set(reserved_usd=0.0, reservations=0)


def write_off(change: Change) -> None:
    """Count the tries of an owner that has gone at their worst case."""
    change.add(known_cost_usd=change["reserved_usd"], unanswered_usd=change["reserved_usd"])
    change.set(reserved_usd=0.0, reservations=0)


def _room(change: Change, max_cost: float | None, cap_usd: float | None) -> Room:
    later = math.inf if max_cost is None else max_cost - change["known_cost_usd"]
    own = Room(later - change["reserved_usd"], later, not change["reservations"])
    if cap_usd is None:
        return own
    project, connection, e = project_of(change["session"]), change.connection, experiments.c
    spent = sa.select(projects.c.spent_usd).filter_by(id=project).with_for_update()
    now = cap_usd - connection.scalars(spent).one()
    prefix = f"projects/{project}/"
    others = sa.select(e.reserved_usd).where(
        e.state == State.RUNNING.value,
        e.reservations > 0,
        e.id != change["id"],
        sa.func.substr(e.session, 1, len(prefix)) == prefix,
    )
    reserved = connection.scalars(others).all()
    later = now + change["reserved_usd"] + sum(reserved)
    return Room(
        min(own.now_usd, now),
        min(own.later_usd, later),
        own.alone and not reserved,
        capped=later < own.later_usd,
    )


def _charge_project(change: Change, usd: float) -> None:
    """A project's total includes its reservations, so the tries of a killed server stay paid."""
    if usd and change["config"] is not None:
        this = projects.update().filter_by(id=project_of(change["session"]))
        change.connection.execute(this.values(spent_usd=projects.c.spent_usd + usd))
