"""Other tools' tasks, each run in the real harness without its tool."""

import pytest

from cladist.compat.load import load_task
from cladist.compat.lone_script import script_task
from cladist.core.errors import InputError
from cladist.core.evaluation import Gate
from cladist.core.settings import Settings
from tests.tasks.folders import BLOCK, edited, evaluate, load, told, write

CONFIG = """\ufeffmax_iterations: 5000\r
diff_based_evolution: false\r
random_seed: 5\r
llm:\r
  api_base: http://127.0.0.1:9/v1\r
  api_key: sk-secret\r
  models: [{name: costly}]\r
prompt:\r
  system_message: Raise the value.\r
database:\r
  num_islands: 3\r
  population_size: 50\r
  feature_dimensions: [complexity, size]\r
evaluator:\r
  timeout: 44\r
  parallel_evaluations: 1\r
  cascade_thresholds: [1.0]\r
"""
CASCADE = """
import runpy
from openevolve.evaluation_result import EvaluationResult

def validate(circles, radii):
    raise SystemExit("no hook of ours")

def evaluate(path):
    return {"combined_score": 100}

def evaluate_stage1(path):
    return {"combined_score": runpy.run_path(path)["VALUE"], "size": 3}

def evaluate_stage2(path):
    value = runpy.run_path(path)["VALUE"]
    return EvaluationResult({"combined_score": value * 10}, {"hint": "go higher"})
"""
OPENEVOLVE = {"initial_program.py": BLOCK, "evaluator.py": CASCADE, "config.yaml": CONFIG}


def test_an_imported_config_shapes_the_task_but_spends_nothing(tmp_path):
    task = load(tmp_path, OPENEVOLVE | {"best_program.py": BLOCK})
    settings = task.settings
    assert (list(task.files), task.problem) == (["initial_program.py"], "Raise the value.")
    assert (settings.seed, settings.workers, settings.evaluation.timeout) == (5, 1, 44)
    assert (settings.search.islands, settings.search.features) == (3, ("size",))
    assert settings.prompt.edit_format == "rewrite"
    assert (settings.models, settings.base_url, settings.budget) == ((), None, Settings().budget)
    assert "OpenEvolve" in task.notices[0]
    assert "max_iterations, llm, database.population_size" in task.notices[1]
    assert "sk-secret" not in task.model_dump_json()


def test_our_own_files_lie_over_an_imported_config(tmp_path):
    ours = {"cladist.toml": "evaluation.timeout = 9", "problem.md": "Ours."}
    task = load(tmp_path, OPENEVOLVE | ours)
    assert (task.settings.evaluation.timeout, task.settings.seed, task.problem) == (9, 5, "Ours.")


def test_a_config_given_as_the_task_is_the_one_used(tmp_path):
    write(tmp_path, OPENEVOLVE | {"a_phase.yaml": "prompt: {system_message: Go on.}"})
    assert "a_phase.yaml" in load_task(tmp_path, {}).notices[1]
    assert load_task(tmp_path / "a_phase.yaml", {}).problem == "Go on."


def test_a_broken_config_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"config\.yaml is not valid YAML"):
        load(tmp_path, OPENEVOLVE | {"config.yaml": "llm: [unclosed"})


async def test_a_cascade_keeps_its_meaning_and_its_artifacts(tmp_path):
    task = load(tmp_path, OPENEVOLVE)
    passing, stopped = await evaluate(task, edited(task, "1.5", "0.5"))
    assert passing.metrics == {"combined_score": 15, "size": 3}
    assert "hint: go higher" in told(passing)
    assert (stopped.score, stopped.stages_left) == (0.5, 1)


async def test_a_cascade_that_is_turned_off_is_not_run(tmp_path):
    task = load(tmp_path, OPENEVOLVE | {"config.yaml": "evaluator: {cascade_evaluation: false}"})
    assert (await evaluate(task))[0].score == 100


SKY_EVALUATOR = """
import importlib, os, sys
from skydiscover.evaluation.evaluation_result import EvaluationResult
from weights import WEIGHT

async def evaluate(path, bonus=0):
    sys.path.append(os.path.dirname(path))
    try:
        value = importlib.import_module(os.path.basename(path)[:-3]).VALUE
    except Exception as error:
        return {"combined_score": 0.0, "error": str(error), "artifacts": {"stage": "import"}}
    offset = float(open("offset.txt").read())
    return EvaluationResult.from_dict({"combined_score": value * WEIGHT + offset + bonus})
"""


async def test_a_nested_evaluator_scores_the_candidate_and_its_caught_errors_fail(tmp_path):
    files = {"evaluator/evaluator.py": SKY_EVALUATOR, "evaluator/weights.py": "WEIGHT = -2"}
    files |= {"initial_program.py": BLOCK, "offset.txt": "0.25"}
    task = load(tmp_path, files, params={"bonus": -1})
    programs = [edited(task, "1.5", new) for new in ("2", "1 / 0", "1; import absent_package")]
    first, second, broken, lacking = await evaluate(task, *programs)
    assert "SkyDiscover" in task.notices[0]
    assert (first.score, second.score) == (-3.75, -4.75)
    assert broken.gate is Gate.VERIFICATION
    assert "division by zero" in told(broken)
    assert "stage: import" in told(broken)
    assert lacking.gate is Gate.EVALUATION


async def test_an_initial_program_that_the_evaluator_imports_stays_the_baseline(tmp_path):
    evaluator = """
import runpy, initial_program
def evaluate(path):
    return {"combined_score": runpy.run_path(path)["VALUE"] / initial_program.VALUE}
"""
    task = load(tmp_path, OPENEVOLVE | {"evaluator.py": evaluator})
    assert [result.score for result in await evaluate(task, edited(task, "1.5", "3"))] == [1, 2]


async def test_a_package_that_an_evaluator_lacks_is_refused_with_the_cure(tmp_path):
    task = load(tmp_path, SHINKA | {"evaluate.py": "import absent_package"})
    with pytest.raises(InputError, match=r"(?s)absent_package.*--python"):
        await evaluate(task)


async def test_a_file_without_markers_is_one_block_and_is_scored_without_ours(tmp_path):
    text = "Answer briefly."
    evaluator = "def evaluate(path):\n    return {'combined_score': len(open(path).read())}\n"
    task = load(
        tmp_path, {"initial_prompt.txt": text, "evaluator.py": evaluator, "config.yml": CONFIG}
    )
    assert "EVOLVE-BLOCK-START" in task.files["initial_prompt.txt"]
    assert "all of it evolves" in task.notices[-1]
    assert (await evaluate(task))[0].score == len(text)


SHINKA = {
    "initial.py": "from env import BASE\n"
    + BLOCK
    + "def run(seed):\n    return BASE + VALUE * seed\n",
    "env.py": "BASE = 10\n",
    "shinka.yaml": "evo: {llm_models: [costly], use_text_feedback: true}\n"
    "job: {extra_cmd_args: {runs: 2}}\n",
    "run_evo.py": """
raise SystemExit("never run")
INTRO = "Raise it."
job = LocalJobConfig(time="00:02:30")
config["evo_config"]["task_sys_msg"] = INTRO + " Be quick."
""",
    "evaluate.py": """
import argparse
from shinka.core import run_shinka_eval

def aggregate(results):
    public = {"last": results[-1], "shape": "flat"}
    return {"combined_score": sum(results), "public": public, "private": {"hidden": 7},
            "text_feedback": "fine", "extra_data": object()}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name in ("--program_path", "--results_dir", "--runs"):
        parser.add_argument(name, required=True)
    args = parser.parse_args()
    assert args.program_path.endswith("main.py")
    run_shinka_eval(args.program_path, args.results_dir, "run", int(args.runs),
                    aggregate_metrics_fn=aggregate, validate_fn=lambda x: (x < 50, "too high"))
""",
}


async def test_a_shinka_task_shows_its_public_results_and_fails_incorrect_programs(tmp_path):
    task = load(tmp_path, SHINKA)
    assert (task.problem, task.settings.evaluation.timeout) == ("Raise it. Be quick.", 150)
    assert "evo.llm_models" in task.notices[1]
    first, cheat, crash = await evaluate(task, edited(task, "1.5", "99"), edited(task, "1.5", "x"))
    assert first.metrics == {"combined_score": 24.5, "last": 13}
    assert "shape: flat" in told(first)
    assert "feedback: fine" in told(first)
    assert (cheat.gate, crash.gate) == (Gate.VERIFICATION, Gate.VERIFICATION)
    assert "too high" in told(cheat)
    assert "NameError" in told(crash)


async def test_the_benchmark_tasks_agree(shared):
    tasks = [load_task(shared / "bench" / name, {}) for name in ("task", "task-shinka")]
    assert [(await evaluate(task))[0].score for task in tasks] == [0.025, 0.025]


SCRIPT = """
import argparse, json, pathlib, sys
import helper
parser = argparse.ArgumentParser()
parser.add_argument("--output-file")
parser.add_argument("--program-dir")
parser.add_argument("--bonus", type=float, default=0)
args = parser.parse_args()
scope = {}
exec(pathlib.Path(args.program_dir, "initial_program.py").read_text(), scope)
value = scope["VALUE"] and scope["VALUE"] * helper.SCALE + args.bonus
scores = [{"metric": "gain", "score": value}, {"metric": "size", "score": 99}]
insights = [{"label": "note", "text": "one"}, {"label": "note", "text": "two"}]
pathlib.Path(args.output_file).write_text(json.dumps({"scores": scores, "insights": insights}))
sys.exit(3)
"""
GOOGLE = {
    "evaluator.py": SCRIPT,
    "helper.py": BLOCK.replace("VALUE = 1.5", "SCALE = 2"),
    "initial_program.py": BLOCK,
    "test_program.py": "",
    "problem_description.md": "Gain more.",
}


async def test_a_google_script_scores_all_the_candidates_files_by_its_first_metric(tmp_path):
    task = load(tmp_path, GOOGLE)
    assert (list(task.files), task.problem) == (["initial_program.py", "helper.py"], "Gain more.")
    programs = edited(task, "SCALE = 2", "SCALE = 4"), edited(task, "1.5", "None")
    first, scaled, null = await evaluate(task, *programs)
    assert (first.score, first.metrics["size"], scaled.score) == (3, 99, 6)
    assert not null.correct
    assert "one\ntwo" in told(null)


async def test_a_lone_script_scores_a_folder_elsewhere_with_extra_arguments(tmp_path):
    program = write(
        tmp_path / "program", {"initial_program.py": "VALUE = 3", "helper.py": "SCALE = 2"}
    )
    script = write(tmp_path / "judge", {"check.py": SCRIPT}) / "check.py"
    task = script_task(script, program, {}, Settings(), ["--bonus", "0.5"])
    assert (await evaluate(task))[0].score == 6.5


async def test_a_google_script_that_asks_for_files_gets_the_seed_first(tmp_path):
    script = """
import json, runpy, sys
assert sys.argv[1::2] == ["--output-file", "--input-program-file", "--input-program-file"]
with open(sys.argv[2], "w") as file:
    json.dump({"score": runpy.run_path(sys.argv[4])["VALUE"]}, file)
"""
    task = load(tmp_path, GOOGLE | {"evaluator.py": script})
    assert (await evaluate(task))[0].metrics == {"score": 1.5}


CALLBACK = {
    "src/program.py": BLOCK,
    "src/constants.py": "METRIC = 'height'\n",
    "src/evaluate.py": """
from alpha_evolve import models
from .constants import METRIC

def measure(program):
    scope = {}
    exec(program["content"]["files"][0]["content"], scope)
    scores = [models.AlphaEvolveEvaluationScore(metric=METRIC, score=scope["VALUE"])]
    scores.append(models.AlphaEvolveEvaluationScore(metric="other", score=7))
    found = models.AlphaEvolveEvaluationScores(scores=scores)
    return models.AlphaEvolveProgramEvaluation(scores=found).model_dump()
""",
    "instructions.md": "Grow.",
}
DRIVER = """
import absent_package
from alpha_evolve.experiment import AlphaEvolveExperiment
from .evaluate import measure

def main():
    client = absent_package.connect()
    experiment = AlphaEvolveExperiment(client, measure, 10)
    experiment.create_experiment({"problem_description": "Grow " "tall."})
    experiment.create_initial_program({
        "content": {"files": [{"path": "main.py", "content": read_seed()}]},
        "evaluation": {"scores": {"scores": [{"metric": "other", "score": 0}]}},
    })

main()
"""


@pytest.mark.parametrize(
    ("driver", "problem", "score"), [(DRIVER, "Grow tall.", 7), ("", "Grow.", 4)]
)
async def test_a_google_callback_runs_without_its_driver(tmp_path, driver, problem, score):
    task = load(tmp_path, CALLBACK | {"src/run_evolution.py": driver})
    assert (list(task.files), task.problem) == (["src/program.py"], problem)
    first, second = await evaluate(task, edited(task, "1.5", "4"))
    assert (first.metrics, second.score) == ({"height": 1.5, "other": 7}, score)


async def test_a_driver_may_hold_the_seed_and_the_callback_itself(tmp_path):
    driver = f"""
import asyncio
from alpha_evolve.experiment import AlphaEvolveExperiment
SEED = {BLOCK!r}
WEIGHTS = {{}}
WEIGHTS["seed.py"] = 2

async def measure(program):
    await asyncio.sleep(0)
    [file] = program["content"]["files"]
    exec(file["content"], scope := {{}})
    return {{"gain": scope["VALUE"] * WEIGHTS[file["path"]], "size": 1}}

experiment = AlphaEvolveExperiment(connect(), evaluator_function=measure)
experiment.create_initial_program({{"files": [{{"path": "seed.py", "content": SEED}}]}})
asyncio.run(run_controller_loop(experiment))
"""
    task = load(tmp_path, {"run.py": driver})
    assert task.files == {"seed.py": BLOCK}
    assert (await evaluate(task))[0].score == 3
