"""Choose a machine for each job that arrives at a cluster."""

import numpy as np


# EVOLVE-BLOCK-START
def priority(cpu, memory, free_cpu, free_memory, total_cpu, total_memory):
    """Best fit: prefer the machine that the job leaves with the least room."""
    cpu_left = (free_cpu - cpu) / total_cpu
    memory_left = (free_memory - memory) / total_memory
    return -(cpu_left + memory_left)


# EVOLVE-BLOCK-END


def rate(offers):
    """Called by the evaluator, with one column for each pair of a job and a machine that fits."""
    with np.errstate(all="ignore"):
        return np.asarray(priority(*offers), dtype=float)
