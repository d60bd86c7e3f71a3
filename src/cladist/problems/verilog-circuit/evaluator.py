"""Count a circuit's gates, and prove that very netlist equal to the reference."""

import json
import re
from collections import Counter
from pathlib import Path

import cladist

from verifiers.judging import read_params
from verifiers.tools import require

require("yosys")

REFERENCE = Path(__file__).with_name("reference.v").read_text(encoding="utf-8")
GATES = {"$_NAND_", "$_NOT_"}
COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
PRAGMA = re.compile(
    r"\b(synopsys|synthesis|pragma)\s+(translate_o|synthesis_o|full_case|parallel_case)", re.I
)
# Each of these could make the text mean one thing to Yosys and another to the user's tools.
REFUSED = {
    "A compiler directive": r"`\w*",
    "A string or an escaped name": r'["\\]',
    "A system task": r"\$(?!(?:signed|unsigned|clog2)\b)\w*",
    "An attribute": r"\(\*(?!\s*\))",
    "An x or z value": r"'(?i:s?[bodh]?\s*[\da-f_]*[xz?])|\bcase[xz]\b",
    "State": r"\b(?:initial|posedge|negedge)\b",
    "A three-state or resolved net": r"\b(?:inout|tri[01]?|wand|wor|(?:buf|not)if[01])\b",
}
# The first check comes before optimisation hides a wire with no driver. The second guards the
# proof: a loop that oscillates rules inputs out, and so could prove anything.
SYNTHESIS = """
    read_verilog circuit.v; hierarchy -check -top mac -chparam W {width}; rename -top mac
    proc; flatten; memory; techmap; opt_expr -keepdc; check -assert
    setundef -zero; {mapping}; opt_clean -purge; check -assert
    write_json {flow}.json; write_verilog -noattr {flow}.v
"""
# The usual flow is the bar to beat, but it would undo a design that is better than its own.
FLOWS = {
    "restructured": "synth -top mac; abc -g NAND",
    "as_written": "synth -top mac -noabc; abc -g NAND -script +strash;map,-a",
}
PROOF = """
    read_verilog reference.v; chparam -set W {width} reference; read_json {flow}.json
    miter -equiv -flatten -make_outputs reference mac miter
    tee -o proof.log sat {fixed} -prove trigger 0 -show-ports miter
"""


def validate(program: cladist.Candidate) -> None:
    params = read_params(program.params, width=range(1, 9), proof_seconds=range(1, 86_401))
    source = _plain_source(program.files["initial_program.v"])
    (program.folder / "circuit.v").write_text(source, encoding="utf-8")
    (program.folder / "reference.v").write_text(REFERENCE, encoding="utf-8")
    for flow, mapping in FLOWS.items():
        _yosys(program, SYNTHESIS.format(width=params["width"], mapping=mapping, flow=flow))
        _check_netlist(program, flow)


def test_multiplies(program: cladist.Candidate) -> None:
    _prove(program, fixed="-set in_c 0")


def test_adds(program: cladist.Candidate) -> None:
    _prove(program, fixed="-set in_b 1")


def test_equals_the_reference_on_every_input(program: cladist.Candidate) -> None:
    _prove(program)


def score(program: cladist.Candidate) -> dict[str, float]:
    lines = [f"At W = {program.params['width']}:"]
    for flow in FLOWS:
        cells = _cells(program, flow)
        lines.append(f"{flow}: {cells['$_NAND_']} NAND gates and {cells['$_NOT_']} inverters")
    program.note("netlists", "\n".join(lines))
    flow = _smallest(program)
    program.save("netlist.v", (program.folder / f"{flow}.v").read_bytes())
    return {"negated_gates": -_cells(program, flow).total()}


def _plain_source(text: str) -> str:
    """Return the text with its comments blanked, so that Yosys reads only what was checked."""
    if pragma := PRAGMA.search(text):
        raise cladist.Invalid(f"A synthesis pragma is not allowed: {pragma[0]}")
    source = COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)
    for what, pattern in REFUSED.items():
        if found := re.search(pattern, source):
            line = source.count("\n", 0, found.start()) + 1
            raise cladist.Invalid(f"{what} is not allowed: {found[0]} on line {line}.")
    return source


def _yosys(program: cladist.Candidate, script: str, timeout_s: float | None = None) -> None:
    commands = "; ".join(script.strip().splitlines())
    result = program.run(["yosys", "-q", "-p", commands], timeout=timeout_s, check=False)
    if result.returncode:
        program.note("yosys", result.stderr)
        lines = result.stderr.splitlines() or [f"exit code {result.returncode}"]
        errors = [line for line in lines if "ERROR" in line and "check -assert" not in line]
        raise cladist.Invalid(f"Yosys refused the circuit: {(errors or lines)[0]}")


def _smallest(program: cladist.Candidate) -> str:
    """Return the flow whose netlist is proved and counted."""
    return min(FLOWS, key=lambda flow: _cells(program, flow).total())


def _netlist(program: cladist.Candidate, flow: str) -> dict:
    return json.loads((program.folder / f"{flow}.json").read_bytes())["modules"]["mac"]


def _cells(program: cladist.Candidate, flow: str) -> Counter[str]:
    return Counter(cell["type"] for cell in _netlist(program, flow)["cells"].values())


def _check_netlist(program: cladist.Candidate, flow: str) -> None:
    if others := sorted(_cells(program, flow).keys() - GATES):
        raise cladist.Invalid(f"State is not allowed, but there are cells of type {others[0]}.")
    # Yosys accepts `assign a = 0`, and its proof would then tie the reference's input as well.
    netlist = _netlist(program, flow)
    nets = [net for name in "abc" for net in netlist["ports"][name]["bits"]]
    nets += [net for cell in netlist["cells"].values() for net in cell["connections"]["Y"]]
    if len({net for net in nets if isinstance(net, int)}) != len(nets):  # constants are strings
        raise cladist.Invalid("The circuit drives one of its inputs, or joins two of them.")


def _prove(program: cladist.Candidate, fixed: str = "") -> None:
    width = program.params["width"]
    script = PROOF.format(width=width, flow=_smallest(program), fixed=fixed)
    _yosys(program, script, program.params["proof_seconds"])
    log = (program.folder / "proof.log").read_text(encoding="utf-8")
    if "no model found: SUCCESS" not in log:
        ports = dict(re.findall(r"^\s*\\(\w+)\s+(\d+)", log, re.MULTILINE))
        raise cladist.Invalid(
            "Counter-example at W = {width}: a = {in_a}, b = {in_b}, c = {in_c} "
            "gives y = {gate_y}, not {gold_y}.".format(width=width, **ports)
        )
