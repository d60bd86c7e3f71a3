"""A worker's copy returns to its first state, whatever a candidate does to it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from cladist.sandbox.tree import Tree
from tests.repository.trees import write_tree

FILES = {"a.txt": "a", "sub/b.txt": "b", "sub/deep/c.txt": "c"}
DEEDS = [
    "echo more >> a.txt; echo new > sub/deep/new; mkdir -p x/y; touch x/y/z",
    "rm -r sub; mkdir -p sub/deep; echo other > sub/deep/c.txt; touch sub/deep/new",
    "mv sub moved; echo z > moved/b.txt; mv a.txt sub",
    "mv sub aside; touch aside/deep/new; mv aside sub",
    "rm -r sub/deep/c.txt sub; ln -s $OUTSIDE sub",
    "cp -p a.txt ../was; echo z | tr -d '\\n' > a.txt; touch -r ../was a.txt",
    "chmod 000 sub/b.txt sub/deep sub; mkfifo pipe",
    "cd ..; rm -r repo; touch repo",
    "seq 6000 | xargs touch; echo late > sub/b.txt",
]


def contents(root):
    return {
        str(path.relative_to(root)): (
            path.lstat().st_mode,
            path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns),
        )
        for path in root.rglob("*")
    }


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "programs").mkdir()
    snapshot = write_tree(tmp_path / "snapshot/repo", FILES)
    made = Tree(str(snapshot), tmp_path / "programs", tmp_path / "built")
    yield made
    made.close()


@pytest.mark.parametrize("watched", [True, False])
def test_every_change_is_undone(tmp_path, tree, watched):
    outside = write_tree(tmp_path / "outside", {"b.txt": "mine", "deep/c.txt": "mine"})
    mine = contents(outside)
    if not watched:
        tree.close()

    for deed in [*DEEDS, DEEDS[0]]:
        write_tree(Path(tree.folder), {"a.txt": "candidate"})
        env = {**os.environ, "OUTSIDE": str(outside)}
        subprocess.run(deed, shell=True, cwd=tree.folder, env=env, check=True)
        tree.reset(thorough=False)
        assert contents(tmp_path / "programs") == contents(tmp_path / "snapshot"), deed
    assert contents(outside) == mine


def test_a_thorough_reset_undoes_a_write_through_a_hard_link(tmp_path, tree):
    (tmp_path / "link").hardlink_to(f"{tree.folder}/sub/b.txt")
    (tmp_path / "link").write_text("tainted")
    tree.reset(thorough=True)

    assert contents(tmp_path / "programs") == contents(tmp_path / "snapshot")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports changes")
def test_a_reset_looks_only_at_what_has_changed(tree, monkeypatch):
    looked, lstat = set(), os.lstat
    Path(tree.folder, "sub/b.txt").write_text("candidate")
    monkeypatch.setattr(os, "lstat", lambda path: looked.add(path) or lstat(path))
    tree.reset(thorough=False)

    assert {os.path.basename(path) for path in looked} == {"b.txt"}  # noqa: PTH119
