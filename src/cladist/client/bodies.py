"""Our records as the API's request bodies, and its programs as ours."""

from collections.abc import Mapping, Sequence

from cladist.core.errors import InputError
from cladist.wire.resources import Json

_PRESETS: dict[str, dict[str, float]] = {
    "gemini_v2p5_flash": {"gemini-2.5-flash": 1.0},
    "gemini_v2p5_mixture": {"gemini-2.5-flash": 0.9, "gemini-2.5-pro": 0.1},
    "gemini_v3p0_mixture": {"gemini-3-flash-preview": 1.0},
    "gemini_v3p1_mixture": {"gemini-3-flash-preview": 0.9, "gemini-3.1-pro-preview": 0.1},
    "gemini_v3p1_fifty_fifty_mixture": {"gemini-3-flash-preview": 1, "gemini-3.1-pro-preview": 1},
    "gemini_v3p1_pro": {"gemini-3.1-pro-preview": 1.0},
}
_MODEL_KEYS = {"name", "weight", "temperature", "thinking_level", "thinkingLevel"}


def model_list(specs: Sequence[str]) -> list[Json]:
    """Read ``NAME``, ``name=NAME,weight=W,...`` or a preset. The server checks the values."""
    models: list[Json] = []
    for spec in map(str.strip, specs):
        if preset := _PRESETS.get(spec.lower()):
            models += [{"name": name, "weight": weight} for name, weight in preset.items()]
            continue
        parts = [
            [side.strip() for side in it.split("=", 1)] for it in spec.split(",") if it.strip()
        ]
        model = {part[0] if len(part) == 2 else "name": part[-1] for part in parts}
        if not model.get("name") or len(model) < len(parts) or model.keys() - _MODEL_KEYS:
            raise InputError(
                "A server's model is NAME or name=NAME,weight=W,temperature=T,thinking_level=L. "
                "Its endpoint, key and price belong to the server's operator."
            )
        models.append(model)
    return models


def program_body(
    files: Mapping[str, str], evaluation: Json, descriptions: Mapping[str, str] | None = None
) -> Json:
    about = descriptions or {}
    listed = [
        {"path": path, "content": text, "description": about.get(path, "")[:500]}
        for path, text in files.items()
    ]
    return {"content": {"files": listed}, "evaluation": evaluation}


def submission_body(program: str, token: str, evaluation: Json) -> Json:
    submission = {"program": program, "lockToken": token, "evaluation": evaluation}
    return {"evaluationSubmissions": [submission]}


def files_of(program: Json) -> dict[str, str]:
    return {each["path"]: each["content"] for each in program["content"].get("files", [])}


def number_of(program: Json) -> int:
    return int(program["name"].rpartition("-")[2])
