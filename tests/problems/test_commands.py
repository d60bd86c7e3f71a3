"""``ae problems``."""

import json
from pathlib import Path

import pytest

from cladist.cli.main import run
from cladist.problems import catalog
from cladist.problems.verifiers import tools
from cladist.problems.verifiers.files import PROBLEMS


@pytest.fixture
def ae(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def problems(*arguments):
        code = run(["problems", *arguments])
        out, err = capsys.readouterr()
        return code, json.loads(out) if "--json" in arguments else out + err

    return problems


def test_every_problem_is_listed_with_its_records(ae):
    _, listed = ae("list", "--json")
    entries = {entry["name"]: entry for entry in listed}
    assert entries.keys() >= {*PROBLEMS, "cluster-scheduling"}
    assert all(entries[name]["records"] for name in PROBLEMS)
    assert "-3.92450" in ae("list")[1]


def test_show_gives_the_statement_the_parameters_and_the_records(ae):
    code, text = ae("show", "kissing")
    assert code == 0
    for part in ("60 degrees apart", "dimension = 11", "604 (arXiv:2606.10402, 2026-06)"):
        assert part in text


@pytest.mark.parametrize("command", ["show", "copy"])
def test_a_misspelt_name_gets_a_suggestion(ae, command):
    code, text = ae(command, "circle_packing")
    assert code == 2 and "Did you mean circle-packing?" in text


def test_a_missing_tool_is_named_with_its_install_command(ae, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for arguments in (["list"], ["show", "verilog-circuit"], ["copy", "verilog-circuit"]):
        assert "apt-get install yosys" in ae(*arguments)[1]
    with pytest.raises(ImportError, match="apt-get install gcc"):
        tools.require("gcc")


def test_copy_takes_only_the_verifiers_it_needs_and_overwrites_nothing(ae):
    assert ae("copy", "kissing")[0] == 0
    copied = {path.stem for path in Path("kissing/verifiers").iterdir()}
    assert copied == {"__init__", "data", "judging", "kissing"}
    Path("kissing/problem.md").write_text("mine")
    for folder in ("kissing", "kissing/problem.md"):
        assert ae("copy", "hexagons", folder)[0] == 2
    assert Path("kissing/problem.md").read_text() == "mine"


@pytest.mark.parametrize("name", catalog.names())
def test_a_copy_holds_every_verifier_that_it_mentions(ae, name):
    ae("copy", name, "a/b")
    for path in Path("a/b").glob("*.py"):
        for line in path.read_text().splitlines():
            if line.startswith(("from verifiers", "import verifiers")):
                assert Path("a/b", line.split()[1].replace(".", "/") + ".py").is_file()


def circle_file(radius):
    construction = {"circles": [[0.5, 0.5, radius]]}
    document = {"problem": "circle-packing", "parameters": {"n": 1}, "construction": construction}
    Path("circle.json").write_text(json.dumps(document))
    return "circle.json"


def test_verify_tells_valid_from_invalid_from_unreadable(ae):
    valid = {"valid": True, "value": 0.5, "reason": None}
    assert ae("verify", circle_file(0.5), "--json") == (0, valid)
    invalid = {"valid": False, "value": None, "reason": "Circle 0 leaves the square by 0.1."}
    assert ae("verify", circle_file(0.6), "--json") == (1, invalid)
    code, text = ae("verify", "absent.json")
    assert code == 2 and "No such file" in text


def test_verify_sets_the_value_beside_the_record(ae):
    Path("a.json").write_text('{"problem": "autocorr1", "construction": {"heights": [1]}}')
    assert "This result, 2, falls short by 0.497." in ae("verify", "a.json")[1]
