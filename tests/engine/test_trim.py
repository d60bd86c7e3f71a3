"""Trimming and the verdict, against simulated timing noise."""

from dataclasses import dataclass
from itertools import count
from random import Random

from cladist.core.attempts import Plan
from cladist.core.evaluation import Evaluation, Gate
from cladist.core.experiment import Confirmation, Gain, Phase
from cladist.engine.confirm import Confirmer
from cladist.engine.trim import Trimmer
from tests.evaluate.tasks import make_task

GAP = "pass\n" * 3


@dataclass
class Program:
    number: int
    files: dict
    evaluation: Evaluation
    description = ""
    noise = 0.1
    led = True
    plan = Plan("edit")
    phase = Phase.COMPLETED


class World:
    """Stands in for the records and the workers. A program's speed follows from its lines."""

    def __init__(self, seed, noise):
        self.history = self.attempts = self
        self.programs, self._rng, self._noise = [], Random(seed), noise

    async def run(self, function, *arguments, **options):
        return function(*arguments, **options)

    def entry(self, number):
        return self.programs[number]

    def artifacts(self, number):
        return {}

    def find(self, origin, files):
        return None

    def add(self, proposal, **_):
        return self.store(proposal.files).number

    def store(self, files):
        self.programs.append(Program(len(self.programs), files, self._evaluate(files)))
        return self.programs[-1]

    def write(self, *lines):
        body = GAP.join(f"{line}\n" for line in lines)
        return self.store({"a.py": f"# EVOLVE-BLOCK-START\n{body}# EVOLVE-BLOCK-END\n"})

    async def measure(self, entry, purpose, seed):
        return self._evaluate(entry.files)

    def _evaluate(self, files):
        text = files["a.py"]
        if "fast" in text and "needed" not in text:
            return Evaluation(gate=Gate.VERIFICATION, passed=0.5)
        speed = (1 + ("fast" in text) + 0.3 * ("quick" in text)) * self._rng.gauss(1, self._noise)
        return Evaluation({"speed": speed}, score=speed)

    async def outcome(self, number):
        return self.programs[number]

    def confirmer(self):
        return Confirmer(self.programs[0], self.measure, count(), held_out=False)


async def trimmed(world, folder, *lines):
    initial = world.write(*(f"old{number}" for number in range(len(lines))))
    task = make_task(folder, files=initial.files)
    winner = world.write(*lines)
    first = Confirmation(winner.number, Gain(1, 2.3, 1.2, 1.4, 6, held_out=False))
    confirmation = await Trimmer(task, world, world.confirmer(), world.outcome).improve(first)
    return set(world.entry(confirmation.winner).files["a.py"].split("\n")) & set(lines)


async def test_edits_that_matter_stay_and_most_others_go_despite_noise(tmp_path):
    edits = ("needed", "idle", "fast", "quick", "unused")
    results = [await trimmed(World(seed, 0.02), tmp_path, *edits) for seed in range(20)]

    assert all(kept >= {"needed", "fast", "quick"} for kept in results)
    assert sum(len(kept) == 3 for kept in results) >= 15


async def test_an_import_stays_while_its_use_does_even_if_no_test_reaches_it(tmp_path):
    edits = ("import rare", "needed", "import idle", "fast or rare.path()")

    assert await trimmed(World(0, 0), tmp_path, *edits) == set(edits) - {"import idle"}


async def test_a_lucky_timing_is_no_gain():
    winners = []
    for seed in range(50):
        world = World(seed, 0.1)
        world.write("same")
        lucky = max((world.write("same") for _ in range(20)), key=lambda it: it.evaluation.score)
        winners.append((await world.confirmer().confirm([lucky])).winner)

    assert winners.count(None) >= 49
