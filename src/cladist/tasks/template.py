"""New task folders, one template for each kind of program."""

from pathlib import Path

from cladist.core.errors import InputError

_TEMPLATES = Path(__file__).parent / "templates"


def write_template(name: str, folder: Path) -> list[Path]:
    """Copy a template's files into the folder, or none if any is there already."""
    sources = sorted(filter(Path.is_file, (_TEMPLATES / name).iterdir()))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        there = {path.name.lower(): path.name for path in folder.iterdir()}
        if taken := [there[source.name] for source in sources if source.name in there]:
            raise InputError(
                f"{folder} already has {', '.join(taken)}, so nothing was written. "
                "Name a new folder."
            )
        for source in sources:
            with (folder / source.name).open("xb") as file:
                file.write(source.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    return [folder / source.name for source in sources]
