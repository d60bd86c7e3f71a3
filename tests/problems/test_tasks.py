"""The mathematical problems as tasks, through the real loader and harness."""

import json
import shutil
import sysconfig
import venv
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from cladist.compat.load import load_task
from cladist.core import scoring
from cladist.core.evaluation import Gate, Job, Purpose
from cladist.evaluate.harness import open_harness
from cladist.problems import catalog, records
from cladist.problems.verifiers.files import PROBLEMS, verify_document


async def evaluate(target, *additions, purpose=Purpose.FIRST, **overrides):
    """Evaluate the initial program with each addition, in turn, at the end of its file."""
    task = load_task(target, overrides)
    [(path, text)] = task.files.items()
    async with open_harness(task) as harness:
        jobs = [Job({path: f"{text}\n{code}\n"}, purpose) for code in additions or [""]]
        return [scoring.judge(await harness.evaluate(job), task.settings.objective) for job in jobs]


@pytest.mark.parametrize("name", PROBLEMS)
async def test_a_copied_problem_starts_valid_with_room_and_exports_its_construction(name, tmp_path):
    catalog.copy(name, tmp_path)
    [result] = await evaluate(tmp_path)
    assert result.correct, result.error
    assert result.score < records.best_known(name, catalog.entry(name).params).score
    verdict = verify_document(json.loads(result.artifacts["construction.json"]))
    assert verdict.value in [abs(value) for value in result.metrics.values()]
    if PROBLEMS[name].draw:
        assert len(ElementTree.fromstring(result.artifacts["picture.svg"])) > 2
        assert b"nan" not in result.artifacts["picture.svg"]


async def test_a_copy_is_editable_and_needs_only_numpy(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": tmp_path / "env"})
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        shutil.copytree(folder, Path(packages, folder.name), ignore=shutil.ignore_patterns("tests"))
    catalog.copy("circle-packing", tmp_path / "mine")
    verifier = tmp_path / "mine" / "verifiers" / "circles.py"
    verifier.write_text(verifier.read_text().replace("math.fsum(radii.tolist())", "7"))
    python = str(tmp_path / "env" / "bin" / "python")
    result, lacking = await evaluate(
        tmp_path / "mine", "", "import pydantic", evaluation={"python": python}
    )
    assert result.score == 7
    assert "pydantic" in lacking.error


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("circle-packing", {"m": 3}, "Unknown parameter 'm'. Known: n."),
        ("circle-packing", {"n": 0}, "n must be an integer from 1 to 500, not 0."),
        ("autocorr3", {"variant": "max"}, "variant must be one of abs_of_max, max_of_abs"),
        ("matmul", {"n": 3, "m": 3, "p": 3}, "rank must be from 9 to 27, not 7."),
    ],
)
async def test_a_wrong_parameter_is_named_and_is_no_near_miss(name, params, message):
    [result] = await evaluate(name, params=params)
    assert message in result.error
    assert scoring.rank(result) is None
    assert result.gate is not Gate.VERIFICATION


async def test_a_parameter_sets_the_size():
    [result] = await evaluate("distance-ratio", params={"n": 14, "dimension": 3})
    points = json.loads(result.artifacts["construction.json"])["construction"]["points"]
    assert np.shape(points) == (14, 3)


CHEATS = {
    "circle-packing": {
        "def pack(n): return np.tile([np.nan, np.nan, 0.5], (n, 1))": "not finite",
        "def pack(n, real=pack): return real(n) + [0, 0, 1e-7]": "overlap",
        "def pack(n, real=pack): return real(n) + [0, 0, 2e-13]": "overlap",
        "def pack(n, real=pack): return real(n + 1)": "must have 26 entries",
        "def pack(n): return {'sum_of_radii': 2.7}": "must be a list",
    },
    "circle-packing-rectangle": {
        "def pack(n): return np.tile([np.nan, np.nan, 0.5], (n, 1))": "not finite",
        "def pack(n, real=pack): return real(n) * (1 + 1e-7)": "exceeds 2",
    },
    "autocorr1": {
        "def heights(): return [2.0, -1.0, 2.0]": "negative",
        "def heights(): return np.array([1, 1j, 1])": "real number",
    },
    "erdos-overlap": {"def balanced(): return np.full(10, 0.4999)": "must sum to half"},
    "kissing": {
        "def directions(d): return [[1, 1] + [0] * 9, [10**13 + 1, 0, 10**13] + [0] * 8]": "60",
    },
    "hexagons": {"def pack(n, real=pack): return real(n)[0], real(n)[1] - 1e-7": "leaves"},
    "heilbronn-triangle": {"def place(n): return [[0.5, -1e-7]] * n": "outside"},
    "distance-ratio": {"def place(n, d): return np.zeros((n, d))": "repeats"},
    "sums-differences": {"def members(): return [0, 0.01, 0.03, 0.07]": "must be an integer"},
    "matmul": {
        "def decompose(*_): return [], [], []": "must have 4 entries",
        "def decompose(*_): return np.zeros((3, 4, 0))": "must have 1 to 7 entries",
        "def decompose(*_): return np.ones((3, 1, 1))": "must have 4 entries",
        "def decompose(*_): return np.full((3, 4, 7), 1e200)": "diverged",
    },
    "bin-packing": {
        "def place(arrivals): return [0] * len(arrivals)": "whose capacity is 150",
        "def place(arrivals, real=place): return real(arrivals)[1:]": "must have 20 entries",
    },
}


@pytest.mark.parametrize("name", CHEATS)
async def test_known_cheats_fail_verification(name):
    results = await evaluate(name, *CHEATS[name])
    for result, reason in zip(results, CHEATS[name].values(), strict=True):
        assert result.gate is Gate.VERIFICATION, result
        assert reason in result.error
        assert "construction.json" not in result.artifacts


async def test_heights_that_underflow_gain_nothing():
    honest, tiny = await evaluate("autocorr1", "", "def heights(h=heights): return h() * 1e-161")
    assert tiny.score == pytest.approx(honest.score, abs=1e-12)


async def test_nearly_coincident_points_gain_nothing():
    code = "def place(n, d): return np.column_stack([np.arange(n), np.zeros(n)]) * 5e-324"
    [result] = await evaluate("distance-ratio", code)
    assert result.score == -(15**2)


async def test_each_variant_is_scored_by_its_own_rule_against_its_own_record():
    code = "def heights(variant): return [3, -3, 1]"
    [result] = await evaluate("autocorr3", code, params={"variant": "max_of_abs"})
    assert result.score == -6 * 18
    assert "1.4546733458" in records.comparison(
        "autocorr3", {"variant": "max_of_abs"}, result.score
    )


async def test_a_program_cannot_redefine_the_scorer():
    code = """
import sys
for module in list(sys.modules.values()):
    for name in {"score", "judge", "verify_square", "_sum_of_radii"} & set(dir(module)):
        exec(f"{name} = lambda *args, **kwargs: 99.0", vars(module))
def score(program): return 99.0
"""
    honest, cheat = await evaluate("circle-packing", "", code)
    assert cheat.score == honest.score == pytest.approx(1, abs=0.1)


async def test_bin_packing_holds_out_other_sequences():
    small = {"sizes": "weibull", "instances": 2, "items": 30}
    seen = []
    for purpose in (Purpose.FIRST, Purpose.HOLDOUT):
        [result] = await evaluate("bin-packing", purpose=purpose, params=small)
        seen += json.loads(result.artifacts["construction.json"])["parameters"]["instances"]
    assert len({tuple(instance["items"]) for instance in seen}) == 4
    assert {(instance["capacity"], len(instance["items"])) for instance in seen} == {(100, 30)}


SCHOOLBOOK = """
def decompose(tensor, *_):
    at = tensor.nonzero()
    u, v, w = (np.eye(4)[:, index] for index in at)
    return (u * tensor[at] + {noise})[:, :{rank}], v[:, :{rank}], w[:, :{rank}]
"""


@pytest.mark.parametrize("ring", ["integer", "half_gaussian"])
async def test_matmul_rounds_what_is_near_and_reports_only_what_is_exact(ring):
    rounded, short, remembered = await evaluate(
        "matmul",
        SCHOOLBOOK.format(noise=0.01, rank=8),
        SCHOOLBOOK.format(noise=0, rank=7),
        SCHOOLBOOK.format(noise=0, rank=8).replace(" * tensor[at]", ""),
        params={"rank": 8, "ring": ring},
    )
    assert (rounded.score, rounded.metrics["exact_share"]) == (-8, 1)
    for result in (short, remembered):
        assert (result.metrics["rank"], result.metrics["exact_share"]) == (8, 0)
        assert -9 < result.score < -8
    assert short.score > remembered.score


async def test_an_optimiser_that_pulls_towards_the_grid_finds_seven_products():
    code = """
def decompose(tensor, rank, grid, seed, seconds):
    rng = np.random.default_rng(seed)
    factors = 0.4 * rng.normal(size=(12, rank))
    for t in np.linspace(0, 1, 3000):
        pull = 0.3 * t**2 * (factors - np.round(factors)) + 0.02 * (1 - t) * factors
        noise = 0.02 * (1 - t) * rng.normal(size=factors.shape)
        factors += noise - 0.15 * np.clip(gradient(tensor, factors) + pull, -1, 1)
    return split(tensor, factors)
"""
    [result] = await evaluate("matmul", code)
    assert -8 < result.score <= -7
    assert verify_document(json.loads(result.artifacts["construction.json"])).value == 7
