from pathlib import Path

from cladist.core.task import Scorer


def adapter(name: str, root: Path, *, first_metric: bool = False) -> Scorer:
    script = Path(__file__).resolve().parents[1] / "adapters" / f"cladist_{name}.py"
    return Scorer(root=root, script=script, first_metric=first_metric)
