"""What a ``score(program)`` evaluator is given."""

from __future__ import annotations

import json
import os
import random
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cladist.evaluate.child import calls
from cladist.evaluate.child.connection import Handle, RemoteObject
from cladist.evaluate.child.faults import Failure, Invalid
from cladist.evaluate.child.messages import Order
from cladist.evaluate.child.remote import Completed, Remote
from cladist.evaluate.child.reporter import LOUD, QUIET, Reporter
from cladist.sandbox.processes import describe_exit

__all__ = ["Candidate", "Invalid"]


class Candidate:
    """A program under evaluation. It runs in other processes, and only data comes back."""

    files: dict[str, str]
    """Its source, by path."""
    folder: Path
    """Where its files are, and where its commands run."""
    params: dict[str, Any]
    """The task's ``[params]``."""
    seed: int
    """0 for a first evaluation, and other numbers for repeats."""
    carried: dict[str, bytes]
    """The artifacts of the best program so far, if ``evaluation.carry`` is set."""

    def __init__(self, order: Order, folder: Path, remote: Remote, reporter: Reporter) -> None:
        self.files, self.seed, self.carried = order.files, order.seed, order.carried
        self.folder, self.params = folder, json.loads(os.environ["CLADIST_PARAMS"])
        self.params.update(order.assignment.get("size", {}))
        self._verify: Callable[[Any], Any] | None = None
        self._remote, self._reporter = remote, reporter
        self._quiet = False

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call a function of the main file, or ``"package.module:function"``."""
        return self._remote.python.call(calls.PROGRAM, name.encode(), args, kwargs)

    def map(self, name: str, argument_tuples: Iterable[Iterable[Any]]) -> list[Any]:
        """Call a function once for each tuple of arguments, in one round trip."""
        python, arguments = self._remote.python, list(map(tuple, argument_tuples))
        values = python.request(calls.MAP, calls.PROGRAM, name.encode(), arguments)
        if type(values) is not list or len(values) != len(arguments):
            raise python.unusable(name.encode(), "the number of values is wrong")
        return values

    def create(self, name: str, /, *args: Any, **kwargs: Any) -> Handle:
        """Call a class or a factory, and return a handle to the object that it makes."""
        python = self._remote.python
        with python.lock:
            released, python.released = python.released, []
            request = args, kwargs, released
            number = python.request(calls.CREATE, calls.PROGRAM, name.encode(), request)
        if type(number) is not int or not 0 < number < 2**32:
            raise python.unusable(name.encode(), "it names no object")
        return Handle(RemoteObject(python, number, name))

    def run(
        self,
        command: Sequence[str | os.PathLike[str]],
        *,
        stdin: str | bytes | None = None,
        timeout: float | None = None,
        check: bool = True,
    ) -> Completed:
        """Run a command in the program's folder. With ``check``, a failure raises."""
        if isinstance(command, str) or not command:
            raise TypeError('a command is a list of words, such as ["./main", "10"]')
        words = [str(word) for word in command]
        data = stdin.encode() if isinstance(stdin, str) else bytes(stdin or b"")
        done = self._remote.run(words, data, timeout, {})
        if check and done.returncode:
            message = f"`{shlex.join(words):.120}` {describe_exit(done.returncode)}."
            raise Failure(message, f"{message}\n{done.stderr or done.stdout}")
        return done

    def time(
        self,
        target: str | Sequence[str | os.PathLike[str]],
        inputs: Callable[[random.Random], Any],
        check: Callable[[Any, Any], object],
        *,
        repeats: int = 5,
        warmup: int = 1,
    ) -> float:
        """Return the median seconds of a function or a command, on inputs that never repeat.

        ``inputs(rng)`` gives a tuple of arguments, or a command's stdin. ``check(those, output)``
        raises if the function's value, or the command's stdout, is wrong.
        """
        if repeats < 1 or warmup < 0:
            raise ValueError("repeats must be at least 1, and warmup at least 0")
        rng = random.Random()
        with self.quiet():
            if isinstance(target, str):
                self.map(target, [])  # loading the program is not timed
            rounds = [self._time_once(target, inputs(rng), check) for _ in range(warmup + repeats)]
        times = sorted(rounds[warmup:])
        return (times[repeats // 2] + times[(repeats - 1) // 2]) / 2

    def _time_once(self, target: Any, given: Any, check: Callable[[Any, Any], object]) -> float:
        if isinstance(target, str):
            args = given if isinstance(given, tuple) else (given,)
            python = self._remote.python
            with python.lock:
                output = python.call(calls.PROGRAM, target.encode(), args, {})
                seconds = python.seconds
        else:
            done = self.run(target, stdin=given)
            output = done.stdout_bytes if isinstance(given, bytes) else done.stdout
            seconds = done.wall_s
        try:
            answer = check(given, output)
        except AssertionError as error:
            raise Invalid(f"A timed output was wrong. {error}".strip()) from None
        if is_refusal(answer):
            raise Invalid("A timed output was wrong.")
        return seconds

    @contextmanager
    def quiet(self) -> Iterator[None]:
        """Keep the run's other evaluations from competing. Waiting for them costs no time limit."""
        if self._quiet:
            yield
            return
        self._reporter.wait_for(QUIET)
        self._quiet = True
        try:
            yield
        finally:
            self._quiet = False
            self._reporter.wait_for(LOUD)

    def submit(self, construction: Any) -> Any:
        """Return what ``verify_construction`` says of an object, which is kept if it is valid."""
        if self._verify is None:
            raise TypeError("submit() needs verify_construction(construction, params) beside it")
        return self._verify(construction)

    def note(self, label: str, text: object) -> None:
        """Add an insight, which later prompts show."""
        self._reporter.note(str(label), str(text))

    def save(self, name: str, data: Any) -> None:
        """Keep bytes, text, or a JSON value or array as an artifact of the program."""
        if not is_file_name(name):
            raise ValueError(f"an artifact needs a plain file name, not {name!r}")
        if not isinstance(data, (bytes, bytearray, str)):
            data = json.dumps(data, default=_as_json)
        self._reporter.tell(artifact=[name, data.encode() if isinstance(data, str) else data])


def _as_json(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"save() takes bytes, text, JSON values or arrays, not {value!r:.60}")
    return value.tolist()


def is_refusal(answer: object) -> bool:
    """Tell whether a check returned False, Python's or NumPy's, in place of raising."""
    return type(answer).__name__ in ("bool", "bool_") and not answer


def is_file_name(name: str) -> bool:
    plain = name.isprintable() and not {"/", "\\"} & set(name)
    return plain and name.strip(".") != "" and len(name) <= 100
