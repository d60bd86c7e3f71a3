"""The script that starts the warm parent, in an interpreter where Cladist may not be installed."""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    # Only our package is lent. The folder around it holds packages of another interpreter.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("cladist", here.parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules["cladist"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["cladist"])
    del sys.modules["__main__"].__file__  # or each process of a "spawn" pool would run this file
    importlib.import_module("cladist.evaluate.child.parent").main()
