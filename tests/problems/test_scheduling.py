import runpy

import numpy as np
import pytest
import pytest_asyncio

from cladist.core.errors import InputError
from cladist.core.evaluation import Gate, Purpose
from cladist.problems import catalog
from tests.problems.engineering import feedback, opened

on_one_loop = pytest.mark.asyncio(loop_scope="module")
simulator = runpy.run_path(str(catalog.folder("cluster-scheduling") / "simulator.py"))
simulate, Workload = simulator["simulate"], simulator["Workload"]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def evaluate():
    async with opened("cluster-scheduling", params={"traces": 12}) as evaluate:
        yield evaluate


def returning(expression):
    return "-(cpu_left + memory_left)", expression


def small_workload():
    return simulator["workload"](simulator["USUAL_MIX"], [7], traces=3, jobs=200, machines=4)


def one_job_at_a_time(work, trace, heuristic):
    """Return the share of each resource in use at each step, worked out the slow way."""
    running, used = [], []
    for step, need in enumerate(work.needs[:, :, trace]):
        running = [job for job in running if job[0] > step]
        free = work.capacity.T.copy()
        for _, machine, held in running:
            free[machine] -= held
        offers = {
            machine: np.concatenate([need, room, work.capacity[:, machine]])[:, None]
            for machine, room in enumerate(free)
            if (room >= need).all()
        }
        if offers:
            machine = max(offers, key=lambda machine: heuristic(offers[machine])[0])
            running.append((step + work.durations[step, trace], machine, need))
        used.append(sum(held for _, _, held in running) / work.capacity.sum(axis=1))
    return used


@pytest.mark.parametrize(
    "heuristic",
    [
        simulator["first_fit"],
        simulator["best_fit"],
        lambda offers: np.full(offers.shape[1], -np.inf),
        lambda offers: np.where(offers[2] < 20, np.inf, -np.inf),
    ],
)
def test_lockstep_makes_the_legal_placements_of_a_plain_simulation(heuristic):
    work = small_workload()
    used = np.array([one_job_at_a_time(work, trace, heuristic) for trace in range(3)])
    assert simulate(work, heuristic).utilisation == pytest.approx(100 * used[:, 80:].mean())


def test_what_a_heuristic_sees_does_not_depend_on_later_jobs_or_on_durations_to_come():
    def seen(work):
        calls = []
        simulate(work, lambda offers: calls.append(offers.tolist()) or offers[2])
        return calls

    work, changed = small_workload(), small_workload()
    changed.needs[10:] = 1
    changed.durations[9:] = 1
    assert seen(work)[:10] == seen(changed)[:10]
    assert seen(work)[10] != seen(changed)[10]


def test_memory_on_a_machine_with_no_free_core_is_stranded():
    work = Workload(np.array([[4.0], [16.0]]), np.array([[[4.0], [4.0]]]), np.array([[5]]))
    usage = simulate(work, simulator["first_fit"])
    assert (usage.utilisation, usage.stranded) == (62.5, 37.5)


@on_one_loop
async def test_the_start_is_best_fit_and_stands_beside_the_baselines_on_unseen_traces(evaluate):
    first, again = await evaluate(), await evaluate(seed=1)
    held_out = (await evaluate(purpose=Purpose.HOLDOUT)).metrics
    assert first.metrics == again.metrics
    assert f"best fit: utilisation {first.metrics['utilisation']:.2f}" in feedback(first)
    assert held_out["utilisation"] != first.metrics["utilisation"]
    for name in ("utilisation", "stranded", "utilisation_second_mix", "stranded_second_mix"):
        assert held_out[name] == held_out[f"best_fit_{name}"] != held_out[f"first_fit_{name}"]


@on_one_loop
async def test_balancing_the_two_resources_beats_best_fit_on_unseen_traces(evaluate):
    held_out = (await evaluate(returning("-abs(cpu_left - memory_left)"), Purpose.HOLDOUT)).metrics
    assert held_out["utilisation"] > held_out["best_fit_utilisation"] + 1


@on_one_loop
@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("np.where(cpu == 12, np.nan, cpu)", "is NaN"),
        ("cpu[:1]", "one number for each"),
        ("100.0", "one number for each"),
        ("None", "one number for each"),
    ],
)
async def test_ratings_that_are_not_one_number_a_pair_fail(evaluate, expression, reason):
    result = await evaluate(returning(expression))
    assert result.gate is Gate.VERIFICATION
    assert reason in feedback(result)


@on_one_loop
async def test_changing_the_inputs_or_numpy_does_not_move_the_score(evaluate):
    tampering = "free_cpu[:] = 999; cpu[:] = 0; np.mean = lambda *_, **__: 0.0\n    return -("
    assert (await evaluate(("return -(", tampering))).metrics == (await evaluate()).metrics


async def test_a_wrong_size_is_named():
    with pytest.raises(InputError, match="machines must be"):
        async with opened("cluster-scheduling", params={"machines": 0}):
            pass
