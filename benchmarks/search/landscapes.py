"""Four landscapes, and a simulated model that edits programs on them.

The model changes the program that it is shown at random, and knows nothing of the scores. Three
landscapes spell their genes as letters, so tuning cannot help and selection alone is judged.
This file needs only the standard library, because it is also each task's evaluator.
"""

import math
import re
from functools import cache
from random import Random
from string import ascii_lowercase as LETTERS

MARKER = "# EVOLVE-BLOCK"
LINE = re.compile(r"^DESIGN = \(.*$", re.MULTILINE)
BROKEN_SHARE = 0.1


class Smooth:
    """24 genes, each with one best letter: a single hill."""

    first = ("m" * 24,)

    def score(self, design):
        return closeness(design[0], "smooth")

    def change(self, design, rng):
        return (nudge(design[0], rng),)


class Rugged:
    """Kauffman's NK model with N = 48 and K = 3: many local optima."""

    first = ("a" * 48,)

    def score(self, design):
        [genes] = design
        return sum(chance(f"{at}{(genes * 2)[at : at + 4]}") for at in range(48)) / 48

    def change(self, design, rng):
        genes = list(design[0])
        for at in rng.sample(range(48), rng.randint(1, 3)):
            genes[at] = "b" if genes[at] == "a" else "a"
        return ("".join(genes),)


class Deceptive:
    """Four approaches. The first climbs at once to a low top, and the others start far below."""

    first = ("plain", "m" * 6)
    heights = {"plain": (0.4, 0.6), "poor": (0.1, 0.4), "good": (0.1, 0.8), "best": (0.0, 1.0)}

    def score(self, design):
        approach, genes = design
        low, high = self.heights[approach]
        return low + (high - low) * closeness(genes, approach) ** 2

    def change(self, design, rng):
        if rng.random() < 0.1:
            return (rng.choice([name for name in self.heights if name != design[0]]), "m" * 6)
        return (design[0], nudge(design[1], rng))


class Structure:
    """Fit a curve with a sum of terms. A right term with a guessed weight often scores worse."""

    first = (("line", 1.0),)
    terms = {
        "one": lambda x: 1.0,
        "line": lambda x: x,
        "square": lambda x: x * x,
        "cube": lambda x: x**3,
        "wave": lambda x: math.sin(3 * x),
        "ripple": lambda x: math.cos(7 * x),
        "bump": lambda x: math.exp(-4 * x * x),
        "kink": abs,
        "step": lambda x: float(x > 0.5),
        "buzz": lambda x: math.sin(11 * x),
    }
    truth = (("line", 0.7), ("square", -0.35), ("wave", 1.9), ("ripple", 0.25), ("bump", -1.3))

    def score(self, design):
        errors = [self._at(design, x / 8) - self._at(self.truth, x / 8) for x in range(-16, 17)]
        return 1 / (1 + math.sqrt(sum(error * error for error in errors) / len(errors)))

    def change(self, design, rng):
        weights = dict(design)
        name = rng.choice(list(self.terms))
        if name not in weights:
            weights[name] = round(rng.gauss(0, 1), 2)
        elif len(weights) > 1 and rng.random() < 0.3:
            del weights[name]
        else:
            weights[name] = round(weights[name] + rng.gauss(0, 0.3), 2)
        return tuple(weights.items())

    def _at(self, design, x):
        return sum(weight * self.terms[name](x) for name, weight in design)


LANDSCAPES = {
    "smooth": Smooth(),
    "rugged": Rugged(),
    "deceptive": Deceptive(),
    "structure": Structure(),
}


@cache
def chance(key):
    return Random(key).random()


def closeness(genes, key):
    """Return 1 at the letters that the key hides, and 1/2 where every gene is an ``m``."""
    targets = [4 + int(17 * chance(f"{key}{at}")) for at in range(len(genes))]
    distance = sum((LETTERS.index(g) - t) ** 2 for g, t in zip(genes, targets, strict=True))
    return 1 / (1 + math.sqrt(distance / sum((LETTERS.index("m") - t) ** 2 for t in targets)))


def nudge(genes, rng):
    places = [LETTERS.index(gene) for gene in genes]
    for at in rng.sample(range(len(genes)), rng.randint(1, 3)):
        places[at] = min(max(places[at] + rng.choice((-3, -2, -1, 1, 2, 3)), 0), 25)
    return "".join(LETTERS[place] for place in places)


def program(design):
    return f"{MARKER}-START\nDESIGN = {design!r}\n{MARKER}-END\n"


def measure(landscape, text):
    """Return a program's score. A broken program raises."""
    names = {}
    exec(text, names)
    return landscape.score(names["DESIGN"])


def reply(landscape, prompt, rng, broken_share=BROKEN_SHARE, marks=False):
    """Answer a prompt of Cladist's or of OpenEvolve's, as a model with no insight would."""
    if "Write no code this time" in prompt:
        return "\n".join(
            f"{kind}: Try something else." for kind in ("LESSON", *["IDEA"] * 3, "ADVICE")
        )
    current = re.split(r"^# Current program$", prompt, flags=re.IGNORECASE | re.MULTILINE)[-1]
    old = LINE.search(current)[0]
    design = eval(old.removeprefix("DESIGN = ").replace("oops + ", ""))
    new = f"DESIGN = {landscape.change(design, rng)!r}"
    if marks and (weights := new.count(".")):
        new += f"  # tune: {', '.join(weights * ['-3.0..3.0'])}"
    if rng.random() < broken_share:
        new = new.replace("(", "(oops + ", 1)
    return f"Summary: A random change.\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"
