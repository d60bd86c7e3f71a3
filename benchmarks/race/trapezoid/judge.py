import json

from evaluator import checked_sum, evaluate


def judge(best):
    """Verify the stored object, if there is one. Otherwise take the best of three runs."""
    if best.is_dir():
        stored = json.loads((best / "artifacts/construction.json").read_text())
        return checked_sum(stored.get("construction", stored)["circles"])
    return max(evaluate(best)["combined_score"] for _ in range(3))
