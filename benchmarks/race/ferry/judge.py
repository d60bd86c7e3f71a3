from statistics import fmean

from evaluator import revenue


def judge(best):
    path = best / "initial_program.py" if best.is_dir() else best
    return fmean(revenue(path, seed) for seed in range(7001, 7006))
