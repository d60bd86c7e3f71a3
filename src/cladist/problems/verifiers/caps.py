"""Cap sets: points over {0, 1, 2} with no three on a line."""

import numpy as np

from cladist import Invalid

from .data import Fields, array, between, integer, near_miss, require_distinct
from .judging import Problem


def verify(construction: Fields, dimension: int) -> int:
    listed = array(construction, "points", between(1, 6000), dimension, entry=integer)
    if listed.min() < 0 or listed.max() > 2:
        raise Invalid("Every coordinate must be 0, 1 or 2.")
    require_distinct(listed, "points")
    points = listed.astype(np.int8)
    places = 3 ** np.arange(dimension)
    earlier = np.full(3**dimension, -1)
    lines = []
    for index, point in enumerate(points):
        thirds = earlier[(-(points[:index] + point) % 3) @ places]
        if thirds.max(initial=-1) >= 0:
            lines.append((thirds.argmax(), thirds.max(), index))
        earlier[point @ places] = index
    if lines:
        reason = "Points {}, {} and {} lie on a line.".format(*lines[0])
        reason += f" {len(lines)} of {len(points)} points complete a line."
        raise near_miss(reason, len(lines) / len(points))
    return len(points)


CAP_SET = Problem("cap-set", verify, {"dimension": between(1, 10)})
