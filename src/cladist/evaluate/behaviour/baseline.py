"""What the original does, and which parts of that differ from one of its runs to the next."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from cladist.evaluate.behaviour.compare import ORDER, Comparer, Difference, Record, show
from cladist.evaluate.behaviour.observer import Case, Observation

OUTPUT = "the benchmark's output"
INNER = "*"
"""Ends the name of a function that the repository's own code called."""


@dataclass(frozen=True, slots=True)
class Mismatch:
    difference: Difference
    function: str = ""
    call: str = ""
    case: Case | None = None

    def __str__(self) -> str:
        text = f"for {self.call}, {self.difference}" if self.call else str(self.difference)
        return f"{text[0].upper()}{text[1:]}."


class Noise:
    """By function, the kinds of difference that the original shows against itself."""

    def __init__(self) -> None:
        self.kinds: defaultdict[str, set[str]] = defaultdict(set)

    def learn(self, mismatches: Iterator[Mismatch]) -> None:
        for each in list(mismatches):
            self.kinds[each.function.rstrip(INNER)].add(each.difference.kind)

    def without(self, mismatches: Iterator[Mismatch]) -> Iterator[Mismatch]:
        for each in mismatches:
            known, kind = self.kinds[each.function.rstrip(INNER)], each.difference.kind
            if kind.endswith(",") and any(it.startswith(kind) for it in known):
                continue  # a line's layout follows the number in it that varies
            # Two lists that were drawn at random may also differ in their order alone.
            if not (kind.startswith(tuple(known)) or f"{kind.removesuffix(ORDER)}[]" in known):
                yield each


def short_name(function: str) -> str:
    return function.rstrip(INNER).rpartition(":")[2]


@dataclass(slots=True)
class OriginalRun:
    """One command's run of the original."""

    seen: Observation
    comparer: Comparer
    has_effects: bool
    """Whether its output and its files are answers."""
    recorded: bool = True
    inputs: Sequence[Case] = ()
    others: list[Observation] = field(default_factory=list)

    @property
    def wanted(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for call in self.seen.calls:
            found[call["function"]].append(call["ordinal"])
        return dict(found)

    def pairs(self, other: Observation, *, inner: bool = True) -> Iterator[tuple[Record, Record]]:
        """Yield the calls that both runs made, with the same arguments."""
        by_turn = defaultdict(list)
        for call in self.seen.calls:
            if inner or not call["function"].endswith(INNER):
                by_turn[call["function"], call["ordinal"]].append(call)
        for call in other.calls:
            for known in by_turn.get((call["function"], call["ordinal"]), ()):
                if self.comparer.agree(known["arguments"], call["arguments"]):
                    yield known, call
                    break

    def mismatches(self, other: Observation, *, inner: bool = True) -> Iterator[Mismatch]:
        """Yield those of the calls, the shortest input first, and then the command's own."""
        found = [
            Mismatch(it, old["function"], f"{short_name(old['function'])}({_arguments(old)})")
            for old, new in self.pairs(other, inner=inner)
            for it in self.comparer.calls(old, new)
        ]
        yield from sorted(found, key=lambda each: len(each.call))
        made = {call["function"] for call in other.calls}
        for name in {it["function"] for it in self.seen.calls if it.get("direct")} - made:
            if "." not in short_name(name) or not made:  # a property may become an attribute
                yield Mismatch(Difference("called", f"{short_name(name)}", *_CALLED), name)
        if self.has_effects:
            yield from map(Mismatch, self._effects(other))

    def _effects(self, other: Observation) -> Iterator[Difference]:
        outputs, files = [it.output for it in self.others], [it.files for it in self.others]
        yield from self.comparer.texts(self.seen.output, other.output, OUTPUT, outputs)
        yield from self.comparer.files(self.seen.files, other.files, files)


_CALLED = ["", "exact", "called"], ["", "exact", "never reached"]


def _arguments(call: Record) -> str:
    return ", ".join(map(show, call["arguments"]))


@dataclass(frozen=True, slots=True)
class Questions:
    """Inputs to ask again, with the original's answers."""

    cases: list[Case]
    answers: list[Record]
    comparer: Comparer

    def mismatches(self, answers: Sequence[Record]) -> Iterator[Mismatch]:
        """Yield the smallest input first."""
        found = []
        for at, (case, old) in enumerate(zip(self.cases, self.answers, strict=False)):
            if at > len(answers):
                break
            new = answers[at] if at < len(answers) else {"raised": ["a crash", None]}
            comparer = replace(self.comparer, any_number=case["role"] != "recorded")
            call = f"{case['address'][1]}({case['shown']})"
            if "arguments" in old:
                found += [
                    Mismatch(it, case["function"], call, case) for it in comparer.calls(old, new)
                ]
        return iter(sorted(found, key=lambda each: len(each.case["data"]) if each.case else 0))
