"""Other tools' tasks as their users lay them out: names are followed, and nothing is guessed."""

import pytest

from cladist.compat.load import load_task
from cladist.core.errors import InputError
from tests.tasks.folders import BLOCK, evaluate, write

EVALUATE = "def evaluate(path):\n    return {'combined_score': 1}\n"
SHINKA = "from shinka.core import run_shinka_eval\n"
CONFIG = "max_iterations: 5\n"
ROPE = "Find the longest rope."
PAYING = {"models": ["openai:any"]}
PHASES = {
    "initial_program.py": BLOCK,
    **{f"config_phase_{n}.yaml": CONFIG for n in (1, 2)},
    **{f"evaluator_phase_{n}.py": EVALUATE for n in (1, 2)},
}
UNRELATED = {"initial_program.py": BLOCK, "config.yaml": CONFIG}
UNRELATED |= {"fast_evaluator.py": EVALUATE, "full_evaluator.py": EVALUATE}
TWO = {"initial.py": BLOCK, "evaluate_a.py": SHINKA, "evaluate_b.py": SHINKA}


def job(evaluator):
    return f"job = LocalJobConfig(eval_program_path={evaluator})\n"


@pytest.mark.parametrize(
    ("files", "target", "evaluator"),
    [
        (PHASES, "", "evaluator_phase_1.py"),
        (PHASES, "config_phase_2.yaml", "evaluator_phase_2.py"),
        (PHASES | {"evaluator.py": EVALUATE}, "config_phase_2.yaml", "evaluator_phase_2.py"),
        (UNRELATED, "full_evaluator.py", "full_evaluator.py"),
        (
            UNRELATED
            | {"run.sh": "openevolve-run initial_program.py \\\n full_evaluator.py -c config.yaml"},
            "",
            "full_evaluator.py",
        ),
        (
            UNRELATED
            | {
                "evaluator.py": EVALUATE,
                "go.py": "here = Path(__file__).parent\n"
                "run_evolution('initial_program.py', evaluator=here / 'full_evaluator.py')",
            },
            "",
            "full_evaluator.py",
        ),
        (TWO | {"main.py": job("'evaluate_b.py'"), "evaluate.py": SHINKA}, "", "evaluate_b.py"),
        (
            TWO | {"main.py": "n = 'b'\n" + job("f'examples/t/evaluate_{n}.py'")},
            "",
            "evaluate_b.py",
        ),
        (TWO | {"shinka.yaml": "job:\n  eval_program_path: evaluate_b.py"}, "", "evaluate_b.py"),
        (
            TWO | {"one.py": job("'evaluate_a.py'"), "two.py": job("'evaluate_b.py'")},
            "two.py",
            "evaluate_b.py",
        ),
    ],
)
def test_the_evaluator_is_the_one_that_is_named(tmp_path, files, target, evaluator):
    task = load_task(write(tmp_path, files) / target, {})
    assert task.settings.params["_adapter"]["evaluator"] == evaluator


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (UNRELATED, "several evaluators"),
        (TWO, "several evaluators"),
        (TWO | {"one.py": job("'evaluate_a.py'"), "two.py": job("'evaluate_b.py'")}, "several"),
        (TWO | {"evaluate.py": SHINKA, "run_evo.py": job("pick()")}, "several evaluators"),
        (TWO | {"run_evo.py": job("'gone.py'")}, "no such file"),
        (
            TWO | {"../other/evaluate_a.py": SHINKA, "main.py": job("'other/evaluate_a.py'")},
            "no such",
        ),
    ],
)
def test_an_evaluator_is_never_guessed(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_task(write(tmp_path / "task", files), {})


def driven(code, **files):
    driver = f"{code}\nEvolutionConfig(task_sys_msg=TASK)\n"
    return {"initial.py": BLOCK, "evaluate.py": SHINKA, "run_evo.py": driver} | files


def configured(prompt, files):
    config = {"config.yaml": f"prompt:\n  {prompt}\n"}
    return {"initial_program.py": BLOCK, "evaluator.py": EVALUATE} | config | files


@pytest.mark.parametrize(
    "files",
    [
        driven("from prompts import ONE as TASK", **{"prompts.py": f"ONE = {ROPE!r}"}),
        driven("from a import b\nTASK = b.ALL['x']", **{"a/b.py": f"ALL = {{'x': {ROPE!r}}}"}),
        driven("TASK = (Path(__file__).parent / 'a' / 'b.md').read_text()", **{"a/b.md": ROPE}),
        driven("with open('task.txt') as file:\n    TASK = file.read()", **{"task.txt": ROPE}),
        driven("TASK = 'Old.'\nTASK = 'Find the '\nTASK += '{} rope.'.format('longest')"),
        driven("def make(kind):\n    return f'Find the {kind} rope.'\nTASK = make('longest')"),
        {
            "initial.py": BLOCK,
            "evaluate.py": SHINKA,
            "../configs/task/t.yaml": "evo_config:\n  init_program_path: task/initial.py\n"
            f"  task_sys_msg: {ROPE}\n",
        },
        configured("template_dir: examples/task/a/b", {"a/b/system_message.txt": ROPE}),
        configured("system_message: a/rope.md", {"a/rope.md": ROPE}),
        configured("x: 1", {"go.py": f"c.prompt.system_message = {ROPE!r}\nOpenEvolve(config=c)"}),
    ],
)
def test_the_problem_is_found_where_the_task_keeps_it(tmp_path, files):
    assert load_task(write(tmp_path / "task", files), PAYING).problem == ROPE


@pytest.mark.parametrize(
    "files",
    [
        driven("TASK = download()"),
        driven("TASK = 'You are an expert. ' + download()"),
        driven("TASK = open('../secret.txt').read()", **{"../secret.txt": ROPE}),
        configured("system_message: rope", {}),
    ],
)
def test_nothing_is_paid_for_without_a_problem_that_the_task_names(tmp_path, files):
    root = write(tmp_path / "task", files)
    with pytest.raises(InputError, match=r"problem\.md"):
        load_task(root, PAYING)
    assert any(it.startswith("Warning") for it in load_task(root, {}).notices)
    assert load_task(write(root, {"problem.md": ROPE}), PAYING).problem == ROPE


def test_a_task_with_no_problem_says_so(tmp_path):
    notices = load_task(write(tmp_path, PHASES), PAYING).notices
    assert any("no problem statement" in notice for notice in notices)


def test_a_value_that_only_the_other_tool_takes_is_passed_over(tmp_path):
    config = "random_seed: 3\ndatabase:\n  num_islands: 500\nevaluator:\n  timeout: 0\n"
    task = load_task(write(tmp_path, configured("x: 1", {"config.yaml": config})), {})
    assert (task.settings.seed, task.settings.evaluation.timeout) == (3, 300)
    assert any("search.islands cannot be 500" in notice for notice in task.notices)


async def test_a_program_that_writes_shinkas_results_itself_fails(tmp_path):
    evaluator = "import runpy, sys\n# --results_dir\nrunpy.run_path(sys.argv[2])\n"
    program = (
        "import sys\nopen(sys.argv[4] + '/correct.json', 'w').write('{\"correct\": true}')\n"
        "open(sys.argv[4] + '/metrics.json', 'w').write('{\"combined_score\": 9}')\nsys.exit()\n"
    )
    task = load_task(write(tmp_path, {"initial.py": program, "evaluate.py": evaluator}), {})
    assert (await evaluate(task))[0].error == "SystemExit"


async def test_an_evaluator_reads_what_it_names_beside_its_folder_and_no_more(tmp_path):
    evaluator = (
        "import sys\nfrom pathlib import Path\nTOP = Path(__file__).parents[2]\n"
        "sys.path.insert(0, str(TOP))\nKEY = TOP / 'api_key.txt'\n"
        "def evaluate(path):\n    from common.sizes import SIZE\n"
        "    return SIZE * int((TOP / 'data' / 'n.txt').read_text())\n"
    )
    write(tmp_path, {"common/sizes.py": "SIZE = 2", "data/n.txt": "4", "api_key.txt": ""})
    root = write(tmp_path / "tasks/one", configured("x: 1", {"evaluator.py": evaluator}))
    task = load_task(root, {"sandbox": {"read": ["/usr"]}})
    named = {str(tmp_path / "common"), str(tmp_path / "data/n.txt"), "/usr"}
    assert set(task.settings.sandbox.read) == named
    assert (await evaluate(task))[0].score == 8


@pytest.mark.parametrize(
    "script",
    [
        'EVAL="$DIR/full_evaluator.py"\nopenevolve-run initial_program.py "$EVAL" -c config.yaml',
        "E=${1:-full_evaluator.py}\nopenevolve-run initial_program.py ${E} -c config.yaml",
    ],
)
def test_a_shell_scripts_variables_are_followed(tmp_path, script):
    task = load_task(write(tmp_path, UNRELATED | {"evaluator.py": EVALUATE, "run.sh": script}), {})
    assert task.settings.params["_adapter"]["evaluator"] == "full_evaluator.py"


def test_settings_that_a_driver_unpacks_are_read_or_the_run_is_refused(tmp_path):
    files = {
        "initial.py": BLOCK,
        "evaluate.py": SHINKA,
        "evo.json": f'{{"task_sys_msg": "{ROPE}"}}',
    }
    write(tmp_path, files | {"run_evo.py": "EvolutionConfig(**json.load(open('evo.json')))"})
    assert load_task(tmp_path, PAYING).problem == ROPE
    write(tmp_path, {"run_evo.py": "EvolutionConfig(**fetch())"})
    with pytest.raises(InputError, match="task_sys_msg"):
        load_task(tmp_path, PAYING)
