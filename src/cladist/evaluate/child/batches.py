"""Scores several tuning trials in one process, which saves each a fork and a visit to the store.

One trial can spoil the next, so these scores only choose which trial to measure on its own.
"""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from cladist.evaluate.child.reporter import Reporter

_CPU_S = 0.03
"""What a batch may use. It is a few times the cost of an attempt, beyond which little is saved."""
_WALL_S = 0.5


def score_each(
    variants: Sequence[Mapping[str, str]],
    folder: Path,
    score: Callable[[], float | None],
    reporter: Reporter,
) -> None:
    """Report each score as it comes, so that a crash or a hang loses none."""
    warm, ends_at = set(sys.modules), time.process_time() + _CPU_S
    signal.setitimer(signal.ITIMER_REAL, _WALL_S)  # it ends the process
    for files in variants:
        for name, text in files.items():
            (folder / name).write_bytes(text.encode(errors="surrogatepass"))
        reporter.tell(tried=[score()])
        if time.process_time() > ends_at:
            break
        if len(sys.modules) != len(warm):
            for name in sys.modules.keys() - warm:
                if str(getattr(sys.modules[name], "__file__", "")).startswith(f"{folder}/"):
                    del sys.modules[name]
            warm = set(sys.modules)
