"""Find a step function whose autoconvolution resembles a box."""

import numpy as np


# EVOLVE-BLOCK-START
def heights():
    """Return the heights of equal steps: a constant with a few gentle waves."""
    x = np.linspace(0, np.pi, 100)
    amplitudes = [0.1, 0.1, 0.1, 0.1, 0.1, 0.1]
    waves = sum(amplitude * np.cos(k * x) for k, amplitude in enumerate(amplitudes, start=1))
    return np.maximum(1 + waves, 0)


# EVOLVE-BLOCK-END
