"""Wrong input gets its cause, its cure and exit code 2, before anything is spent."""

import pytest

import cladist
from tests.llm.server import model_server
from tests.runs import PROGRAM, ae, counting, model_flags, write_task


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("run nowhere", "no folder"),
        ("run circle-pakcing", "circle-packing"),
        ("run TASK --max-progams 3", "--max-programs"),
        ("run TASK --max-programs many", "many"),
        ("run TASK --max-programs 0", "max_programs"),
        ("run TASK --max-cost nan", "max_cost"),
        ("run TASK --max-duration soon", "30m"),
        ("run TASK --set islands=3", "search.islands"),
        ("run TASK --param n", "NAME=VALUE"),
        ("run TASK --model gpt-5", "openai:"),
        ("run TASK --model command:cat --max-cost 1", "input_price"),
        ("run TASK --no-tune", "--model"),
        ("run TASK --name ../up", "letters"),
        ("run TASK --objective speed", 'no "speed" (got: score)'),
        ("run TASK --python /no/such/python", "/no/such/python"),
        ("run TASK --store mysql://host/db", "postgresql://"),
        ("run TASK --start-from nobody", "experiment list"),
        ("experiment resume nobody", "experiment list"),
        ("program show nobody-1", "program list"),
        ("results best", "EXPERIMENT"),
        ("evolve", "--help"),
        ("run TASK --test pytest -q", 'in quotes: --test "pytest -q"'),
        ("check TASK --test pytest --benchmark python b.py", '--benchmark "python b.py"'),
    ],
)
def test_a_wrong_command_names_the_cure(tmp_path, command, words):
    task = write_task(tmp_path / "task")
    ran = ae(*command.replace("TASK", str(task)).split(), "--json")
    assert (ran.code, words in ran.err) == (2, True), ran.err
    assert words in ran.json["error"]["message"]
    assert ae("experiment", "list", "--json").json == []


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"evaluator": "def score(program):\n    return 1 / 0"}, "ZeroDivisionError"),
        ({"evaluator": "def score(program):\n    return float('nan')"}, "finite"),
        ({"evaluator": "def score(program):\n    return {'a': 1, 'b': 2}"}, "--objective"),
        ({"program": f"import absent_package\n{PROGRAM}"}, "--python"),
        ({"program": PROGRAM.replace("# EVOLVE-BLOCK-END", "")}, "started but not ended"),
        ({"config": "[budget]\nmax_program = 3"}, "budget.max_programs"),
    ],
)
def test_a_task_that_cannot_be_scored_is_refused_before_any_call(tmp_path, files, words):
    with model_server(counting()) as server:
        ran = ae("run", write_task(tmp_path, **files), *model_flags(server))
    assert (ran.code, words in ran.err, server.requests) == (2, True, []), ran.err
    assert ae("experiment", "list", "--json").json == []


def test_a_resume_refuses_an_evaluator_that_has_changed(tmp_path):
    ae("run", write_task(tmp_path), "--max-programs=2", "--name=x")
    write_task(tmp_path, "def score(program):\n    return 100 * program.call('value')")
    ran = ae("experiment", "resume", "x", "--max-programs=4")
    assert (ran.code, "--start-from x" in ran.err) == (2, True)


def test_a_feature_that_is_no_metric_gets_a_warning(tmp_path):
    task = write_task(tmp_path, config='search.features = ["score", "sise"]')
    ran = ae("run", task, "--max-programs=1")
    assert (ran.code, 'names "sise"' in ran.err, 'names "score"' in ran.err) == (0, True, False)


def test_a_file_that_is_no_store_is_left_alone(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("My notes.\n" * 100)
    ran = ae("experiment", "list", "--store", notes)
    assert (ran.code, "not a database" in ran.err) == (1, True)
    assert notes.read_text() == "My notes.\n" * 100


def test_the_users_own_settings_lie_under_the_tasks_and_the_flags(tmp_path, home):
    (home / "settings.toml").write_bytes(b"\xef\xbb\xbf[budget]\r\nmax_programs = 2\r\n")
    plain = write_task(tmp_path / "plain")
    own = write_task(tmp_path / "own", config="budget.max_programs = 3")
    assert cladist.evolve(plain, quiet=True).programs == 2
    assert cladist.evolve(own, quiet=True).programs == 3
    assert cladist.evolve(own, quiet=True, max_programs=4).programs == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("seed =\xa01".encode(), "no-break spaces"),
        ("objective = \u201cscore\u201d".encode(), "curly quotes"),
        ("seed = 1".encode("utf-16"), "Save it as UTF-8"),
        (b"seed = " + b"[" * 5000, "nested too deeply"),
        (b"seed = " + b"9" * 5000, "not valid TOML"),
    ],
    ids=["space", "quotes", "utf-16", "nesting", "digits"],
)
def test_every_toml_file_is_refused_alike(tmp_path, home, content, cause):
    task = write_task(tmp_path)
    for path, command in [
        (task / "cladist.toml", ["check", task]),
        (home / "settings.toml", ["check", task]),
        (home / "server.toml", ["serve", "--port=0"]),
    ]:
        path.write_bytes(content)
        ran = ae(*command)
        assert (ran.code, path.name in ran.err, cause in ran.err) == (2, True, True)


def test_evolve_refuses_an_unknown_option(tmp_path):
    with pytest.raises(cladist.CladistError, match=r"max_program\b.*max_programs"):
        cladist.evolve(write_task(tmp_path), max_program=3)
