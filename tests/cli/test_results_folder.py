"""Nothing of the user's or of another experiment is touched, and a result is always whole."""

import os

import pytest

from cladist.report import results_folder
from cladist.report.results_folder import MANIFEST, ResultsFolder
from tests.runs import ae, evolve, in_turn, rewrite, write_task

OLD = {"main.py": b"old", "gone.py": b"old", "artifacts/a": b"old"}
NEW = {"main.py": b"new", "artifacts/a": b"new"}


def files(folder):
    found = [path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def test_the_users_files_outlast_a_new_result_and_a_deletion():
    ours = ResultsFolder("e1", "x")
    folder, mine = ours.write(OLD), {"notes.txt": b"mine", "artifacts/plot": b"mine"}
    for name, data in mine.items():
        (folder / name).write_bytes(data)
    assert (ours.write(NEW), files(folder)) == (folder, NEW | mine)
    ours.remove(NEW)
    assert files(folder) == mine


@pytest.mark.parametrize("name", ["main.py", "new.py"])
def test_a_file_that_the_user_wrote_sends_the_result_elsewhere(name):
    ours = ResultsFolder("e1", "x")
    (folder := ours.write(OLD)).joinpath(name).write_bytes(b"mine")
    other = ours.write(new := NEW | {"new.py": b"new"})
    assert (other.name, files(other), files(folder)) == ("x-e1", new, OLD | {name: b"mine"})
    ours.remove(new)
    assert (other.exists(), files(folder)) == (False, {name: b"mine"})


def test_another_experiment_of_the_same_name_keeps_its_result():
    first = ResultsFolder("e1", "x").write(OLD)
    second = ResultsFolder("e2", "x")
    assert files(second.write(NEW)) == NEW
    second.remove(OLD)
    assert files(first) == OLD


@pytest.mark.parametrize(("contents", "name"), [(OLD, "x"), (NEW, "x-e1")])
def test_a_folder_with_no_manifest_is_ours_only_if_it_holds_our_result(contents, name):
    (folder := ResultsFolder("e1", "x").write(OLD)).joinpath(MANIFEST).unlink()
    assert (ResultsFolder("e1", "x").write(contents).name, files(folder)) == (name, OLD)


@pytest.mark.parametrize("step", ["write_files", "_exchange", "after"])
def test_a_crash_leaves_the_old_or_the_new_result_whole(step):
    ours = ResultsFolder("e1", "x")
    folder = ours.write(OLD)
    if not (child := os.fork()):
        holder, name = (
            (results_folder.shutil, "rmtree") if step == "after" else (results_folder, step)
        )
        setattr(holder, name, lambda *_, **__: os._exit(0))
        ours.write(NEW)
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert files(folder) == (NEW if step == "after" else OLD)
    assert files(ours.write(NEW)) == NEW


def test_no_name_from_a_server_leads_out_of_the_results(home):
    assert ResultsFolder("../e", "../../x").write(OLD).parent == home / "results"


def test_deleting_frees_the_disk_and_idle_trials_keep_no_large_artifacts(tmp_path, home):
    evaluator = """
        import os

        def score(program):
            program.save("weights", os.urandom(300_000))
            return -abs(program.call("value") - 2)
    """
    script = in_turn(rewrite("VALUE = 2.0"), rewrite("VALUE = 3.0"))
    result, _ = evolve(write_task(tmp_path, evaluator), script, max_programs=3, tune=True, name="x")

    def size():
        return sum(path.stat().st_size for path in home.rglob("*") if path.is_file())

    assert (result.trials > 3, len(result.artifacts["weights"])) == (True, 300_000)
    listed = [each for each in ae("program", "list", "x", "--json").json if each["trial"]]
    worst = min(listed, key=lambda each: each["score"])
    assert ae("program", "save", worst["id"], tmp_path / "worst").code == 0
    assert not (tmp_path / "worst/artifacts").exists()
    assert size() > 2e6
    assert ae("experiment", "delete", "x").code == 0
    assert size() < 3e5
