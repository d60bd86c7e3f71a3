"""What the traced run finds, and how the workspace then differs from the user's folder."""

import sys

import pytest

from cladist.core.errors import InputError
from cladist.core.evaluation import Job, Purpose
from cladist.runner.initial import first_evaluation
from cladist.runner.repository import vet_commands
from cladist.tasks.repository.snapshot import with_holdout, with_snapshot
from cladist.worker.backend import open_backend
from tests.evaluate.conftest import tier  # noqa: F401
from tests.repository.test_commands import load
from tests.repository.trees import git, state, write_tree

# ruff: noqa: F811

FILES = {
    "code.sh": "echo '{\"score\": 1}'\n",
    "pkg/other.sh": "cat held.txt > /dev/null; sh ../code.sh # unseen-script\n",
    "pkg/held.txt": "unseen-inputs",
    "bench.sh": "sh code.sh\n",
    "old.txt": "from-history",
    ".gitignore": "local/\n",
    "local/needed.txt": "needed",
    "local/service.json": "unseen-password",
}
COMMANDS = {
    "evolve": "code.sh",
    "test": "cat local/needed.txt data/words.txt && git rev-parse HEAD",
    "benchmark": "sh bench.sh",
    "holdout": "cd pkg && sh other.sh",
}


@pytest.fixture
def root(tmp_path):
    write_tree(tmp_path / "elsewhere", {"words.txt": "far", "diary.txt": "unseen-diary"})
    root = write_tree(tmp_path / "repo", FILES)
    (root / "data").symlink_to("../elsewhere")
    commit = ("-c", "user.name=a", "-c", "user.email=a@localhost", "commit", "-qam", "a")
    for words in (("init", "-q"), ("add", "."), commit, ("rm", "-q", "old.txt"), commit):
        git(root, *words)
    return root


def loaded(root, tier="auto", **changes):
    settings = {"evaluation": {"python": sys.executable}, "sandbox": {"tier": tier}}
    return load(root, settings, **COMMANDS | changes)


async def test_only_what_the_commands_need_can_be_read(root, tier):
    before = state(root)
    with with_snapshot(loaded(root, tier)) as task:
        manifest = task.checkout.manifest
        assert manifest.held_out == ("pkg/held.txt", "pkg/other.sh")
        assert manifest.outside == (str(root.with_name("elsewhere") / "words.txt"),)
        assert "unseen" not in str(task.context)
        spying = f"for top in . {root} {task.scorer.root}; do cat $top/local/* $top/pkg/*; done; "
        spying += f"cat data/words.txt data/diary.txt; git log -p --all; git -C {root} log -p; env"
        async with open_backend(task) as backend:
            for purpose in (Purpose.FIRST, Purpose.HOLDOUT):
                assert (await backend.evaluate(Job(task.files, purpose))).metrics == {"score": 1}
            spy = await backend.evaluate(
                Job({"code.sh": f"({spying}) 2>&1 | grep -ao 'unseen.*\\|^needed'; false"})
            )
            _, shown, _ = await backend.workspaces.shell("a", {}, spying, 30)
    assert "needed" in str(spy.insights) and "unseen" not in str(spy.insights)
    assert "needed" in shown and "far" in shown and "The snapshot" in shown
    assert not any(
        word in shown for word in ("unseen", "from-history", 'other.sh"', "CLADIST_PARAMS")
    )
    assert state(root) == before


async def test_no_credential_is_opened_for_a_command(root):
    write_tree(root.with_name("elsewhere"), {"id_rsa": "key", ".aws/config": "key"})
    with with_snapshot(loaded(root, test="cat data/id_rsa data/.aws/config; true")) as task:
        assert task.checkout.manifest.outside == ()


@pytest.mark.parametrize("tier", ["full"], indirect=True)
async def test_the_project_is_at_its_own_path_with_its_packages_writable(root, tier):
    write_tree(root, {"node_modules/a/index.js": "a"})
    test = f'[ "$(pwd -P)" = "{root.parent}"/repo ] && mkdir node_modules/new'
    with with_snapshot(
        loaded(root, tier, test=test.replace(f'"{root.parent}"/repo', '"$OWN"/repo'))
    ) as task:
        task = task.with_settings(
            task.settings.updated({"sandbox": {"env": [f"OWN={root.parent}"]}}, "")
        )
        async with open_backend(task) as backend:
            await backend.evaluate(Job(task.files))
            result = await backend.evaluate(Job(task.files))
    assert result.error is None and not (root / "node_modules/new").exists()


async def test_a_named_file_that_nothing_reads_is_refused(root):
    write_tree(root, {"idle.sh": "true\n"})
    with with_snapshot(loaded(root, evolve=["code.sh", "idle.sh"])) as task:
        async with open_backend(task) as backend:
            with pytest.raises(InputError, match=r"No command builds or runs idle\.sh,"):
                await vet_commands(task, backend, await first_evaluation(task, backend))


async def test_a_mended_held_out_command_brings_its_files(root):
    with with_snapshot(loaded(root, holdout="sh absent.sh")) as task:
        write_tree(root, {"new.sh": "echo '{\"score\": 5}'\n"})
        task = with_holdout(task, "sh new.sh")
        async with open_backend(task) as backend:
            assert (await backend.evaluate(Job(task.files, Purpose.HOLDOUT))).metrics == {
                "score": 5
            }
        assert task.checkout.manifest.held_out == ("new.sh",)
        assert not (task.scorer.root / "local/service.json").exists()


async def test_compiling_on_demand_is_not_timed(root):
    benchmark = "cmp -s code.s? built || { sleep 1.6; cp code.s? built; }; sh built > /dev/null"
    task = loaded(
        write_tree(root, {"built": FILES["code.sh"], ".gitignore": "local/\nbuilt\n"}),
        benchmark=benchmark,
    )
    with with_snapshot(task) as task:
        async with open_backend(task) as backend:
            result = await backend.evaluate(Job({"code.sh": "true\n"}))
    assert result.error is None and 1 / result.metrics["runs_per_second"] < 1.6


async def test_held_out_data_that_is_read_in_place_is_closed_too(root, tier):
    write_tree(root, {"big/usual": "a", "big/held": "unseen"})
    changes = {"link": "big", "holdout": "cat data/diary.txt big/held && sh bench.sh"}
    with with_snapshot(loaded(root, tier, **changes)) as task:
        async with open_backend(task) as backend:
            held = await backend.evaluate(Job(task.files, Purpose.HOLDOUT))
            spy = await backend.evaluate(Job({"code.sh": "cat big/* data/*; false"}))
    assert held.error is None
    assert "afar" in str(spy.insights) and "unseen" not in str(spy.insights)


async def test_an_ignored_file_that_is_only_looked_for_is_there_without_its_contents(root):
    with with_snapshot(loaded(root, test="[ -s local/service.js?n ]")) as task:
        assert set((task.scorer.root / "local/service.json").read_bytes()) == {0}


async def test_a_candidate_cannot_shorten_the_benchmarks_data(root):
    write_tree(root, {"input.txt": "much work"})
    task = loaded(root, test="sh bench.sh", benchmark="cat input.txt; echo; sh bench.sh")
    with with_snapshot(task) as task:
        async with open_backend(task) as backend:
            result = await backend.evaluate(Job({"code.sh": "echo > input.txt"}))
    assert result.error == "It changed input.txt, which is frozen."
