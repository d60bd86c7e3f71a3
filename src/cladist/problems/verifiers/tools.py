"""The outside tools that some problems need, and how to get each."""

import shutil

_TOOLS = {
    "gcc": ("gcc", "Install it with `apt-get install gcc` or `xcode-select --install`."),
    "yosys": ("yosys", "Install it with `apt-get install yosys` or `brew install yosys`."),
    "gpu": (
        "nvidia-smi",
        "Use a machine with an NVIDIA GPU and its driver, and run `pip install triton`.",
    ),
}


def missing(tool: str) -> str | None:
    """Return what to tell the user if the tool is absent."""
    command, cure = _TOOLS[tool]
    return None if shutil.which(command) else f"This problem needs {command} on the PATH. {cure}"


def require(tool: str) -> None:
    if message := missing(tool):
        raise ImportError(message)
