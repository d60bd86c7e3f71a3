"""Experiments written straight into a store, and a dashboard to look at them."""

from contextlib import contextmanager
from dataclasses import dataclass

from cladist.core.attempts import AGENT, Advice, Note, Plan, Proposal, Rejected, ToolStep
from cladist.core.evaluation import Evaluation, Gate, Insight
from cladist.core.experiment import Confirmation, Gain, Review, State, Stop
from cladist.core.models import Call, Prompt, Reply, ToolCall, ToolResult
from cladist.core.policy import FULL
from cladist.core.scoring import failure
from cladist.core.task import Task
from cladist.store import results
from tests.runs import ae_process

VIEWS = ("", "/programs", "/lineage", "/population", "/spend", "/failures")
DONE = Stop(State.COMPLETED, "max_programs")
CRASH = failure(Gate.EVALUATION, "It crashed.")


def files(value):
    return {"main.py": f"# EVOLVE-BLOCK-START\nVALUE = {value!r}\n# EVOLVE-BLOCK-END\n"}


def scored(score, **more):
    return Evaluation({"score": score, **more})


class Making:
    def __init__(self, records):
        self.records = records

    def attempt(self, result, parent=0, text="A change", *, code=None, plan=None, reply=None):
        """Store an evaluation, a rejection or advice, after one paid call, or else as a trial."""
        records, number = self.records, self.records.experiment().attempts
        plan = plan or Plan("edit", parent, model="small", detail={"operator": "diff"})
        trial = plan.model is None
        assert records.attempts.reserve(number, plan, trial=trial)
        reply = reply or Reply("A reply.", "stop", 70, 30, 0, 0.25)
        if not trial:
            call = Call(number, "edit", plan.model, Prompt(text, (text,)), reply)
            records.steps.save_call(call, 0)
        if not isinstance(result, Evaluation):
            records.attempts.record(number, result, trial=trial)
            return
        records.attempts.record(number, Proposal(code or files(number), text), trial=trial)
        with records.scope.change() as change:
            results.accept(change, change.attempt(number), result)


@contextmanager
def making(store, name, first, *, title="A task", code=None, stop=DONE, task=(), **options):
    """``task`` has further fields of the task."""
    code = code or files(0)
    made = Task.model_validate({"name": title, "files": code, **dict(task)})
    records = store.create(made, nickname=name, **{"policy": FULL} | options)
    with records.scope.change() as change:
        change.set(review=Review.NONE)  # no engine is there to review the leaders
    records.attempts.add(Proposal(code, "The initial program"), first)
    records.claim()
    records.start("start", list(State))
    yield Making(records)
    if stop:
        records.stop(stop)
    records.release()


def climb(store, name="climb", **options):
    """The winner is 6, by way of 1 and 4. Two programs crash alike, and one reply is refused."""
    with making(store, name, scored(10, speed=5), **options) as it:
        it.attempt(scored(12, speed=4), 0, "Sort the items first")
        it.attempt(failure(Gate.EVALUATION, "Index 3 is out of range."), 1)
        it.attempt(scored(11, speed=9), 1, "Cache the lookups")
        large = Plan("edit", 1, model="large", detail={"operator": "rewrite"})
        it.attempt(scored(15, speed=2), text="Use a heap", plan=large)
        it.attempt(failure(Gate.EVALUATION, "Index 41 is out of range."), 4)
        two = files(6) | {"lib/extra.py": "EXTRA = 1\n"}
        it.attempt(scored(20, speed=3), 4, "Prune the heap", code=two)
        it.attempt(Rejected("no_edit", "The reply has no edit."), 6)
        it.records.save_confirmation(Confirmation(6, Gain(10, 19, 8, 10, 6, held_out=True)))
    return it.records


def trap(kind):
    """Return text that would leave any element, attribute, comment, fence or cell that held it."""
    return (
        f"={kind}\"'--></title></textarea></pre></style></svg>`` ```|"
        "<img src=/sprung class=sprung><script>window.sprung=1</script>\x1b[31m\u202e{{7*7}}"
    )


PICTURE = (
    b'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40" onload="window.sprung=1">'
    b'<script>window.sprung=1</script><image href="/sprung" width="9" height="9"/></svg>'
)


def planted(store):
    """Put a trap into every kind of text."""
    metric, path = trap("metric"), f"{trap('path')}.py".replace("/", "")
    stop = Stop(State.FAILED, "model_refused", trap("message"))
    first = Evaluation({metric: 1.0})
    with making(
        store,
        "planted",
        first,
        title=trap("title"),
        code={path: "x\n"},
        stop=stop,
        task={"settings": {"params": {"n": trap("parameter")}}},
    ) as it:
        result = Evaluation(
            {metric: 2.0, trap("second"): 1.0},
            instances={trap("instance"): 1.0},
            insights=(Insight(trap("label"), trap("insight")),),
            artifacts={"picture.svg": PICTURE, trap("artifact"): b"<script></script>"},
        )
        it.attempt(
            result,
            text=trap("description"),
            code={path: f"# {trap('code')}\n```\n"},
            plan=Plan("edit", 0, model=trap("model")),
            reply=Reply(trap("reply")),
        )
        it.attempt(failure(Gate.VERIFICATION, trap("error")), 1)
        it.attempt(Rejected("not_found", trap("refusal")), 1)
        it.attempt(Advice((Note("idea", trap("idea")),)), plan=Plan("plan", 1, model="small"))
        it.records.add_hint(trap("hint"))
        asked = Reply(trap("thought"), tool_calls=(ToolCall("1", trap("tool"), trap("arguments")),))
        it.attempt(Advice(()), plan=Plan(AGENT, 1, model="small"), reply=asked)
        it.records.steps.save_tool(5, 1, ToolStep(ToolResult("1", "run", trap("output")), {}, 1))
    return it.records


@dataclass
class Served:
    url: str
    link: str


@contextmanager
def dashboard(*arguments, port=0, **options):
    with ae_process(*arguments, "dashboard", "--port", port, **options) as process:
        link = process.stdout.readline().strip()
        assert link, process.stderr.read()
        yield Served(link.partition("/sign-in")[0], link)
