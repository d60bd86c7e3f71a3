"""Each technique's effect: the median best score with it switched off, in simulation.

python benchmarks/search/ablation.py [VARIANT...]
"""

import argparse
from statistics import median

from landscapes import LANDSCAPES
from simulate import simulate

TWO_MODELS = ["sim:sloppy", "sim:usual"]
VARIANTS = {
    "default": {},
    "marked-constants": {"models": ["sim:marking"]},
    "no-tune": {"search": {"tune": False}},
    "no-restarts": {"search": {"restarts": False}},
    "one-island": {"search": {"islands": 1}},
    "no-twins": {"search": {"twins": False}},
    "no-planner": {"search": {"ideas": False, "lessons": False, "meta_prompts": False}},
    "two-models": {"models": TWO_MODELS},
    "two-models-no-bandit": {"models": TWO_MODELS, "search": {"bandit": False}},
    "greedy": {"search": {"strategy": "greedy"}},
    "random": {"search": {"strategy": "random"}},
    "best-of-n": {"search": {"strategy": "best-of-n"}},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("variants", nargs="*", help=", ".join(VARIANTS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--calls", type=int, default=300)
    parser.add_argument("--in-flight", type=int, default=1)
    options = parser.parse_args()
    early = options.calls // 5
    print(
        f"After {early} / {options.calls} calls. A simulated model judges selection, not prompts."
    )
    print(" " * 21 + "".join(f"{name:16}" for name in LANDSCAPES))
    for variant in options.variants or VARIANTS:
        print(f"{variant:21}", end="")
        for landscape in LANDSCAPES.values():
            curves = [
                simulate(landscape, VARIANTS[variant], seed, options.calls, options.in_flight)
                for seed in range(options.seeds)
            ]
            scores = [median(curve[at] for curve in curves) for at in (early - 1, -1)]
            print("{:.3f} / {:.3f}   ".format(*scores), end="", flush=True)
        print()


if __name__ == "__main__":
    main()
