"""The CPU time of each reader of outside text at ten times the usual size, against the usual size.

Each reader gets ordinary input, and then input that repeats one awkward fragment, such as a comment
that is never closed. Linear cost gives a ratio of 10, and quadratic cost 100.
"""

import argparse
import gc
import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count

from cladist.core.errors import EditError, InputError
from cladist.core.evaluation import Evaluation
from cladist.core.models import Reply
from cladist.core.settings import Settings
from cladist.core.settings.rubric import Rubric
from cladist.engine.grading import with_reply
from cladist.evaluate.report import read_report
from cladist.evaluate.sanitizer import Sanitizer
from cladist.propose.model_edit import read_edit
from cladist.sandbox import frames
from cladist.source.blocks import END, START, check_program
from cladist.source.fingerprint import fingerprint
from cladist.source.literals import find_literals, with_values
from cladist.source.traits import traits
from cladist.wire import alphaevolve_pb2 as pb
from cladist.wire.ordering import parse_order
from cladist.wire.paging import parse_filter
from cladist.wire.reading import fill, read_json

USUAL_CHARS = 4_000
MOST_RATIO = 25
_TOO_SHORT_TO_TIME_S = 0.005
_ENOUGH_S = 0.2

Work = Callable[[], object]
Case = Callable[[int], Work]

_SIGNS = {"a.py": "#", "a.c": "//", "a.rs": "//", "a.v": "//", "a.go": "//", "a.txt": "#"}
_CODE = [
    " ",
    "\n",
    "a",
    "a ",
    "a a(",
    "1",
    "1.",
    "(",
    "*",
    "/* ",
    '"',
    '\\"',
    "\\'",
    "'''a",
    "a\\\n",
]
_PROSE = [*_CODE, "`", "```\n", "```a\n", "<", "=======\n", "<think>", "# ... ", "same ", "a.py\n"]
_OUTPUT = [*_CODE, "/a", "/tmp/", "://a:", "\x1b[", "\x1b]", "sk-", "Permission denied: '"]
_ORDINARY = "x{n} = min(x{n}, 0.5) + {n};\n"
_serial = count()


def repeated(unit: str, size: int) -> str:
    """Fill the size with a fragment, in which ``{n}`` counts."""
    copies = size // len(unit.replace("{n}", "0000"))
    return "".join(unit.replace("{n}", f"{1000 + n % 9000}") for n in range(copies))


def block(body: str, sign: str = "#") -> str:
    return f"{sign} {START}\n{body}\n{sign} {END}\n"


def hunk(search: str, replace: str) -> str:
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replace}\n>>>>>>> REPLACE\n"


def program(path: str, unit: str, size: int) -> Work:
    """All that is read from a program between its arrival and its evaluation."""
    half = repeated(unit, size // 2)
    text = half + (half + block("x = 1") if START in unit else block(half, _SIGNS[path]))

    def work() -> None:
        files = {path: text + f"\nv{next(_serial)}"}  # or its fingerprint would be remembered
        traits(files)
        fingerprint(files, loose=True)
        check_program(files)

    return work


def tuning(unit: str, size: int) -> Work:
    files = {"a.py": block("x = 1.5  # tune: 0..2 " + repeated(unit, size))}
    return lambda: with_values(files, dict.fromkeys(find_literals(files), -2.0))


def reply(form: str, unit: str, size: int) -> Work:
    text = repeated(unit, size)
    said = {"prose": text, "hunk": hunk("x = 1", text), "fence": f"```\n{block(text)}```"}[form]
    return partial(read_edit, {"a.py": block("x = 1")}, Reply(said))


def edit(form: str, unit: str, size: int) -> Work:
    """The program grows with the reply."""
    parent = repeated(unit, size) if START in unit else block(repeated(unit, size))
    old = parent.rstrip("\n")
    new = old.replace("x", "y")
    said = {
        "whole hunk": hunk(old, new),
        "missed hunk": hunk(new, old),
        "rewrite": f"```\n{new}\n```",
    }[form]
    return partial(read_edit, {"a.py": parent}, Reply(said))


def grade(unit: str, size: int) -> Work:
    rubrics = [Rubric(name="clear", criteria="It is clear.")]
    return partial(with_reply, Evaluation(metrics={"score": 1.0}), rubrics, repeated(unit, size))


def answer(unit: str, size: int) -> Work:
    text = f"[{repeated(unit, size)}0]".encode()
    return partial(frames.decode, len(text).to_bytes(16, "little") + text)


def report(unit: str, size: int) -> Work:
    text = repeated(unit, size // 10)  # texts past 20,000 characters are cut
    news = [{"note": [f"n{n}", text]} for n in range(10)] + [{"error": text, "done": True}]
    ending = {"report": b"".join(map(frames.encode, news)), "stdout": text.encode(), "stderr": b""}
    ending |= {"code": 0, "wall_s": 1.0, "folder": "/tmp/candidate"}
    return partial(read_report, ending, Sanitizer(Settings()), confined=True)


def request(unit: str, size: int) -> Work:
    file = {"path": "a.py", "content": repeated(unit, 100)}
    body = json.dumps({"content": {"files": [file] * (size // 125)}}).encode()
    return lambda: fill(pb.Program(), read_json(body))


def listing(parse: Callable[[str], object], unit: str, size: int) -> Work:
    return partial(parse, repeated(unit, size // 100))  # the limit is 1,000 characters


def cases() -> Iterator[tuple[str, str, Case]]:
    """Yield the reader, the input's name and its maker. A reader's first input is ordinary."""
    blocks = [block("# x{n}") + "x = 1\n", block("x{n} = 1")]
    marked = ["x = 1.5  # tune: 0..2\n", "1.5 ", "# tune: ", "1.5 # tune: 0..2 ", "1"]
    for path in _SIGNS:
        for unit in [_ORDINARY, *_CODE, *blocks]:
            yield "a program", f"{path} {unit!r}", partial(program, path, unit)
    for unit in [_ORDINARY, *marked]:
        yield "its numbers", repr(unit), partial(tuning, unit)
    for form in ("hunk", "fence", "prose"):
        for unit in [_ORDINARY, *_PROSE]:
            yield "a reply", f"{form} {unit!r}", partial(reply, form, unit)
    for form in ("rewrite", "whole hunk", "missed hunk"):
        for unit in [_ORDINARY, "x\n", "x ", " x{n}\n", *blocks]:
            yield "a reply to a long program", f"{form} {unit!r}", partial(edit, form, unit)
    for unit in ["GRADE clear: 7 - Fine.\n", *_CODE, "GRADE clear:", "GRADE "]:
        yield "a grade", repr(unit), partial(grade, unit)
    for unit in ["0.5,", "[[1]],", "[", '"', "\\", "1", '{"\\u0000":[0,0]},']:
        yield "a candidate's answer", repr(unit), partial(answer, unit)
    for unit in [_ORDINARY, *_OUTPUT]:
        yield "an evaluator's report", repr(unit), partial(report, unit)
    yield "a request's body", repr(_ORDINARY), partial(request, _ORDINARY)
    for parse in (parse_filter, parse_order):
        for unit in ["COMPLETED OR ", "a desc,", " ", "a", '"', "state="]:
            yield "a filter or an order", repr(unit), partial(listing, parse, unit)


def cpu_s(work: Work) -> float:
    """Return the least of up to five timings. A refusal is an answer like any other."""
    timings: list[float] = []
    while len(timings) < 5 and sum(timings) < _ENOUGH_S:
        started = time.process_time()
        with suppress(InputError, EditError, frames.BadFrame):
            work()
        timings.append(time.process_time() - started)
    return min(timings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chars", type=int, default=USUAL_CHARS, help="the usual size")
    parser.add_argument("--only", default="", help="part of the names of the inputs to try")
    options = parser.parse_args()
    gc.disable()  # its pauses come at fixed counts of objects, and so fall on the larger size
    ratios: dict[str, list[float]] = {}
    faults = 0
    for reader, name, case in cases():
        if options.only not in f"{reader} {name}":
            continue
        cpu_s(case(200))  # imports and compiled patterns
        usual, large = cpu_s(case(options.chars)), cpu_s(case(10 * options.chars))
        gc.collect()
        if large > _TOO_SHORT_TO_TIME_S or reader not in ratios:
            ratios.setdefault(reader, []).append(large / usual)
        if large > _TOO_SHORT_TO_TIME_S and large > MOST_RATIO * usual:
            print(f"{reader}, {name}: {usual * 1e3:.1f} ms, then {large * 1e3:.0f} ms", flush=True)
            faults += 1
    print("| Reader | Ordinary input | Worst input |\n|---|---|---|")
    for reader, found in ratios.items():
        print(f"| {reader.capitalize()} | {found[0]:.1f} | {max(found):.1f} |")
    if faults:
        raise SystemExit(f"{faults} inputs cost over {MOST_RATIO} times as much.")


if __name__ == "__main__":
    main()
