"""Find a step function that overlaps little with any shift of its complement."""

import numpy as np


# EVOLVE-BLOCK-START
def heights():
    """Return the heights of equal steps: a constant with a few gentle waves."""
    x = np.linspace(0, np.pi, 100)
    amplitudes = [0.1, 0.1, 0.1, 0.1, 0.1, 0.1]
    waves = sum(amplitude * np.cos(k * x) for k, amplitude in enumerate(amplitudes, start=1))
    return 0.5 + waves


# EVOLVE-BLOCK-END


def balanced():
    """Return the heights within [0, 1], with a sum of exactly half their number."""
    h = np.clip(np.asarray(heights(), dtype=float), 0, 1)
    half = len(h) / 2
    h = h * half / h.sum() if h.sum() > half else 1 - (1 - h) * half / (1 - h).sum()
    # Whole numbers of a small unit add up without rounding.
    units = np.round(h * 2**40)
    excess = units.astype(np.int64).sum() - len(h) * 2**39
    units[units.argmax() if excess > 0 else units.argmin()] -= excess
    return units / 2**40
