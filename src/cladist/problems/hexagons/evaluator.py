"""Score unit hexagons by the side of the hexagon that holds them."""

import cladist

from verifiers.hexagons import HEXAGONS
from verifiers.judging import hooks, read_params

verify_construction, draw_construction = hooks(HEXAGONS, "minus_side", sign=-1)


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **HEXAGONS.parameters)
    hexagons, side = program.call("pack", params["n"])
    outer = {"center": [0, 0], "side": side, "angle_degrees": 0}
    return program.submit({"hexagons": hexagons, "outer": outer})
