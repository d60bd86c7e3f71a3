"""The part of the lineage around one program, laid out on a grid."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from cladist.dashboard.digest import Digest

MOST_NODES = 120


@dataclass(frozen=True, slots=True)
class Node:
    number: int
    column: int
    row: int
    parent_row: int | None
    offspring: int


def lay_out(digest: Digest, trunk: Sequence[int]) -> list[Node]:
    """Put a line of descent in the top row, and hang the best of its relatives below it."""
    children = _relatives(digest, trunk)
    free: defaultdict[int, int] = defaultdict(int)
    nodes = []
    todo: list[tuple[int, int, int | None]] = [(trunk[0], 0, None)]
    while todo:
        number, column, parent_row = todo.pop()
        # A program shares its row with its line of first children, so that no edges cross.
        line = [number]
        while children[line[-1]]:
            line.append(children[line[-1]][0])
        row = max(parent_row or 0, *(free[column + at] for at in range(len(line))))
        for at, each in enumerate(line, start=column):
            free[at] = row + 1
            nodes.append(Node(each, at, row, parent_row, digest.offspring[each]))
            todo += [(child, at + 1, row) for child in reversed(children[each][1:])]
            parent_row = row
    return nodes


def _relatives(digest: Digest, trunk: Sequence[int]) -> defaultdict[int, list[int]]:
    """Choose children in rounds, one for each program, and first those that were bred from."""
    chosen = defaultdict(list, {it: [child] for it, child in pairwise(trunk)})
    count, waiting = len(trunk), deque(reversed(trunk))
    while waiting and count < MOST_NODES:
        parent = waiting.popleft()
        left = [it for _, it in digest.children.get(parent, ()) if it not in chosen[parent]]
        if left:
            child = max(left, key=lambda number: digest.offspring[number])
            chosen[parent].append(child)
            waiting += (child, parent)
            count += 1
    return chosen
