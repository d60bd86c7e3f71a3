"""Causal float16 attention in Triton. The evaluator launches the compiled kernel itself."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

# EVOLVE-BLOCK-START
CONSTANTS = {"BLOCK_M": 16, "BLOCK_N": 16}
OPTIONS = {"num_warps": 4, "num_stages": 1}


def grid(heads, n):
    return triton.cdiv(n, CONSTANTS["BLOCK_M"]), heads, 1


@triton.jit
def attention(
    q, k, v, out, N: tl.constexpr, D: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    head = tl.program_id(1) * N * D + tl.arange(0, D)[None, :]
    queries = tl.load(q + head + rows * D, mask=rows < N, other=0.0)
    largest = tl.full((BLOCK_M, 1), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_M, 1), tl.float32)
    result = tl.zeros((BLOCK_M, D), tl.float32)
    for start in range(0, N, BLOCK_N):
        tokens = start + tl.arange(0, BLOCK_N)
        keys = tl.load(k + head + tokens[:, None] * D, mask=tokens[:, None] < N, other=0.0)
        values = tl.load(v + head + tokens[:, None] * D, mask=tokens[:, None] < N, other=0.0)
        logits = tl.dot(queries, tl.trans(keys)) * D**-0.5
        logits = tl.where(tokens[None, :] <= rows, logits, float("-inf"))
        new_largest = tl.maximum(largest, tl.max(logits, axis=1, keep_dims=True))
        weights = tl.exp(logits - new_largest)
        decay = tl.exp(largest - new_largest)
        total = total * decay + tl.sum(weights, axis=1, keep_dims=True)
        result = result * decay + tl.dot(weights.to(tl.float16), values)
        largest = new_largest
    tl.store(out + head + rows * D, (result / total).to(tl.float16), mask=rows < N)


# EVOLVE-BLOCK-END


def build(architecture, heads, n, d):
    """Called by the evaluator: compile for one shape and one architecture, such as 90."""
    constants = {**CONSTANTS, "N": n, "D": d}
    pointers = dict.fromkeys(("q", "k", "v", "out"), "*fp16")
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(pointers))}
    signature = pointers | dict.fromkeys(constants, "constexpr")
    source = ASTSource(attention, signature, constants, aligned)
    kernel = triton.compile(source, GPUTarget("cuda", architecture, 32), OPTIONS)
    if kernel.metadata.global_scratch_size or kernel.metadata.num_ctas != 1:
        raise ValueError("Tensor descriptors and clusters of blocks are not supported.")
    return {
        "cubin": kernel.asm["cubin"],
        "grid": grid(heads, n),
        "threads": 32 * kernel.metadata.num_warps,
        "shared_bytes": kernel.metadata.shared,
    }
