def score(program):
    return -abs(program.call("answer") - 1)
