"""What a new installation says about itself."""

import json
import sys
import tomllib
from importlib.metadata import Distribution
from pathlib import Path

import pytest

from cladist.core.extras import install_command
from tests.runs import ae

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
EXTRAS = {name: wants for name, wants in PROJECT["optional-dependencies"].items() if name != "all"}


def test_the_version_is_the_projects():
    assert ae("--version").out.strip() == PROJECT["version"]


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        ({"url": "file:///a%20b", "dir_info": {"editable": True}}, ["--editable", "/a b[ray]"]),
        ({"url": "file:///a", "dir_info": {}}, ["cladist[ray] @ file:///a"]),
        ({"url": "file:///a.whl", "archive_info": {}}, ["cladist[ray] @ file:///a.whl"]),
        (
            {"url": "file:///a", "vcs_info": {"vcs": "git", "commit_id": "f00"}},
            ["cladist[ray] @ git+file:///a@f00"],
        ),
        (None, ["cladist[ray]==7"]),
    ],
)
def test_an_extra_comes_from_where_cladist_came_from(tmp_path, origin, wanted):
    (tmp_path / "METADATA").write_text("Name: cladist\nVersion: 7\n")
    if origin:
        (tmp_path / "direct_url.json").write_text(json.dumps(origin))
    pip = [sys.executable, "-m", "pip", "install"]
    assert install_command(Distribution.at(tmp_path), "ray") == [*pip, *wanted]
    (tmp_path / "INSTALLER").write_text("uv")
    uv = ["uv", "pip", "install", "--python", sys.executable]
    assert install_command(Distribution.at(tmp_path), "ray") == [*uv, *wanted]


def test_every_dependency_has_a_lower_bound():
    wanted = [*PROJECT["dependencies"], *(each for wants in EXTRAS.values() for each in wants)]
    assert [each for each in wanted if ">=" not in each] == []


def test_windows_is_pointed_to_wsl(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    ran = ae("run", "circle-packing")
    assert ran.code == 2
    assert "wsl --install" in ran.err
