import os
import shutil

import pytest


def require(tool, path=None):
    """Return a system tool's path. Without it a test is skipped, but never in CI."""
    found = shutil.which(tool, path=path)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")
    return found
