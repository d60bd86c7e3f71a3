import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladist.compat.load import load_task
from cladist.core.errors import InputError
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.problems import catalog
from cladist.source.blocks import find_blocks
from cladist.source.marking import mark_whole
from cladist.tasks import files as limits
from tests.tasks.folders import BLOCK, EVALUATOR, load, write

BASIC = {"initial_program.py": BLOCK, "evaluator.py": EVALUATOR}
C_BLOCK = "// EVOLVE-BLOCK-START\nint x = 1;\n// EVOLVE-BLOCK-END\n"


def test_marked_files_in_any_language_and_folder_make_the_program(tmp_path):
    task = load(tmp_path, BASIC | {"a/b/kernel.cpp": C_BLOCK, "aaa.py": BLOCK, "plain.py": "x = 1"})
    assert list(task.files) == ["initial_program.py", "aaa.py", "a/b/kernel.cpp"]
    assert task.scorer.script == tmp_path / "evaluator.py"
    assert task.notices == ()


@pytest.mark.parametrize(
    "name",
    [
        "evaluator_slow.py",
        "README.md",
        "Problem.MD",
        "test_program.py",
        "tests/cases.py",
        "initial_program.py.bak",
        "initial_program.py~",
        "initial_program copy.py",
        "initial_program (1).py",
        "initial_program_old.py",
        "._initial_program.py",
        ".ipynb_checkpoints/initial_program-checkpoint.py",
        "best_program.py",
        "openevolve_output/best/program.py",
        "results_2/gen_1/main.py",
        "saved/initial_program.py",
        "env/lib/module.py",
        "other_task/solver.py",
        "replies.json",
    ],
)
def test_other_files_with_markers_are_no_part_of_the_program(tmp_path, name):
    signs = {"env/pyvenv.cfg": "", "other_task/evaluator.py": ""}
    task = load(tmp_path, BASIC | signs | {name: BLOCK})
    assert (list(task.files), task.starts) == (["initial_program.py"], ())


def test_a_package_is_searched_whatever_its_name(tmp_path):
    task = load(tmp_path, BASIC | {"output/__init__.py": "", "output/writer.py": BLOCK})
    assert "output/writer.py" in task.files


def test_markdown_evolves_unless_its_markers_are_a_quoted_example(tmp_path):
    prompt = "<!-- EVOLVE-BLOCK-START -->\nBe brief.\n<!-- EVOLVE-BLOCK-END -->\n"
    task = load(tmp_path, BASIC | {"prompt.md": prompt, "howto.md": f"```python\n{BLOCK}```\n"})
    assert list(task.files) == ["initial_program.py", "prompt.md"]


def test_a_script_that_only_names_a_marker_is_left_out_with_a_notice(tmp_path):
    task = load(tmp_path, BASIC | {"tool.py": 'parts = text.split("EVOLVE-BLOCK-START")\n'})
    assert list(task.files) == ["initial_program.py"]
    assert "tool.py does not evolve" in task.notices[0]


def test_the_program_takes_along_what_it_imports_and_nothing_else(tmp_path):
    task = load(
        tmp_path,
        {
            "evaluator.py": EVALUATOR,
            "answers.py": "SECRET = 1\n",
            "initial_program.py": "import json, evaluator\nfrom pkg import core\n",
            "pkg/__init__.py": "",
            "pkg/core.py": "from .helpers import double\n" + BLOCK,
            "pkg/helpers.py": "double = 2\n",
            "fast.c": '#include "inc/types.h"\n#include "../outside.h"\n' + C_BLOCK,
            "inc/types.h": "typedef int word;\n",
        },
    )
    assert next(iter(task.files)) == "initial_program.py"
    assert set(task.files) == {
        "initial_program.py",
        "pkg/__init__.py",
        "pkg/core.py",
        "pkg/helpers.py",
        "fast.c",
        "inc/types.h",
    }


def test_settings_name_frozen_files_context_descriptions_and_templates(tmp_path):
    config = """
        [program]
        files = ["tests/solver.c", "data/*.txt"]
        context = ["notes"]
        descriptions = {"./data/a.txt" = "The weights."}
        [prompt.templates]
        system = "system.txt"
    """
    task = load(
        tmp_path,
        BASIC
        | {"cladist.toml": config, "tests/solver.c": C_BLOCK, "data/a.txt": "1 2"}
        | {"data/b.txt": b"\0\1", "data/a copy.txt": "1", "notes/.DS_Store": "?"}
        | {"notes/paper.md": "Lemma.\r\n", "system.txt": "Be bold."},
    )
    assert list(task.files) == ["tests/solver.c", "data/a.txt"]
    assert task.context == {"notes/paper.md": "Lemma.\n"}
    assert task.descriptions == {"data/a.txt": "The weights."}
    assert task.settings.prompt.templates == {"system": "Be bold."}


def test_a_context_file_with_markers_does_not_evolve(tmp_path):
    config = '[program]\ncontext = ["sample.py"]'
    task = load(tmp_path, BASIC | {"cladist.toml": config, "sample.py": BLOCK})
    assert (list(task.files), task.context) == (["initial_program.py"], {"sample.py": BLOCK})


def test_another_version_of_the_initial_program_is_a_further_start(tmp_path):
    other = BLOCK.replace("1.5", "2")
    task = load(tmp_path, BASIC | {"initial_program_greedy.py": other})
    assert task.files == {"initial_program.py": BLOCK}
    assert task.starts == ({"initial_program.py": other},)


def test_a_start_can_be_a_folder_that_replaces_some_files(tmp_path):
    other = C_BLOCK.replace("1", "2")
    config = '[program]\nstarts = ["./second/"]'
    task = load(tmp_path, BASIC | {"cladist.toml": config, "a.c": C_BLOCK, "second/a.c": other})
    assert task.starts == ({"initial_program.py": BLOCK, "a.c": other},)


def test_options_lie_over_the_task_and_the_task_over_the_user(tmp_path, monkeypatch):
    config = 'seed = 2\nconcurrency = 2\n[evaluation]\npython = "env/bin/python"'
    write(tmp_path / "task", BASIC | {"cladist.toml": config})
    monkeypatch.chdir(tmp_path)
    options = {"seed": 3, "concurrency": None, "sandbox": {"read": ["data"]}}
    settings = load_task("task", options, Settings(seed=1, concurrency=1, workers=1)).settings
    assert (settings.seed, settings.concurrency, settings.workers) == (3, 2, 1)
    assert settings.evaluation.python == str(tmp_path / "task/env/bin/python")
    assert settings.sandbox.read == (str(tmp_path / "data"),)


@pytest.mark.parametrize("name", catalog.names())
def test_built_in_problems_load_by_name(name):
    task = load_task(name, {})
    assert (task.name, task.notices) == (name, ())
    assert task.problem


def test_files_work_as_users_save_them(tmp_path):
    program = "\ufeff# EVOLVE-BLOCK-START\r\nif 1:\r\n\tgröße = 1\r\n# EVOLVE-BLOCK-END"
    root = write(
        tmp_path / "mein Ordner é",
        {
            "lösung eins.py": program,
            "Evaluator.py": EVALUATOR,
            "Problem.MD": "\ufeffFirst.\r\nSecond.\r\n",
            "Cladist.TOML": "\ufeffseed = 7\r\n\r\n[budget]\r\n\tmax_programs = 9",
            "weights.bin": b"\0\xff" + BLOCK.encode(),
            "notes.txt": b"caf\xe9",
        },
    )
    (root / "alias.py").symlink_to("lösung eins.py")
    (root / "broken.py").symlink_to("nowhere")
    (root / "loop").symlink_to(".")
    os.mkfifo(root / "pipe")
    (tmp_path / "link").symlink_to(root)
    task = load_task(tmp_path / "link", {})
    assert task.files == {"lösung eins.py": program}
    assert task.problem == "First.\nSecond."
    assert (task.settings.seed, task.settings.budget.max_programs) == (7, 9)


def test_a_linked_initial_program_is_the_main_file_under_its_real_name(tmp_path):
    write(tmp_path, {"evaluator.py": EVALUATOR, "a.py": BLOCK, "src/real.py": BLOCK})
    (tmp_path / "initial_program.py").symlink_to("src/real.py")
    assert list(load_task(tmp_path, {}).files) == ["src/real.py", "a.py"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"lib/b.c": "// EVOLVE-BLOCK-START\nint x;\n"},
            r"lib/b\.c: Parsing error: Evolve block started but not ended\.$",
        ),
        (
            {"initial_program.py": "x = 1  # EVOLVE-BLOCK-START\n"},
            r"initial_program\.py: Parsing error: Unexpected content on the same line",
        ),
        (
            {"initial_program_b.py": "# EVOLVE-BLOCK-END\n"},
            r"initial_program_b\.py: Parsing error: .* No block started",
        ),
        ({"initial_program.py": "x = 1\n"}, r"initial_program\.py: Program content must contain"),
        ({"caf\udce9.py": BLOCK}, "Rename it"),
        ({"initial_program.py": ""}, "has empty content"),
        ({"initial_program.py": BLOCK.encode("utf-16")}, "not UTF-8"),
        ({"initial_program.py": BLOCK + "#" * limits.MAX_FILE_BYTES}, "limit for a file"),
        ({f"p{i}.py": BLOCK for i in range(limits.MAX_PROGRAM_FILES)}, "limit of 200 files"),
        ({f"p{i}.py": BLOCK + "#" * 900_000 for i in range(5)}, "limit of 4,000,000 bytes"),
        ({"cladist.toml": "seed = "}, "cladist.toml is not valid TOML"),
        ({"cladist.toml": "max_programs = 5"}, "Did you mean budget.max_programs"),
        ({"cladist.toml": 'program.files = ["gone.py"]'}, 'names "gone.py"'),
        ({"cladist.toml": 'program.descriptions = {"gone.py" = "?"}'}, 'names "gone.py"'),
        ({"cladist.toml": 'program.starts = ["gone.py"]'}, "no file .*gone.py"),
        ({"cladist.toml": 'program.context = ["../secret.txt"]'}, "leads outside"),
        ({"cladist.toml": 'program.files = ["../*.txt"]'}, "leads outside"),
        ({"cladist.toml": 'prompt.templates.system = "../secret.txt"'}, "leads outside"),
    ],
)
def test_a_faulty_task_is_refused_with_its_cause(tmp_path, files, message):
    write(tmp_path, {"secret.txt": BLOCK})
    with pytest.raises(InputError, match=message):
        load(tmp_path / "task", BASIC | files)


@pytest.mark.parametrize("name", ["initial_program.py", "problem.md"])
def test_a_link_out_of_the_folder_is_refused(tmp_path, name):
    write(tmp_path, {"secret.txt": BLOCK, "task/evaluator.py": EVALUATOR, "task/a.py": BLOCK})
    (tmp_path / "task" / name).symlink_to("../secret.txt")
    with pytest.raises(InputError, match=f"{name} leads outside"):
        load_task(tmp_path / "task", {})


def test_a_tree_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TREE_ENTRIES", 5)
    with pytest.raises(InputError, match="limit of 5 files to search"):
        load(tmp_path, BASIC | {f"data/{i}": "" for i in range(5)})


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("circle-paking", "Did you mean circle-packing"),
        ("x" * 5000, "There is no folder"),
        ("bare/a.py", "a task is a folder"),
        ("unmarked/data.yaml", "is no config of a task"),
        ("bare", "has no evaluator.py"),
        ("unmarked", "No file in .* has an evolve block"),
    ],
)
def test_a_wrong_target_is_refused_with_the_cure(tmp_path, monkeypatch, target, message):
    files = {"bare/a.py": BLOCK, "unmarked/evaluator.py": EVALUATOR, "unmarked/data.yaml": "a: 1"}
    monkeypatch.chdir(write(tmp_path, files))
    with pytest.raises(InputError, match=message):
        load_task(target, {})


@given(
    st.sampled_from(["a.py", "a.cpp", "a.wl", "a.md", "a.txt"]),
    st.sampled_from(["", "\ufeff", "#!/bin/sh\n"]),
    st.sampled_from(["\n", "\r\n"]),
    st.lists(st.text("ab \t#é"), min_size=1),
)
def test_markers_that_we_add_come_out_byte_for_byte(path, head, ending, lines):
    text = head + ending.join(lines)
    marked = mark_whole(path, text)
    assert len(find_blocks(marked)) == 1
    assert Task(name="t", files={}, unmarked=(path,)).as_saved({path: marked}) == {path: text}
