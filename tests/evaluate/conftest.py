import os
import shutil
import tempfile
from pathlib import Path

import pytest

from cladist.core.errors import InputError
from cladist.evaluate.harness import open_harness
from cladist.sandbox.access import PACKAGE
from tests.evaluate.tasks import make_task, need

NOBODY = 65534


@pytest.fixture(autouse=True)
def no_forced_tier(monkeypatch):
    monkeypatch.delenv("CLADIST_SANDBOX", raising=False)


@pytest.fixture(params=["full", "base"])
async def tier(request, tmp_path_factory):
    """Each Linux tier that this machine allows. Docker, for one, refuses the full tier."""
    if request.param not in _works:
        task = make_task(tmp_path_factory.mktemp("probe"), sandbox={"tier": request.param})
        try:
            async with open_harness(task):
                _works[request.param] = True
        except InputError:
            _works[request.param] = False
    if not _works[request.param]:
        pytest.skip(f"the {request.param} tier does not work on this machine")
    return request.param


_works = {}


@pytest.fixture(params=["this user", "an ordinary user"])
def account(request, tmp_path):
    """A folder, an interpreter, and a function that hands the folder to that interpreter's user."""
    if request.param == "this user":
        yield tmp_path, None, lambda: None
        return
    if os.geteuid():
        pytest.skip("optional: the tests already run as an ordinary user")
    setpriv, python = need("setpriv"), need("/usr/bin/python3")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # The checkout may be closed to other users.
        for name in ("evaluate", "sandbox"):
            shutil.copytree(PACKAGE / name, folder / "cladist" / name)
        shutil.copy(PACKAGE / "__init__.py", folder / "cladist")
        wrapper = folder / "bin/python"
        wrapper.parent.mkdir()
        wrapper.write_text(
            f"#!/bin/sh\nexec {setpriv} --reuid={NOBODY} --regid={NOBODY} --clear-groups "
            f"env -u TMPDIR {python} {folder}/cladist/evaluate/child/boot.py\n"
        )
        wrapper.chmod(0o755)

        def hand_over():
            for path in [folder, *folder.rglob("*")]:
                os.chown(path, NOBODY, NOBODY)

        yield folder, str(wrapper), hand_over
