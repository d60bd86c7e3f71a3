"""Find a signed step function whose autoconvolution has a low peak."""

import numpy as np


# EVOLVE-BLOCK-START
def heights(variant):
    """Return the heights of equal steps: a constant with a few gentle waves."""
    x = np.linspace(0, np.pi, 100)
    amplitudes = [0.1, 0.1, 0.1, 0.1, 0.1, 0.1]
    waves = sum(amplitude * np.cos(k * x) for k, amplitude in enumerate(amplitudes, start=1))
    return 1 + waves


# EVOLVE-BLOCK-END
