"""Carries out the order in the workspace, from the top of it."""

import json
from importlib import import_module
from pathlib import Path

from . import FOLDER


def main() -> None:
    tree, order = str(Path.cwd()), json.loads(Path(FOLDER, "order").read_bytes())
    import_module(f"{__package__}.{order['do']}").main(order, tree, f"{tree}/{FOLDER}")
