from collections.abc import Callable
from importlib import import_module

program_files: Callable[..., dict[str, str]]
program_files = import_module("cladist.compat.formats.google_script").program_files
