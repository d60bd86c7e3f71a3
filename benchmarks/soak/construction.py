# With --construction, this is appended to the task's evaluator.
def verify_construction(construction, params):
    return closeness(construction["value"])  # noqa: F821


def score(program):
    return program.submit({"value": program.call("answer")})
