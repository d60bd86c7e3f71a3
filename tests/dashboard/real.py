"""Real runs whose best program is not simply the one with the highest score."""

from tests.runs import evolve, in_turn, rewrite, write_task

NOISY = """
    import random

    def score(program):
        value = program.call("value")
        # The last program is lucky in the search, and ordinary on the verdict's seeds.
        luck = 5 if value == 2.5 and program.seed < 100 else 0
        return value + luck + random.Random(f"{value} {program.seed}").gauss(0, 0.05)
"""
CASCADE = """
    def score_stage1(program):
        return 900 if program.call("value") == 2.5 else 2000

    def score(program):
        return program.call("value")
"""
HELD_OUT = """
    def score(program):
        value = program.call("value")
        value += 5 * (value == 2.5)
        return {"score": value, "instances": {"small": value - 1, "large": value + 1}}

    def holdout(program):
        return program.call("value") - 0.25
"""
TASKS = {
    "noisy": (NOISY, None),
    "cascade": (CASCADE, "[evaluation]\nthresholds = [1000]\n"),
    "held-out": (HELD_OUT, None),
}


def run(name, folder, **options):
    """Program 2 is the best, and program 3 has a higher score."""
    evaluator, config = TASKS[name]
    task = write_task(folder / name, evaluator, config=config)
    replies = in_turn(*(rewrite(f"VALUE = {value}") for value in (2, 3, 2.5)))
    return evolve(task, replies, name=name, max_programs=4, concurrency=1, workers=1, **options)[0]
