"""What a model is told where the result is a construction. It never sees an object itself."""

from cladist.core.attempts import Brief
from cladist.core.constructions import Standing, key_of, label_of, size_of
from cladist.core.task import Task
from cladist.problems.records import among
from cladist.propose.prompt_parts import section

_RULES = """\
The result of this run is the best valid construction that any program ever produces. The \
strongest programs search, and build on the best so far. To be handed it, define this function in \
the evolve block, with any of these parameters, but always with `submit`. It is then the only \
function that is called.

```python
def improve(params, best, others, seed, seconds, submit): ...
```

- `params` is a dict of the parameters. `best` is the best construction so far, as plain lists and \
dicts, or None.
- `others` is a list of `{{"params": ..., "construction": ...}}`: the best of neighbouring sizes, \
which you can adapt, and a few good different ones of this size. It may be empty.
- `seed` is new each time, and `seconds` is your allowance, about {seconds:.3g}, on one core. Use \
most of it, and watch the clock.
- `submit(construction)` verifies an object exactly as it is, and keeps it at once. It returns the \
score, or None if it is invalid. It is slow beside your own arithmetic, so call it for each new \
best of your own, even one that is worse than `best`. It takes NumPy arrays too.

A program scores the best that it submits. Handing back an object that it was given earns nothing. \
A program that gains is run again and again at no cost, on the new best and with new seeds, so \
mix changes to the given objects with fresh starts. Use the libraries and the compiler that the \
machine has."""
_SWEEP = """\
One program serves every size: {sizes}. It is scored at the size above, and then run at the \
others, so read the size from `params`."""
_MOST_ROWS = 60


def construction_rules(task: Task) -> str:
    is_python = next(iter(task.files), "").endswith(".py")
    if not (task.constructs and task.settings.evaluation.improve and is_python):
        return ""
    rules = _RULES.format(seconds=task.settings.evaluation.allowance_s)
    sizes = task.sizes and f"from {label_of(task.sizes[0])} to {label_of(task.sizes[-1])}"
    return section("Constructions", [rules, _SWEEP.format(sizes=sizes) if sizes else ""])


def best_so_far(task: Task, brief: Brief) -> str:
    """Describe the best object, and in a sweep give a line to each size."""
    home, bests = task.settings.params, {key_of(it.size): it for it in brief.constructions}
    lines = []
    if own := bests.get(key_of({})):
        origin = "The search began with it" if own.given else f"Program {own.program} found it"
        lines += [f"It scores {_scored(task, own)}. {origin}.", own.summary]
    for size in task.sizes[:: 1 + len(task.sizes) // _MOST_ROWS]:
        if best := bests.get(key_of(size_of(size, home))):
            finder = "the start" if best.given else f"program {best.program}"
            lines.append(f"- {label_of(size)}: {_scored(task, best)}, from {finder}")
    if not task.sizes and (others := [label_of(it.size) for it in bests.values() if it.size]):
        lines.append(f"`others` also holds an object with {' and one with '.join(others[:4])}.")
    if lines and not task.settings.serial:  # a serial run must not depend on the clock
        limit = task.settings.budget.max_duration
        of = f" of its {limit / 60:.3g}" if limit else ""
        lines.append(f"The run has used {brief.elapsed_s / 60:.2g}{of} minutes.")
    return section("The best construction so far", lines, "\n")


def _scored(task: Task, best: Standing) -> str:
    record = among(task.records, {**task.settings.params, **best.size})
    if record is None or record.measured_on:
        return f"{best.score:.12g}"
    return f"{best.score:.12g} (the record is {record.score}: {record.against(best.score)})"
