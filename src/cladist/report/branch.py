"""Puts the best program on a new branch, and leaves the user's files and index as they are."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cladist.core.errors import InputError
from cladist.core.settings.repository import SPEED
from cladist.report.apply import merge
from cladist.report.words import number


@dataclass(frozen=True, slots=True)
class Commit:
    message: str
    before: Mapping[str, str]
    after: Mapping[str, str]


def messages(summary: Mapping[str, Any]) -> list[tuple[int, str]]:
    """Return the program and the commit message of each independent gain."""
    objective, found = summary["objective"], []
    was = (summary["gain"] or {}).get("initial")
    for part in summary.get("parts") or ():
        now = part["score"]
        effect = f"{objective} goes from {number(was)} to {number(now)}"
        if objective == SPEED:
            effect = f"The benchmark runs {now / was:.3g} times as fast: {effect}"
        subject = f"{'Speed up' if objective == SPEED else 'Improve'} {part['title']}"
        last = summary["check"] if part is summary["parts"][-1] else None
        found.append((part["program"], "\n\n".join(filter(None, [subject, f"{effect}.", last]))))
        was = now
    return found


def make_branch(root: Path, name: str, commits: Sequence[Commit]) -> list[str]:
    """Build on HEAD, merge with what has been committed since the run, and return the commits."""
    with TemporaryDirectory() as folder:
        env = {**os.environ, "GIT_INDEX_FILE": f"{folder}/index"}

        def git(*words: str, given: bytes = b"") -> bytes:
            try:
                run = subprocess.run(
                    ["git", *words], cwd=root, env=env, input=given, capture_output=True, check=True
                )
            except (OSError, subprocess.CalledProcessError) as error:
                why = os.fsdecode(getattr(error, "stderr", str(error))).strip()
                raise InputError(f"Git could not make the branch {name} in {root}: {why}") from None
            return run.stdout

        def text(*words: str, given: bytes = b"") -> str:
            return os.fsdecode(git(*words, given=given)).rstrip("\n")

        made, prefix = [text("rev-parse", "--verify", "HEAD")], text("rev-parse", "--show-prefix")
        git("read-tree", "HEAD")
        for commit in commits:
            for path in (it for it in commit.after if commit.after[it] != commit.before.get(it)):
                entry = text("--literal-pathspecs", "ls-files", "--stage", "--", path).split()
                theirs = (
                    git("cat-file", "--filters", f"--path={prefix}{path}", entry[1])
                    if entry
                    else None
                )
                base = commit.before[path].encode() if path in commit.before else None
                if (data := merge(base, theirs, commit.after[path].encode())) is None:
                    raise InputError(
                        f"{path} at HEAD differs, in the same lines, from the file that the run "
                        "began with, so no branch was made. If it had uncommitted changes, commit "
                        "them first."
                    )
                blob = text("hash-object", "-w", "--stdin", f"--path={path}", given=data)
                git(
                    "update-index",
                    "--add",
                    "--cacheinfo",
                    entry[0] if entry else "100644",
                    blob,
                    prefix + path,
                )
            message = f"{commit.message}\n".encode()
            made.append(text("commit-tree", text("write-tree"), "-p", made[-1], given=message))
        git("branch", "--", name, made[-1])
    return made[1:]
