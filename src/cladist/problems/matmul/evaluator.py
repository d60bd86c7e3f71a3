"""Score an optimiser by the exact matrix multiplication algorithms that it finds."""

from dataclasses import dataclass

import numpy as np

import cladist

from verifiers.data import Exact, Fields, array, between, items, real
from verifiers.judging import WrongParameter, hooks, read_params
from verifiers.matmul import LARGEST_ENTRY, MATMUL, RANKS, compose, tensor

verify_construction, draw_construction = hooks(MATMUL, "rank_score", sign=-1)


@dataclass(frozen=True)
class Attempt:
    rounded: list[Exact]
    exact: bool
    residual: float
    off_grid: float
    """The entries' mean distance from the grid: 0 on it, and 1 half way between its points."""

    @property
    def rank(self) -> int:
        return self.rounded[0].shape[1]


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(
        program.params,
        **MATMUL.parameters,
        rank=RANKS,
        starts=between(1, 100),
        seconds=between(1, 86_400),
    )
    target = tensor(params["n"], params["m"], params["p"])
    if not max(target.shape) <= params["rank"] <= target.sum():
        raise WrongParameter(
            f"For these sizes, the parameter rank must be from {max(target.shape)} "
            f"to {target.sum()}, not {params['rank']}. Set it with --param rank=R."
        )
    attempts = [attempt(program, params, target, start) for start in range(params["starts"])]
    found = [each for each in attempts if each.exact]
    best = min(found, key=lambda each: each.rank).rounded if found else schoolbook(target)
    rank = -program.submit(construction(best, params["ring"]))["rank_score"]
    reached = sum(each.rank == rank for each in found) / len(attempts)
    # A perfect fit counts for more than the grid, or entries of 0 would be a trap.
    closeness = np.mean([(1 - each.off_grid) / (1 + 4 * each.residual**2) for each in attempts])
    if not found:
        program.note("Result", "No seed was exact after rounding, so the rank is the schoolbook's.")
    return {
        "rank_score": -(rank + 0.9 * (1 - (reached or float(closeness)))),
        "rank": rank,
        "exact_share": len(found) / len(attempts),
        "residual": float(np.median([each.residual for each in attempts])),
        "off_grid": float(np.mean([each.off_grid for each in attempts])),
    }


def attempt(program: cladist.Candidate, params: Fields, target: Exact, start: int) -> Attempt:
    """Run the optimiser on a disguised tensor, and round what it returns."""
    grid = 1.0 if params["ring"] == "integer" else 0.5
    kind = complex if params["ring"] == "half_gaussian" else float
    rng = np.random.default_rng([program.seed, start])
    bases = [rng.permutation(np.diag(rng.choice([-1, 1], size))) for size in target.shape]
    disguised = np.einsum("abc,ia,jb,kc->ijk", target, *bases, optimize=True).astype(kind)
    seed = int(rng.integers(2**31))
    result = program.call("decompose", disguised, params["rank"], grid, seed, params["seconds"])
    returned = read_factors(result, target.shape, params["rank"], kind)
    factors = [basis.T @ factor for basis, factor in zip(bases, returned, strict=True)]
    rounded = [np.round(factor / grid) * grid for factor in factors]
    used = np.all([factor.any(axis=0) for factor in rounded], axis=0)
    distances = (np.vstack(factors) - np.vstack(rounded)).ravel().view(float)
    return Attempt(
        rounded=[factor[:, used] for factor in rounded],
        exact=np.array_equal(compose(*rounded), target),
        residual=float(np.linalg.norm(compose(*factors) - target)),
        off_grid=float(abs(distances).mean() * 2 / grid),
    )


def read_factors(result: object, rows: tuple[int, ...], rank: int, kind: type) -> list[Exact]:
    named = dict(zip("uvw", items(result, "The result of decompose", 3), strict=True))
    entry = complex_entry if kind is complex else real
    u = array(named, "u", rows[0], between(1, rank), entry=entry)
    v = array(named, "v", rows[1], u.shape[1], entry=entry)
    w = array(named, "w", rows[2], u.shape[1], entry=entry)
    factors = [factor.astype(kind) for factor in (u, v, w)]
    if abs(np.vstack(factors)).max() > LARGEST_ENTRY:
        raise cladist.Invalid(f"The optimiser diverged: an entry exceeds {LARGEST_ENTRY:,}.")
    return factors


def complex_entry(value: object, what: str) -> complex:
    if isinstance(value, complex | np.complexfloating):
        return complex(real(value.real, what), real(value.imag, what))
    return real(value, what)


def schoolbook(target: Exact) -> list[Exact]:
    """Return the algorithm with one product for each 1 in the tensor."""
    return [
        np.eye(size)[:, ones] for size, ones in zip(target.shape, target.nonzero(), strict=True)
    ]


def construction(factors: list[Exact], ring: str) -> Fields:
    if ring == "half_gaussian":
        factors = [np.stack([factor.real, factor.imag], axis=2) for factor in factors]
    return dict(zip("uvw", factors, strict=True))
