"""Verification by a pytest file or a command, with partial credit from JUnit XML."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from cladist.evaluate.child.messages import Setup
from cladist.evaluate.child.remote import Completed, Remote
from cladist.sandbox.processes import describe_exit
from cladist.sandbox.tree import keeping_hook

TestResults = list[tuple[str, "str | None"]]
"""Each test's name, with why it failed or None."""

_REPORT = ".cladist-junit.xml"
_RUNNER = re.compile(r"(?<![\w.-])pytest(?![\w./-])|-m unittest(?!.*2?>)")
_UNITTEST_FAULT = re.compile(
    r"^(?:FAIL|ERROR): (\w+).*?\n-{70}\n(.*?)\n\n(?=[=-]{70})", re.M | re.S
)


def run_suites(setup: Setup, folder: Path, files: Collection[str], remote: Remote) -> TestResults:
    results: TestResults = []
    report = folder / _REPORT
    options = f"--junitxml={shlex.quote(str(report))} --tb=short --continue-on-collection-errors"
    env = {
        "PYTEST_ADDOPTS": f"{options} -p no:cacheprovider",
        "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")])),
    }
    if setup.origin:  # a repository's copy is complete, and has its own variables
        env = {"PYTEST_ADDOPTS": f"{os.environ.get('PYTEST_ADDOPTS', '')} {options}"}
        for stale in folder.glob(setup.junit or _REPORT):
            stale.unlink()
    for command, words in _commands(setup):
        if not setup.origin:
            _bring(Path(setup.root), [*words, "conftest.py"], folder, files)
        done = remote.run(command, b"", None, env)
        reports = [*folder.glob(_REPORT), *(folder.glob(setup.junit) if setup.junit else ())]
        expected = setup.junit is not None or any(map(_RUNNER.search, command))
        cases = [case for file in reports for case in _cases(file)] or _unittest_cases(done.stderr)
        results += _judge(done, cases, expected)
        for file in reports:
            file.unlink()
    return results


def _commands(setup: Setup) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each command, with the words in it that may name files of the task."""
    if setup.pytest:
        yield [sys.executable, "-m", "pytest", "-q", "--rootdir=.", *setup.pytest], setup.pytest
    if setup.test_command:
        command = keeping_hook(setup.test_command) if setup.origin else setup.test_command
        yield ["/bin/sh", "-c", command], shlex.split(setup.test_command)


def _bring(root: Path, words: list[str], folder: Path, files: Collection[str]) -> None:
    """Copy the named files of the task beside the candidate, so that they import its modules."""
    for word in words:
        source = Path(os.path.normpath(root / word))
        if root not in source.parents or not os.access(source, os.R_OK):
            continue
        top = folder / source.relative_to(root).parts[0]
        if top.is_symlink():
            top.unlink()
        for file in source.rglob("*") if source.is_dir() else [source]:
            name = file.relative_to(root)
            if file.is_file() and str(name) not in files and "__pycache__" not in name.parts:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).unlink(missing_ok=True)
                shutil.copy(file, folder / name)


def _cases(report: Path) -> TestResults:
    from xml.etree import ElementTree  # slow to import, and few tasks need it

    try:
        cases = ElementTree.parse(report).iter("testcase")
    except ElementTree.ParseError as error:
        return [(report.name, f"The report is malformed: {error}")]
    results: TestResults = []
    for case in cases:
        faults = [*case.findall("failure"), *case.findall("error")]
        why = "\n".join(f"{f.get('message', 'failed')}\n{f.text or ''}" for f in faults)
        if faults or case.find("skipped") is None:
            results.append((case.get("name", "test"), why or None))
    return results


def _unittest_cases(output: str) -> TestResults:
    """Read unittest's own report, since it writes no XML."""
    ran = sum(map(int, re.findall(r"^Ran (\d+) tests? in ", output, re.M)))
    faults = {
        name: re.sub(r"\ATraceback.*\n(?: .*\n)*", "", trace).partition("\n")[0] + f"\n{trace}"
        for name, trace in _UNITTEST_FAULT.findall(output)
    }
    return [*faults.items(), *[("test", None)] * (ran - len(faults))]


def _judge(done: Completed, cases: TestResults, expected: bool) -> TestResults:
    output = f"{done.stdout}{done.stderr}"
    if done.returncode and not any(why for _, why in cases):
        return [*cases, ("tests", f"The tests {describe_exit(done.returncode)}.\n{output}")]
    if not cases:  # a candidate can end the test process with code 0
        return [("tests", f"The tests reported no results.\n{output}" if expected else None)]
    return cases
