"""Paid replies that a faulty store could not take, kept in files until the next resume."""

import json
import tempfile
from pathlib import Path

from pydantic import TypeAdapter

from cladist.core.home import home
from cladist.core.models import Call
from cladist.store.scope import Scope
from cladist.store.steps import Steps


def put_aside(experiment: str, call: Call, step: int, reserved_usd: float | None) -> None:
    folder = _folder(experiment)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    content = [TypeAdapter(Call).dump_python(call), step, reserved_usd]
    with tempfile.NamedTemporaryFile("w", dir=folder) as file:
        json.dump(content, file)
        file.flush()
        (folder / f"{call.attempt}-{step}.json").hardlink_to(file.name)


def recover(scope: Scope) -> None:
    """Store what was put aside. Its reservations went with an earlier owner."""
    steps = Steps(Scope(scope.database, scope.id, scope.clock))
    for path in sorted(_folder(scope.id).glob("*.json")):
        call, step, reserved_usd = json.loads(path.read_bytes())
        steps.save_call(TypeAdapter(Call).validate_python(call), step, reserved_usd=reserved_usd)
        path.unlink()


def _folder(experiment: str) -> Path:
    return home() / "unsaved" / experiment
